"""The owner's `pause` and `resume`: stopping and restarting new turns, for one agent or all."""

from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.names import listed
from coop_substrate.runner.brakes import FLEET, Brakes
from quartermaster.dispatch.interrupts import Interruption, interrupt
from quartermaster.journal.events import Paused, Resumed
from quartermaster.tick.pauses import pause_lock
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import InLine, Text, ToolArguments


class Arguments(ToolArguments):
    nick: Annotated[Text | None, InLine.WORD] = Field(None, description="Default: every agent.")


class PauseArguments(Arguments):
    now: bool = Field(False, description="Also interrupt the turns that are running.")


class PauseResult(TypedDict):
    ok: Literal[True]
    paused: list[str]
    turns: NotRequired[list[Interruption]]  # With `now`: each turn that was running.
    note: NotRequired[str]


def _agent(context: Context, arguments: Arguments) -> str | None:
    """Return the nick as the roster spells it, or None for the whole fleet."""
    return context.overseer.roster.agent(arguments.nick).nick if arguments.nick else None


def _describe_pause(context: Context, arguments: Arguments, result: PauseResult) -> str:
    paused = f"{_agent(context, arguments) or 'The fleet'} is paused."
    if "turns" not in result:
        return f"{paused} Turns under way finish, and new work waits."
    turns = [_describe_turn(context, turn) for turn in result["turns"]]
    return "\n".join([paused, *turns]) if turns else f"{paused} No launched turn was running."


def _describe_turn(context: Context, turn: Interruption) -> str:
    what = f"{turn['agent']}'s turn" + (f" on {', '.join(turn['assignments'])}" if turn["assignments"] else "")
    if turn["outcome"] == "running":
        return f"{what} is still running: {turn['reason']}."
    if turn["outcome"] == "ended":
        return f"{what} ended by itself first."
    if turn.get("preparing") or context.overseer.roster.agent(turn["agent"]).runs_a_cli:
        return f"Stopped {what}. It goes on after `qm resume`."
    return f"Stopped {what}. That may be partly done, so it is stalled, and not run again unless you follow up."


def _describe_resume(context: Context, arguments: Arguments, result: PauseResult) -> str:
    return f"{_agent(context, arguments) or 'The fleet'} is resumed, and its brakes are reset."


@action(_describe_pause)
def pause(context: Context, arguments: PauseArguments) -> PauseResult:
    """Start no new turns, and with `now` interrupt those that are running."""
    overseer, agent = context.overseer, _agent(context, arguments)
    with pause_lock(overseer), Brakes.open(overseer.home.coop) as brakes:
        brakes.pause(agent or FLEET)  # First, so that it holds even if the journal can't be written.
        with overseer.ledger.writing():
            context.record(None, Paused(agent=agent))
        result: PauseResult = {"ok": True, "paused": sorted(brakes.paused())}
    if arguments.now:
        members = [overseer.roster.agent(agent)] if agent else list(overseer.roster.agents.values())
        result["turns"] = interrupt(overseer, members, context.actor)
        if others := [member.nick for member in members if not (member.launched or member.heir)]:
            result["note"] = f"Not launched from here, so not interrupted: {listed(others)}."
    return result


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
