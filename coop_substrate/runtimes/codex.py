"""Run Codex headless: build its arguments and parse its output."""

import glob
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from coop_substrate import isolation
from coop_substrate.protocol.slash_commands import TurnUsage
from coop_substrate.rooms.folder import RoomFolder, rooms_of
from coop_substrate.roster.members import Member
from coop_substrate.roster.paths import Root
from coop_substrate.runtimes.headless_cli import Report, counter_growth
from coop_substrate.runtimes.program import identity, search_path
from coop_substrate.system.json_lines import json_lines
from coop_substrate.system.nofollow import Folder

_COUNTERS = {"input_tokens": "input_tokens", "cached_tokens": "cached_input_tokens", "output_tokens": "output_tokens"}
_ROLLOUT_BYTES = 4 << 20
_SANDBOX_DENIAL = (
    r'[^\n"]{0,200}(?:Read-only file system|Operation not permitted)|(?:patch rejected|approval policy is)[^\n"]{0,200}'
    r'|(?<![^\n])bwrap: [^\n"]{0,200}'  # It could not be set up at all.
)


def writable_for_coop(root: Root, nick: str, *joining: str) -> list[str]:
    """List the paths that Codex's sandbox must let `coop` write to.

    `joining` are rooms that the agent may not be a participant of yet.
    """
    rooms = sorted({folder.path for folder in (*(RoomFolder(root, room) for room in joining), *rooms_of(root, nick))})
    return [root.home(nick), root.mail, *rooms]


def setting_flags(settings: Mapping[str, object]) -> list[str]:
    """Turn settings into `-c name=value` flags. Codex reads each value as TOML, which JSON is for these types."""
    return [
        part for name, value in settings.items() for part in ("-c", f"{name}={json.dumps(value, ensure_ascii=False)}")
    ]


def limit_reset(message: str, now: datetime) -> datetime | None:
    """Parse when a usage limit resets from Codex's error message, or return None.

    The message says "try again at 3:45 PM" or "at Dec 27th, 2026 7:02 PM": local time, cut to the minute.
    """
    match = re.search(
        r"(?i)usage limit.*try again at (?:([a-z]{3} \d\d?)[a-z]{2}, (\d{4}) )?(\d\d?):(\d\d) ([AP])M", message
    )
    if not match:
        return None
    day = datetime.strptime(f"{match[1]} {match[2]}", "%b %d %Y") if match[1] else now.astimezone()  # noqa: DTZ007
    hour = int(match[3]) % 12 + 12 * (match[5].upper() == "P")
    return datetime(day.year, day.month, day.day, hour, int(match[4])).astimezone() + timedelta(minutes=1)


class Codex:
    name = "codex"
    how_to_allow = "Its sandbox is set by: qm agent set {nick} --permission-mode MODE"

    def __init__(self, own_home: str = "") -> None:
        """Set where sessions are read from. `own_home` is an isolated agent's HOME, where its Codex keeps them."""
        self._own_home = own_home

    def arguments(self, root: Root, member: Member, conversation: str | None) -> list[str]:
        # A login shell would reset PATH and lose `coop`. `exec resume` takes these only as -c settings.
        variables = identity(root, member.nick) | {
            "PATH": isolation.search_path(root) if member.is_isolated else search_path()
        }
        # Codex makes files in each folder that it is given, and our sandbox keeps a room's own folder read-only.
        writable = [root.path] if member.is_isolated else writable_for_coop(root, member.nick, member.room)
        settings = {
            "approval_policy": "never",
            "sandbox_mode": member.permission_mode or "workspace-write",
            "sandbox_workspace_write.writable_roots": writable,
            **{f"shell_environment_policy.set.{name}": value for name, value in variables.items()},
            **({"model": member.model} if member.model else {}),
        }
        return [
            *(("exec", "resume") if conversation else ("exec",)),
            *("--json", "--skip-git-repo-check", "--disable", "unbounded_connection_retries"),
            *setting_flags(settings),
            *member.args,
            *((conversation,) if conversation else ()),
            "-",
        ]

    def read(
        self, events: Iterator[dict[str, Any]], stderr: str, totals: dict[str, float], started: datetime
    ) -> Report:
        report = Report(conversation_lost="thread/resume failed" in stderr)
        for event in events:
            kind, item = event.get("type"), event.get("item") or {}
            if kind == "thread.started":
                report.conversation = event["thread_id"]
            elif kind == "item.completed" and item.get("type") == "agent_message":
                report.final_text = str(item.get("text") or "")
            elif kind == "turn.failed":  # Plain `error` events may be mere warnings.
                report.error = str(event["error"]["message"])
                report.limit_resets_at = limit_reset(report.error, started)
                report.conversation_lost |= "ran out of room" in report.error
            elif kind == "turn.completed":
                report.finished = True
                report.totals = {ours: int(event["usage"].get(theirs) or 0) for ours, theirs in _COUNTERS.items()}
                report.usage = TurnUsage(
                    **{name: int(counter_growth(total, totals.get(name, 0))) for name, total in report.totals.items()}
                )
        if report.usage and report.conversation:
            self._read_rollout(report, report.conversation, report.usage)
        return report

    def _rollout(self, conversation: str) -> Iterator[dict[str, Any]]:
        """Yield the entries of a conversation's session log, or nothing if it can't be read.

        No symlink is followed below `top`, since an isolated agent can write there.
        """
        ours = os.path.join(os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex"), "sessions")
        top, below = (self._own_home, ".codex/sessions/") if self._own_home else (ours, "")
        for path in sorted(glob.glob(f"{below}*/*/*/rollout-*{glob.escape(conversation)}.jsonl", root_dir=top))[-1:]:
            *folders, name = path.split("/")
            with suppress(OSError), Folder.open(top, *folders) as day:
                yield from json_lines(name, _ROLLOUT_BYTES, dir_fd=day.fd)

    def _read_rollout(self, report: Report, conversation: str, usage: TurnUsage) -> None:
        """Add the context size and the sandbox's denials to `report`. Codex leaves both out of its stdout."""
        for entry in self._rollout(conversation):
            payload = entry["payload"] if isinstance(entry.get("payload"), dict) else {}
            kind, output = str(payload.get("type")), str(payload.get("output"))[-2_000:].replace("\\n", "\n")
            if kind == "task_started":
                report.denied = []
            elif kind == "token_count" and (info := payload.get("info")):
                tokens = (info.get("last_token_usage") or {}).get("input_tokens")
                report.usage = replace(usage, context_tokens=tokens, context_window=info.get("model_context_window"))
            elif kind.endswith("call_output") and not re.search(
                r'exited with code 0|"exit_code": ?0', str(payload.get("output"))[:500]
            ):
                report.denied += [
                    f'by its sandbox ("{said.strip()}")' for said in re.findall(_SANDBOX_DENIAL, output)[:1]
                ]
