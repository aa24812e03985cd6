"""Showing an agent's live output, from its launched program or its tmux pane."""

from datetime import UTC, datetime
from typing import NotRequired

from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import printable
from coop_substrate.formats.times import iso
from coop_substrate.runtimes.activity import LOG
from coop_substrate.system.files import signature, tail
from coop_substrate.system.json_lines import json_lines
from quartermaster.overseer import Overseer
from quartermaster.tools.arguments import Text, ToolArguments
from quartermaster.views import activity, tmux
from quartermaster.web.markdown import readable

SHOWN_BYTES = 64_000


class PaneArguments(ToolArguments):
    agent: Text


class Screen(TypedDict):
    title: str
    tmux: NotRequired[bool]
    text: NotRequired[str]
    written_at: NotRequired[str | None]
    trouble: NotRequired[str]


class Pane(TypedDict):
    screens: list[Screen]
    typing: bool


def output(overseer: Overseer, arguments: PaneArguments) -> Pane:
    """Return the agent's current output. `screens` is empty if it is neither launched nor in tmux."""
    member = overseer.roster.agent(arguments.agent)
    screens: list[Screen] = []
    if member.tmux:
        screen: Screen = {"title": f"tmux {member.tmux}", "tmux": True}
        try:
            screen["text"] = printable(tmux.capture(overseer, member).rstrip())
        except Refusal as refusal:
            screen["trouble"] = refusal.reason
        screens.append(screen)
    for stream, title in (("stdout", "Output"), ("stderr", "Errors")) if member.launched else ():
        is_log = member.runs_a_cli and stream == "stdout"
        path = overseer.home.coop.agent_run_path(member.nick, LOG if is_log else stream)
        text = _transcript(overseer, member.nick) if is_log else readable(tail(path, SHOWN_BYTES))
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
