"""Amend a request that is still deferred. The change is a line at the desk, where it wakes no agent."""

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK, OVERSEER
from coop_substrate.rooms.stamp import check_text
from quartermaster.ingest.catch_up import catch_up
from quartermaster.ingest.waiting_lines import AMENDED
from quartermaster.journal.events import DeferredAmended
from quartermaster.ledger import deferred
from quartermaster.ledger.assignments import LedgerReader
from quartermaster.overseer import Overseer


def find_amendment(ledger: LedgerReader, id: str, nonce: str) -> DeferredAmended | None:
    """Return the amendment with this nonce that a request had while it was deferred. Call it inside a transaction."""
    made = (event.data for event in ledger.events_of(id) if isinstance(event.data, DeferredAmended))
    return next((amended for amended in made if amended.message.nonce == nonce), None)


def amend_deferred(overseer: Overseer, id: str, text: str, nonce: str, actor: str) -> DeferredAmended | None:
    """Record a change that is to go with the request. Return None if the request has been posted meanwhile."""
    with overseer.home.lock("tick"):  # Or a tick might post the request as it had loaded it.
        with overseer.ledger.reading():
            if not (request := deferred.find(overseer.ledger, id)):
                return None
        check_text(f"{request.request}\n\namend: {text}", "amended request")
        overseer.rooms.post(DESK, OVERSEER, f"/{AMENDED} {id} {actor} {text}", nonce)
        catch_up(overseer, [DESK])
    with overseer.ledger.reading():
        if amended := find_amendment(overseer.ledger, id, nonce):
            return amended
    raise Refusal(
        "unknown_outcome", f"{id} is being sent, or the desk can't be read.", command_hint=f"See: qm show {id}", id=id
    )
