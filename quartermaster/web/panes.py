"""Showing an agent's live output, from its launched program or its tmux pane, and typing into that pane."""

import json
import os
import re
import subprocess
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import Field

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import excerpt, one_line, printable
from coop_substrate.formats.times import iso
from coop_substrate.roster.members import Member
from coop_substrate.system.files import signature, tail
from quartermaster.journal.events import PaneTyped
from quartermaster.overseer import Overseer
from quartermaster.tools.arguments import Text, ToolArguments

SHOWN_BYTES = 64_000
# Each key's tmux name, and the control characters that the journal records for it. Typed text may not contain them.
_KEYS = {"Enter": "\r", "Escape": "\x1b", "Up": "\x1b[A", "Down": "\x1b[B", "C-c": "\x03"}


class PaneArguments(ToolArguments):
    agent: Text


class TypingArguments(PaneArguments):
    text: Text = Field("", max_length=4_000)
    press: Literal["Enter", "Escape", "Up", "Down", "C-c"] = "Enter"


def output(overseer: Overseer, arguments: PaneArguments) -> dict[str, Any]:
    """Return the agent's current output. `screens` is empty if it is neither launched nor in tmux."""
    member, screens = overseer.roster.agent(arguments.agent), []
    if member.tmux:
        screen: dict[str, object] = {"title": f"tmux {member.tmux}", "tmux": True}
        try:
            screen["text"] = printable(_capture(overseer, member).rstrip())
        except Refusal as refusal:
            screen["trouble"] = refusal.reason
        screens.append(screen)
    for stream, title in (("stdout", "Output"), ("stderr", "Errors")) if member.launched else ():
        path = overseer.home.coop.agent_run_path(member.nick, stream)
        if (text := tail(path, SHOWN_BYTES)) or stream == "stdout":
            text = _transcript(text) if member.runs_a_cli and stream == "stdout" else text
            written_at = iso(datetime.fromtimestamp(found[2] / 1e9, UTC)) if (found := signature(path)) else None
            plain = printable(re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text))
            screens.append({"title": title, "text": plain, "written_at": written_at})
    return {"screens": screens, "typing": _may_type(overseer, member)}


def type_into(overseer: Overseer, typing: TypingArguments) -> dict[str, Any]:
    """Type the text, if any, and press the key. It is journalled first, so nothing is ever typed off the record."""
    member = overseer.roster.agent(typing.agent)
    if not _may_type(overseer, member):
        raise Refusal(
            "typing_off",
            f'Typing into {member.nick}\'s pane is off. It needs a tmux target, and type_into = ["{member.nick}"] '
            f"under [web] in {overseer.home.config.name}.",
        )
    if printable(typing.text) != typing.text or re.search("[\n\t]", typing.text):
        raise Refusal("bad_argument", "Type one line, with no control characters. Nothing was typed.")
    _capture(overseer, member)  # Refuses if the pane is gone.
    recorded = typing.text + ("" if typing.text and typing.press == "Enter" else _KEYS[typing.press])
    with overseer.home.lock("typing"):
        with overseer.ledger.writing():
            overseer.ledger.record(
                None, overseer.actor, PaneTyped(agent=member.nick, target=member.tmux, text=recorded)
            )
        target = _exact_target(member.tmux)
        if typing.text:  # Through stdin, since tmux reads some arguments as commands and anyone can list them.
            buffer = f"quartermaster-{os.getpid()}"
            _tmux(overseer, member, "load-buffer", "-b", buffer, "-", stdin=typing.text)
            _tmux(overseer, member, "paste-buffer", "-d", "-b", buffer, "-t", target)
        _tmux(overseer, member, "send-keys", "-t", target, typing.press)
    return {"agent": member.nick}


def _may_type(overseer: Overseer, member: Member) -> bool:
    return bool(member.tmux) and member.nick.lower() in overseer.config.web.type_into


def _exact_target(target: str) -> str:
    """Make a tmux target match exactly. Otherwise tmux takes `work` for `workshop` once `work` is gone."""
    if re.fullmatch(r"[%@$][0-9]+", target):
        return target
    session, _, window = (part.removeprefix("=") for part in target.partition(":"))
    return f"={session}:{'=' if re.match(r'[^0-9.]', window) else ''}{window}"


def _capture(overseer: Overseer, member: Member) -> str:
    return _tmux(overseer, member, "capture-pane", "-p", "-J", "-S", "-200", "-t", _exact_target(member.tmux))


def _tmux(overseer: Overseer, member: Member, *arguments: str, stdin: str = "") -> str:
    """Run a tmux command and return its output. Raise Refusal if it fails."""
    socket = overseer.config.web.tmux_socket
    server = ["-S", str(overseer.home.path / os.path.expanduser(socket))] if socket else []
    try:
        ran = subprocess.run(["tmux", "-u", *server, *arguments], input=stdin.encode(), capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired) as error:
        why = "tmux is not installed" if isinstance(error, FileNotFoundError) else "tmux did not answer"
    else:
        if ran.returncode == 0:
            return ran.stdout.decode(errors="replace")
        why = one_line(ran.stderr.decode(errors="replace"), 200)
    raise Refusal("no_pane", f'Could not reach {member.nick}\'s tmux pane "{member.tmux}": {why}.')


def _transcript(events: str) -> str:
    """Render Claude Code's or Codex's JSON lines as what it said and ran. Other lines are kept as text."""
    lines = events.split("\n")[events.startswith("…") :]
    shown = []
    for line in lines:
        try:
            shown += _transcript_lines(json.loads(line))
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            shown.append(excerpt(line))
    return "\n\n".join(filter(None, ["…" * events.startswith("…"), *shown]))


def _transcript_lines(event: dict[str, Any]) -> list[str]:
    """Return the transcript lines for one event of Claude Code or Codex."""
    kind, item = event["type"], event.get("item") or {}
    if kind == "assistant":
        return [
            str(part["text"])
            if part["type"] == "text"
            else f"> {part['name']} {one_line(json.dumps(part['input']), 200)}"
            for part in event["message"]["content"]
            if part["type"] in ("text", "tool_use")
        ]
    if kind == "item.started" and "command" in item:
        return [f"> {one_line(item['command'], 200)}"]
    if kind == "item.completed" and item["type"] == "agent_message":
        return [str(item["text"])]
    if kind == "turn.failed" or event.get("is_error"):
        return [f"(the turn failed: {event.get('result') or event.get('error') or event.get('subtype')})"]
    return ["(the turn ended)"] if kind in ("result", "turn.completed") else []
