"""Showing an agent's live output, from its launched program or its tmux pane."""

import json
import re
from datetime import UTC, datetime
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import excerpt, one_line, printable
from coop_substrate.formats.times import iso
from coop_substrate.system.files import signature, tail
from quartermaster.overseer import Overseer
from quartermaster.tools.arguments import Text, ToolArguments
from quartermaster.views import tmux

SHOWN_BYTES = 64_000


class PaneArguments(ToolArguments):
    agent: Text


def output(overseer: Overseer, arguments: PaneArguments) -> dict[str, Any]:
    """Return the agent's current output. `screens` is empty if it is neither launched nor in tmux."""
    member, screens = overseer.roster.agent(arguments.agent), []
    if member.tmux:
        screen: dict[str, object] = {"title": f"tmux {member.tmux}", "tmux": True}
        try:
            screen["text"] = printable(tmux.capture(overseer, member).rstrip())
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
    return {"screens": screens, "typing": tmux.may_type(overseer, member)}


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
