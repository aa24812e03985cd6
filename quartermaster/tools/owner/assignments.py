"""The owner's one-step commands on assignments, built from the six tools: accept, cancel, reassign and redo."""

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK, same
from coop_substrate.formats.text import one_line
from coop_substrate.protocol.lifecycle import AT_THE_CHECK
from coop_substrate.rooms.stamp import check_text, new_nonce
from quartermaster.dispatch import handover, remote_agents
from quartermaster.dispatch.follow_up import check_in_room
from quartermaster.fold import body_of
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import Dropped
from quartermaster.ledger import citation_rules
from quartermaster.ledger import deferred as ledger_deferred
from quartermaster.overseer import Overseer
from quartermaster.results import CloseResult, DelegateResult
from quartermaster.tools import close_assignment, delegate
from quartermaster.tools.arguments import validated


def _close(overseer: Overseer, assignment_id: str, message: str, outcome: str, summary: str | None) -> CloseResult:
    given = {"id": assignment_id, "message": message, "outcome": outcome, "summary": summary}
    return close_assignment.run(overseer, validated(close_assignment.Arguments, given))


def accept(overseer: Overseer, id: str, outcome: str = "done", summary: str | None = None) -> CloseResult:
    """Close an assignment on the agent's latest prose about it."""
    catch_up(overseer)
    with overseer.ledger.reading():
        assignment = overseer.ledger.get_open(id)
        unattributed = [
            said for _, said in overseer.ledger.unattributed_messages(assignment.agent, assignment.opened_seq)
        ]
    if assignment.hold and assignment.hold.state in AT_THE_CHECK:
        return _close(overseer, assignment.id, assignment.hold.message.citation, outcome, summary)
    if prose := assignment.last_prose:
        if later := citation_rules.reopened_by(assignment, prose):
            raise Refusal(
                "nothing_to_accept",
                f'The latest prose, "{one_line(body_of(prose))}", came before {later.place}, which reopened the '
                f"matter. To close on it all the same: qm close {assignment.id} --message {prose.place}",
            )
        return _close(overseer, assignment.id, prose.citation, outcome, summary)
    reason = f"{assignment.party} has said nothing in prose about {assignment.id}, so there is nothing to accept."
    if unattributed := [said for said in unattributed if same(said.room, assignment.room)]:
        reason += (
            f' It did say "{one_line(body_of(unattributed[-1]))}" without saying of what. '
            f"If that is about this: qm close {assignment.id} --message {unattributed[-1].place}"
        )
    raise Refusal("nothing_to_accept", reason)


def cancel(overseer: Overseer, id: str, summary: str | None = None) -> CloseResult:
    """Post the owner's `/cancel` at the desk, and close the assignment on that line."""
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
    return _close(overseer, id, f"{DESK}:{line}", "cancelled", summary) | {"repeated": False}


def reassign(overseer: Overseer, id: str, agent: str) -> dict[str, object]:
    """Post the owner's `/reassign` at the desk, and hand the work over with its thread."""
    catch_up(overseer)
    with overseer.ledger.reading():
        before = overseer.ledger.get_open(id)
    member = overseer.roster.active_agent(agent.removeprefix("@"), "Nothing was changed.")
    citation_rules.check_reassign(before, member.nick)
    check_in_room(overseer, member.room, member.nick)
    overseer.rooms.post(DESK, overseer.config.owner, f"/reassign {before.id} {member.nick}", new_nonce())
    with overseer.home.lock("tick"):  # From here on, any tick would carry it out.
        catch_up(overseer, [DESK])
        with overseer.ledger.reading():
            ordered = overseer.ledger.get(id)
        if handover.needs_handover(overseer, ordered):
            handover.hand_over(overseer, ordered)
    with overseer.ledger.reading():
        after = overseer.ledger.get(id)
        if not same(after.agent, member.nick):
            overseer.ledger.get_open(id)  # Its agent finished first, and this says so.
            citation_rules.check_reassign(after, member.nick)  # Or the new one declined first.
    moved = {"agent": after.agent, "from": before.agent or None, "room": after.room, "message": after.asked.citation}
    note = (
        {"note": text}
        if (text := remote_agents.remote_check_warning(overseer, after.terms.check, after.agent, after.room))
        else {}
    )
    return {"ok": True, "id": after.id, **moved, **note}


def redo(overseer: Overseer, id: str, text: str, **terms: object) -> DelegateResult:
    """Open a new assignment that is linked to a closed one and carries its thread."""
    check_text(text, "request")
    catch_up(overseer)
    with overseer.ledger.reading():
        earlier = overseer.ledger.get(id)
        thread = handover.thread_of(overseer, earlier, with_request=True)
    if not earlier.closed:
        raise Refusal(
            "still_open", f'{earlier.id} is still open. To change it: qm follow-up {earlier.id} --amend "..."'
        )
    request = "\n".join([text, "", f"This takes up {earlier.id} again. Its thread:", *thread])
    check = earlier.terms.check if earlier.terms.check in overseer.config.checks else None
    given = {
        "agent": earlier.room if not earlier.agent or earlier.declined else overseer.roster.current(earlier.agent),
        "request": request,
        **terms,
    }
    return delegate.run(overseer, validated(delegate.Arguments, given), delegate.OwnersTerms(earlier.id, check))
