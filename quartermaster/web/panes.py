"""Showing an agent's live output, from its launched program or its tmux pane."""

from datetime import UTC, datetime
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import printable
from coop_substrate.formats.times import iso
from coop_substrate.runtimes.activity import LOG
from coop_substrate.system.files import signature, tail
from coop_substrate.system.json_lines import json_lines
from quartermaster.overseer import Overseer
from quartermaster.tools.arguments import Text, ToolArguments
from quartermaster.views import activity, tmux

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
        is_log = member.runs_a_cli and stream == "stdout"
        path = overseer.home.coop.agent_run_path(member.nick, LOG if is_log else stream)
        text = _transcript(overseer, member.nick) if is_log else activity.without_colours(tail(path, SHOWN_BYTES))
        if text or stream == "stdout":
            written_at = iso(datetime.fromtimestamp(found[2] / 1e9, UTC)) if (found := signature(path)) else None
            screens.append({"title": title, "text": text, "written_at": written_at})
    return {"screens": screens, "typing": tmux.may_type(overseer, member)}


def _transcript(overseer: Overseer, nick: str) -> str:
    """Return the end of the agent's latest turn, as `qm watch` words it."""
    entries = list(json_lines(overseer.home.coop.agent_run_path(nick, LOG), SHOWN_BYTES))
    is_cut = entries and entries[0].get("kind") != "begin"
    shown = (activity.describe(entry | {"agent": nick}, overseer.config.timezone) for entry in entries)
    return "…\n" * bool(is_cut) + "\n".join(shown)
