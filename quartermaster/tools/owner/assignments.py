"""The owner's one-step commands on assignments, built from the six tools: accept, cancel and reassign."""

from functools import partial
from typing import Annotated, Literal, NotRequired

from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK, same
from coop_substrate.formats.text import one_line
from coop_substrate.protocol.grammar import short_form
from coop_substrate.protocol.lifecycle import AT_THE_CHECK
from coop_substrate.rooms.stamp import new_nonce
from quartermaster.dispatch import handover, projects, remote_agents
from quartermaster.dispatch.follow_up import check_in_room
from quartermaster.fold import Assignment, body_of
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import Dropped, ReassignOrdered
from quartermaster.ledger import authorship, citation_rules
from quartermaster.ledger import deferred as ledger_deferred
from quartermaster.ledger.unattributed import unattributed_messages
from quartermaster.overseer import Overseer
from quartermaster.results import CloseResult
from quartermaster.tools import close_assignment
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import Id, IfVersion, InLine, Text, ToolArguments, validated
from quartermaster.tools.principal import Role


class AcceptArguments(ToolArguments):
    id: Id
    outcome: close_assignment.Outcome = "done"
    summary: Annotated[Text | None, InLine.REST] = None
    if_version: IfVersion = None


class CancelArguments(ToolArguments):
    id: Id
    summary: Annotated[Text | None, InLine.REST] = None
    if_version: IfVersion = None


class ReassignArguments(ToolArguments):
    id: Id
    agent: Text
    if_version: IfVersion = None


ReassignResult = TypedDict(
    "ReassignResult",
    {
        "ok": Literal[True],
        "id": str,
        "agent": str,
        "from": str | None,
        "room": str,
        "message": str,
        "note": NotRequired[str],
    },
)


def _close(context: Context, assignment_id: str, message: str, outcome: str, summary: str | None) -> CloseResult:
    given = {"id": assignment_id, "message": message, "outcome": outcome, "summary": summary}
    return close_assignment.close_assignment.run(context, validated(close_assignment.Arguments, given))


@action(close_assignment.describe_close, who=frozenset({Role.OWNER, Role.RULES}), destructive=True)
def accept(context: Context, arguments: AcceptArguments) -> CloseResult:
    """Close an assignment on the agent's latest prose about it."""
    overseer, id, outcome, summary = context.overseer, arguments.id, arguments.outcome, arguments.summary
    context.catch_up()
    with overseer.ledger.reading():
        assignment = overseer.ledger.get_open(id)
        unattributed = [
            said for _, said in unattributed_messages(overseer.journal, assignment.agent, assignment.opened_seq)
        ]
    if assignment.hold and assignment.hold.state in AT_THE_CHECK:
        return _close(context, assignment.id, assignment.hold.message.citation, outcome, summary)
    if prose := assignment.last_prose:
        if later := citation_rules.reopened_by(assignment, prose):
            raise Refusal(
                "nothing_to_accept",
                f'The latest prose, "{one_line(body_of(prose))}", came before {later.place}, which reopened the '
                f"matter. To close on it all the same: qm close {assignment.id} --message {prose.place}",
            )
        return _close(context, assignment.id, prose.citation, outcome, summary)
    reason = f"{assignment.party} has said nothing in prose about {assignment.id}, so there is nothing to accept."
    if unattributed := [said for said in unattributed if same(said.room, assignment.room)]:
        reason += (
            f' It did say "{one_line(body_of(unattributed[-1]))}" without saying of what. '
            f"If that is about this: qm close {assignment.id} --message {unattributed[-1].place}"
        )
    raise Refusal("nothing_to_accept", reason)


@action(partial(close_assignment.describe_close, quote=False), destructive=True)
def cancel(context: Context, arguments: CancelArguments) -> CloseResult:
    """Withdraw work, on the owner's own word.

    That word is a `/cancel` line at the desk, on which the assignment closes.
    """
    overseer, id, summary = context.overseer, arguments.id, arguments.summary
    if len(summary or "") > close_assignment.MOST_SUMMARY_CHARACTERS:  # The line, once posted, cancels by itself.
        raise Refusal("too_long", "The reason is over 2,000 characters. Nothing was cancelled.")
    catch_up(overseer)
    with overseer.ledger.reading():
        deferred = ledger_deferred.find(overseer.ledger, id)
        id = deferred.id if deferred else overseer.ledger.get_open(id).id
    line = overseer.rooms.post(DESK, overseer.config.owner, f"/cancel {id} {summary or ''}".strip(), new_nonce())
    catch_up(overseer, [DESK])
    with overseer.ledger.reading():
        for event in overseer.ledger.events_of(id) if deferred else ():
            if isinstance(event.data, Dropped):
                evidence = event.data.message.citation
                return {
                    "ok": True,
                    "id": id,
                    "outcome": "cancelled",
                    "evidence": evidence,
                    "judged_by": event.actor,
                    "repeated": False,
                }
    # Catch-up closes on that line, so a crash from here on loses nothing. The tool then tells the agent.
    return _close(context, id, f"{DESK}:{line}", "cancelled", summary) | {"repeated": False}


def describe_reassignment(context: Context, arguments: object, result: ReassignResult) -> str:
    return f"{result['id']}: passed to {result['agent']} ({short_form(result['message'])})."


@action(describe_reassignment)
def reassign(context: Context, arguments: ReassignArguments) -> ReassignResult:
    """Give open work to another agent, with its thread.

    The order is the owner's `/reassign` line at the desk.
    """
    overseer = context.overseer
    catch_up(overseer)
    id, from_nick, to_nick = check_reassignment(overseer, arguments.id, arguments.agent)
    overseer.rooms.post(DESK, overseer.config.owner, f"/reassign {id} {to_nick}", new_nonce())
    return carry_out_reassignment(overseer, id, from_nick, to_nick)


def check_reassignment(overseer: Overseer, id: str, agent: str) -> tuple[str, str, str]:
    """Refuse unless the work can be given to the agent. Return its id, who has it now, and the agent's nick."""
    with overseer.ledger.reading():
        before = ledger_deferred.find(overseer.ledger, id) or overseer.ledger.get(id)
        if isinstance(before, Assignment):
            text = ' "..."' if before.closed and before.closed.outcome == "done" else ""
            overseer.ledger.get_open(id, redo_with=f"--agent {one_line(agent, 40)}{text}")
    member = overseer.roster.active_agent(agent.removeprefix("@"), "Nothing was changed.")
    if isinstance(before, Assignment):
        citation_rules.check_reassign(before, member.nick)
    with overseer.ledger.reading():
        authorship.check_reassign(overseer, before.id, member.nick)
    projects.check_on_this_host(overseer, before.terms.project, [member])
    check_in_room(overseer, member.room, member.nick)
    return before.id, before.agent if isinstance(before, Assignment) else before.terms.agent, member.nick


def _deferred_reassignment(overseer: Overseer, id: str, from_nick: str, to_nick: str) -> ReassignResult | None:
    """Return the result for a request that still waits, which nobody needs to be told of. Call it in a transaction."""
    if not (deferred := ledger_deferred.find(overseer.ledger, id)):
        return None
    orders = [event.data for event in overseer.ledger.events_of(id) if isinstance(event.data, ReassignOrdered)]
    if not (orders and same(orders[-1].to, to_nick)):
        raise Refusal("not_done", f"{id} is being sent, or the desk can't be read. See where it stands: qm show {id}")
    return {
        "ok": True,
        "id": id,
        "agent": to_nick,
        "from": from_nick or None,
        "room": overseer.roster.agent(to_nick).room,
        "message": orders[-1].message.citation,
        "note": f"It is not asked yet: it waits for {' and '.join(deferred.terms.forerunners)}.",
    }


def carry_out_reassignment(overseer: Overseer, id: str, from_nick: str, to_nick: str) -> ReassignResult:
    """Hand over work that the owner's line has reassigned, without waiting for the next tick to do so."""
    with overseer.home.lock("tick"):
        catch_up(overseer, [DESK])
        with overseer.ledger.reading():
            if waiting := _deferred_reassignment(overseer, id, from_nick, to_nick):
                return waiting
            ordered = overseer.ledger.get(id)
        if handover.needs_handover(overseer, ordered):
            handover.hand_over(overseer, ordered)
    with overseer.ledger.reading():
        after = overseer.ledger.get(id)
        if not same(after.agent, to_nick):
            overseer.ledger.get_open(id)  # Its agent finished first, and this says so.
            citation_rules.check_reassign(after, to_nick)  # Or the new one declined first.
    result: ReassignResult = {
        "ok": True,
        "id": after.id,
        "agent": after.agent,
        "from": from_nick or None,
        "room": after.room,
        "message": after.asked.citation,
    }
    if warning := remote_agents.remote_check_warning(overseer, after.terms.check, after.agent, after.room):
        result["note"] = warning
    return result
