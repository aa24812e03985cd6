"""What the owner does in one step, built from the six tools: accept, cancel and redo."""

from coop_substrate.errors import Refusal
from coop_substrate.names import DESK, same
from coop_substrate.rooms.stamp import check_text, new_nonce
from coop_substrate.text import excerpt, one_line
from quartermaster import rules
from quartermaster.fold import body_of
from quartermaster.journal.events import Amended, Answered, Closed, Heard, Opened
from quartermaster.overseer import Overseer
from quartermaster.results import CloseResult, DelegateResult
from quartermaster.tick.listen import catch_up
from quartermaster.tools import close_assignment, delegate
from quartermaster.tools.registry import validated

_MOST_QUOTED_CHARACTERS = 20_000


def _close(overseer: Overseer, assignment_id: str, message: str, outcome: str, summary: str | None) -> CloseResult:
    given = {"id": assignment_id, "message": message, "outcome": outcome, "summary": summary}
    return close_assignment.run(overseer, validated(close_assignment.Arguments, given))


def accept(overseer: Overseer, id: str, outcome: str = "done", summary: str | None = None) -> CloseResult:
    """Close on the agent's latest prose about this assignment."""
    catch_up(overseer)
    with overseer.ledger.reading():
        assignment = overseer.ledger.get_open(id)
        loose = [said for _, said in overseer.ledger.loose_words(assignment.agent, assignment.opened_seq)]
    if prose := assignment.last_prose:
        if later := rules.reopened_by(assignment, prose):
            raise Refusal(
                "nothing_to_accept",
                f'The latest prose, "{one_line(body_of(prose))}", came before {later.place}, which reopened the '
                f"matter. To close on it all the same: qm close {assignment.id} --message {prose.place}",
            )
        return _close(overseer, assignment.id, prose.citation, outcome, summary)
    reason = f"{assignment.party} has said nothing in prose about {assignment.id}, so there is nothing to accept."
    if loose := [said for said in loose if same(said.room, assignment.room)]:
        reason += (
            f' It did say "{one_line(body_of(loose[-1]))}" without saying of what. '
            f"If that is about this: qm close {assignment.id} --message {loose[-1].place}"
        )
    raise Refusal("nothing_to_accept", reason)


def cancel(overseer: Overseer, id: str, summary: str | None = None) -> CloseResult:
    """Post the owner's word at the desk, and close on it."""
    catch_up(overseer)
    with overseer.ledger.reading():
        assignment = overseer.ledger.get_open(id)
    line = overseer.rooms.post(
        DESK, overseer.config.owner, f"/cancel {assignment.id} {summary or ''}".strip(), new_nonce()
    )
    # The listener closes on that line, so a crash from here on loses nothing. The tool then tells the agent.
    return _close(overseer, assignment.id, f"{DESK}:{line}", "cancelled", summary) | {"repeated": False}


def redo(overseer: Overseer, id: str, text: str, **terms: object) -> DelegateResult:
    """Open a new assignment that is linked to a closed one and carries its thread."""
    check_text(text, "request")
    catch_up(overseer)
    with overseer.ledger.reading():
        earlier = overseer.ledger.get(id)
        thread = []
        for event in overseer.ledger.events_of(earlier.id):
            if isinstance(data := event.data, Opened | Answered | Amended | Heard | Closed):
                verb = (
                    "request" if isinstance(data, Opened) else data.outcome if isinstance(data, Closed) else data.verb
                )
                said = excerpt(body_of(data.message), _MOST_QUOTED_CHARACTERS).replace("\n", "\n  ")
                thread.append(f"{verb or 'said'}: {said}")
    if not earlier.closed:
        raise Refusal(
            "still_open", f'{earlier.id} is still open. To change it: qm follow-up {earlier.id} --amend "..."'
        )
    request = "\n".join([text, "", f"This takes up {earlier.id} again. Its thread:", *thread])
    given = {
        "agent": earlier.room if not earlier.agent or earlier.declined else earlier.agent,
        "request": request,
        **terms,
    }
    return delegate.run(overseer, validated(delegate.Arguments, given), redo_of=earlier.id)
