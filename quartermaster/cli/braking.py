"""`qm pause` and `qm resume`."""

from typing import Annotated

import typer

from quartermaster.cli.completion import complete_nick
from quartermaster.cli.frame import Call, command, group

app = group("")

Whom = Annotated[
    str | None, typer.Argument(metavar="[NICK]", help="Default: every agent.", autocompletion=complete_nick)
]


def _switch(call: Call, nick: str | None, *, paused: bool) -> None:
    from coop_substrate.runtimes.brakes import FLEET, Brakes

    overseer = call.as_owner()
    whom = overseer.roster.agent(nick).nick if nick else FLEET
    with Brakes.open(overseer.home.coop) as brakes:
        (brakes.pause if paused else brakes.resume)(whom)
        now_paused = brakes.paused()
    result = {"ok": True, "paused": sorted(now_paused)}
    if not paused and FLEET in now_paused:
        result["note"] = "The whole fleet is still paused. `qm resume` lifts that."
    how = (
        "is paused. Turns under way finish, and new work waits."
        if paused
        else "is resumed, and its brakes count afresh."
    )
    call.answer(result, f"{whom if nick else 'The fleet'} {how}")


@command(app, "pause", "qm pause coder")
def pause(call: Call, nick: Whom = None) -> None:
    """Start no new turns. Nothing is lost."""
    _switch(call, nick, paused=True)


@command(app, "resume", "qm resume")
def resume(call: Call, nick: Whom = None) -> None:
    """Lift a pause, a tripped brake or a wait for a usage limit."""
    _switch(call, nick, paused=False)
