"""What Codex's two protocols share: its errors, its commands, and the session log that has what neither prints."""

import glob
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from coop_substrate.protocol.slash_commands import TurnUsage
from coop_substrate.runtimes.driver import Driver, counter_growth
from coop_substrate.runtimes.limits import limit_reset
from coop_substrate.runtimes.runtime import Resume
from coop_substrate.system import clock
from coop_substrate.system.json_lines import json_lines
from coop_substrate.system.nofollow import Folder

COUNTERS = {"input_tokens": "input_tokens", "cached_tokens": "cached_input_tokens", "output_tokens": "output_tokens"}
_ROLLOUT_BYTES = 4 << 20
_SANDBOX_DENIAL = (
    r'[^\n"]{0,200}(?:Read-only file system|Operation not permitted)|(?:patch rejected|approval policy is)[^\n"]{0,200}'
    r'|(?<![^\n])bwrap: [^\n"]{0,200}'  # It could not be set up at all.
)


def shell_command(wrapped: str) -> str:
    """Return the model's own command, without the system shell's `-lc` that Codex puts around it."""
    if found := re.match(r"(/usr)?/bin/(ba|z)?sh -l?c ", wrapped):
        with suppress(ValueError):
            (command,) = shlex.split(wrapped[found.end() :])
            return command
    return wrapped


class CodexOutput(Driver):
    """The base of both drivers. They set `report.totals`, from which this works out the turn's usage."""

    def __init__(self, conversation: Resume, own_home: str) -> None:
        super().__init__()
        self._resume = conversation
        self._own_home = own_home
        self._context_tokens: int | None = None
        self._context_window: int | None = None

    def fail(self, message: str) -> None:
        """End the turn with one of Codex's error messages."""
        self.report.error = message
        self.report.limit_resets_at = limit_reset(message, clock.now())
        self.report.conversation_lost |= "ran out of room" in message
        self.report.rejected = "invalid_request_error" in message or "status 400" in message
        self.link.finish()

    def end(self, stderr: str) -> None:
        report = self.report
        report.conversation_lost |= "thread/resume failed" in stderr
        if report.conversation:
            self._read_rollout(report.conversation)
        used = {
            name: int(counter_growth(total, self._resume.totals.get(name, 0))) for name, total in report.totals.items()
        }
        if any(used.values()):
            report.usage = TurnUsage(**used, context_tokens=self._context_tokens, context_window=self._context_window)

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

    def _read_rollout(self, conversation: str) -> None:
        """Take the context's size, compactions and the sandbox's denials from the log, and a cut-off turn's tokens."""
        denied: list[str] = []
        totals, compacted = self.report.totals, False
        for entry in self._rollout(conversation):
            payload = entry["payload"] if isinstance(entry.get("payload"), dict) else {}
            kind, output = str(payload.get("type")), str(payload.get("output"))
            compacted |= entry.get("type") == "compacted"
            if kind == "task_started":
                denied, compacted = [], False
            elif kind == "token_count" and (info := payload.get("info")):
                self._context_tokens = (info.get("last_token_usage") or {}).get("input_tokens")
                self._context_window = info.get("model_context_window")
                if so_far := info.get("total_token_usage"):
                    totals = {ours: int(so_far.get(theirs) or 0) for ours, theirs in COUNTERS.items()}
            elif kind.endswith("call_output") and not re.search(r'exited with code 0|"exit_code": ?0', output[:500]):
                found = re.findall(_SANDBOX_DENIAL, output[-2_000:].replace("\\n", "\n"))
                denied += [f'by its sandbox ("{said.strip()}")' for said in found[:1]]
        self.report.denied += denied if self.reports_sandbox_denials() else []
        self.report.compacted |= compacted
        self.report.totals = self.report.totals or totals

    def reports_sandbox_denials(self) -> bool:
        return True
