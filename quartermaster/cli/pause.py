"""`qm pause` and `qm resume`: stopping and restarting new turns, for one agent or all."""

from typing import Annotated

import typer

from quartermaster.cli.completion import complete_nick
from quartermaster.cli.frame import Call, command, group

app = group("")

OptionalNick = Annotated[
    str | None, typer.Argument(metavar="[NICK]", help="Default: every agent.", autocompletion=complete_nick)
]


@command(app, "pause", "qm pause coder")
def pause(
    call: Call,
    nick: OptionalNick = None,
    now: Annotated[bool, typer.Option("--now", help="Also interrupt the turns that are running.")] = False,
) -> None:
    """Start no new turns. Nothing is lost."""
    call.perform("pause", nick=nick, now=now)


@command(app, "resume", "qm resume")
def resume(call: Call, nick: OptionalNick = None) -> None:
    """Lift a pause, a tripped brake or a wait for a usage limit."""
    call.perform("resume", nick=nick)
