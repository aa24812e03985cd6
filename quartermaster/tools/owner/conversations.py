"""The owner's actions on a launched agent's conversation: take it over in a terminal, or start a new one."""

import os
import time
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.members import Member
from coop_substrate.runner import conversation
from coop_substrate.runner.brakes import FLEET, paused_nicks
from coop_substrate.runner.takeover import taken_over_by, takeover_lock
from coop_substrate.runtimes import interactive
from coop_substrate.system.process import describe_exit
from quartermaster.dispatch.interrupts import PATIENCE_SECONDS, Interruption, interrupt
from quartermaster.journal.events import ConversationReset, HandedBack, Payload, TakenOver
from quartermaster.overseer import Overseer
from quartermaster.tools.action import Context, action
from quartermaster.tools.owner.agents import NickArguments
from quartermaster.tools.principal import Via


class ResetResult(TypedDict):
    ok: Literal[True]
    nick: str
    conversation: str | None  # The one that is left behind.


class TakeoverResult(ResetResult):
    turns: list[Interruption]
    exit_status: int
    note: NotRequired[str]


def coding_agent(overseer: Overseer, nick: str, what_for: str) -> Member:
    """Return the agent of this nick. Refuse unless it is a coding agent's CLI that is launched from here."""
    if (member := overseer.roster.agent(nick)).runs_a_cli:
        return member
    what = "a plain program" if member.launched else "not launched from here"
    raise Refusal("not_launched", f"{member.nick} is {what}. Only a launched coding agent can be {what_for}.")


def _record(context: Context, event: Payload) -> None:
    with context.overseer.ledger.writing():
        context.record(None, event)


def _describe_reset(context: Context, arguments: NickArguments, result: ResetResult) -> str:
    return f"{result['nick']}'s next turn starts a new conversation. Its open work, memory and files stay."


@action(_describe_reset)
def agent_reset(context: Context, arguments: NickArguments) -> ResetResult:
    """Have an agent's next turn start a new conversation."""
    root, member = context.overseer.home.coop, coding_agent(context.overseer, arguments.nick, "reset")
    left = conversation.latest(root, context.overseer.roster, member).id
    _record(context, ConversationReset(agent=member.nick))
    conversation.ask_for_reset(root, member.nick)
    return {"ok": True, "nick": member.nick, "conversation": left}


def _describe_takeover(context: Context, arguments: NickArguments, result: TakeoverResult) -> str:
    ending = f" Its CLI ended with {describe_exit(status)}." if (status := result["exit_status"]) else ""
    return f"{result['nick']} is handed back.{ending}"


@action(_describe_takeover, via=frozenset({Via.HOST}))  # It needs the caller's own terminal.
def agent_takeover(context: Context, arguments: NickArguments) -> TakeoverResult:
    """Interrupt an agent, open its conversation in this terminal, and hand it back on exit."""
    overseer = context.overseer
    root, member = overseer.home.coop, coding_agent(overseer, arguments.nick, "taken over")
    interactive.check_can_open(root, member)
    if not (os.isatty(0) and os.isatty(1)):
        raise Refusal("no_takeover", "A takeover needs a terminal for its input and output. Nothing was changed.")
    root.make_agent_run_dir(nick := member.nick)
    if not (lock := takeover_lock(root, nick)).acquire(holder="qm agent takeover"):
        raise Refusal("nick_in_use", f"{nick} is taken over already, by process {taken_over_by(root, nick)}.")
    try:
        turns = interrupt(overseer, [member], context.actor)
        opened, member = _conversation_at_rest(overseer, member, turns)
        _record(context, TakenOver(agent=nick, conversation=opened))
        try:
            status = interactive.open_conversation(root, member, opened)
        finally:
            _record(context, HandedBack(agent=nick))
    finally:
        lock.release()
    result: TakeoverResult = {"ok": True, "nick": nick, "conversation": opened, "turns": turns, "exit_status": status}
    if paused := paused_nicks(root) & {FLEET, nick.lower()}:
        result["note"] = "It is still paused. To let it go on: qm resume" + f" {nick}" * (FLEET not in paused)
    return result


def _conversation_at_rest(overseer: Overseer, member: Member, turns: list[Interruption]) -> tuple[str, Member]:
    """Return the agent's latest conversation and where it is held, once its turn is concluded. Refuse if none."""
    root, nick, deadline = overseer.home.coop, member.nick, time.monotonic() + PATIENCE_SECONDS
    for turn in (turn for turn in turns if turn["outcome"] == "running"):
        raise Refusal("agent_busy", f"{nick} was not taken over, as its turn is still running: {turn['reason']}.")
    while conversation.has_unfinished_turn(root, nick):
        if time.monotonic() > deadline or not overseer.runner_is_live(member):
            raise Refusal("agent_busy", f"{nick}'s last turn has not been concluded. A runner does that: qm up")
        time.sleep(0.05)
    if (found := conversation.latest(root, overseer.roster, member)).id:
        return found.id, found.member
    raise Refusal("no_takeover", f"{nick} has no conversation to open. Its next turn starts one.")
