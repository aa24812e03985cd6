"""`qm pause` and `qm resume`: stopping and restarting new turns, for one agent or all."""

from typing import Annotated

import typer

from quartermaster.cli.completion import complete_nick
from quartermaster.cli.frame import Call, command, group

app = group("")

OptionalNick = Annotated[
    str | None, typer.Argument(metavar="[NICK]", help="Default: every agent.", autocompletion=complete_nick)
]


def _set_paused(call: Call, nick: str | None, *, paused: bool) -> None:
    from coop_substrate.runner.brakes import FLEET, Brakes

    overseer = call.as_owner()
    target = overseer.roster.agent(nick).nick if nick else FLEET
    with Brakes.open(overseer.home.coop) as brakes:
        (brakes.pause if paused else brakes.resume)(target)
        now_paused = brakes.paused()
    result = {"ok": True, "paused": sorted(now_paused)}
    if not paused and FLEET in now_paused:
        result["note"] = "The whole fleet is still paused. `qm resume` lifts that."
    how = (
        "is paused. Turns under way finish, and new work waits."
        if paused
        else "is resumed, and its brakes count afresh."
    )
    call.answer(result, f"{target if nick else 'The fleet'} {how}")


@command(app, "pause", "qm pause coder")
def pause(call: Call, nick: OptionalNick = None) -> None:
    """Start no new turns. Nothing is lost."""
    _set_paused(call, nick, paused=True)


@command(app, "resume", "qm resume")
def resume(call: Call, nick: OptionalNick = None) -> None:
    """Lift a pause, a tripped brake or a wait for a usage limit."""
    _set_paused(call, nick, paused=False)
