"""Post a decision of the owner's as a line at the desk, where it takes effect as it is read."""

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK
from coop_substrate.rooms.stamp import new_nonce
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import Dropped, GoalBudgetSet, GoalCancelled, LandOrdered, ReviewerSet, Ruled
from quartermaster.ledger import goals
from quartermaster.overseer import Overseer


def post_order(overseer: Overseer, id: str, line: str) -> tuple[str, list[str]]:
    """Post the owner's line about some work or a goal. Return its citation, and the ids on which it was recorded.

    Raises Refusal if it is not on record once the desk has been read.
    """
    with overseer.ledger.reading():
        head, nonce = overseer.journal.head().seq, new_nonce()
    overseer.rooms.post(DESK, overseer.config.owner, line, nonce)
    catch_up(overseer, [DESK])
    with overseer.ledger.reading():
        recorded = {
            event.stream or id: event.data.message.citation
            for event in overseer.journal.events_after(head)
            if isinstance(event.data, Ruled | LandOrdered | Dropped | ReviewerSet | GoalCancelled | GoalBudgetSet)
            if event.data.message.nonce == nonce
        }
    if not recorded:
        hint = f"See: qm {'goal show' if goals.is_id(id) else 'show'} {id}"
        raise Refusal("unknown_outcome", "Your line is at the desk, but not on record yet.", command_hint=hint, id=id)
    return next(iter(recorded.values())), list(recorded)
