"""The owner's `pause` and `resume`: stopping and restarting new turns, for one agent or all."""

from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.runner.brakes import FLEET, Brakes
from quartermaster.journal.events import Paused, Resumed
from quartermaster.tick.pauses import pause_lock
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import InLine, Text, ToolArguments


class Arguments(ToolArguments):
    nick: Annotated[Text | None, InLine.WORD] = Field(None, description="Default: every agent.")


class PauseResult(TypedDict):
    ok: Literal[True]
    paused: list[str]
    note: NotRequired[str]


def _agent(context: Context, arguments: Arguments) -> str | None:
    """Return the nick as the roster spells it, or None for the whole fleet."""
    return context.overseer.roster.agent(arguments.nick).nick if arguments.nick else None


def _describe_pause(context: Context, arguments: Arguments, result: PauseResult) -> str:
    return f"{_agent(context, arguments) or 'The fleet'} is paused. Turns under way finish, and new work waits."


def _describe_resume(context: Context, arguments: Arguments, result: PauseResult) -> str:
    return f"{_agent(context, arguments) or 'The fleet'} is resumed, and its brakes count afresh."


@action(_describe_pause)
def pause(context: Context, arguments: Arguments) -> PauseResult:
    """Start no new turns. Nothing is lost."""
    overseer, agent = context.overseer, _agent(context, arguments)
    with pause_lock(overseer), Brakes.open(overseer.home.coop) as brakes:
        brakes.pause(agent or FLEET)  # First, so that it holds even if the journal can't be written.
        with overseer.ledger.writing():
            context.record(None, Paused(agent=agent))
        return {"ok": True, "paused": sorted(brakes.paused())}


@action(_describe_resume)
def resume(context: Context, arguments: Arguments) -> PauseResult:
    """Lift a pause, a tripped brake or a wait for a usage limit."""
    overseer, agent = context.overseer, _agent(context, arguments)
    with pause_lock(overseer), Brakes.open(overseer.home.coop) as brakes:
        with overseer.ledger.writing():
            context.record(None, Resumed(agent=agent))
        brakes.resume(agent or FLEET)  # Last, so that no turn starts while the journal says that it is paused.
        result: PauseResult = {"ok": True, "paused": sorted(brakes.paused())}
    if FLEET in result["paused"]:
        result["note"] = "The whole fleet is still paused. `qm resume` lifts that."
    return result
