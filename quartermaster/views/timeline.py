"""The timeline of one assignment or deferred request."""

from typing import Any

from quartermaster.audit.event_text import timeline_row
from quartermaster.fold import Assignment
from quartermaster.journal.events import (
    Chased,
    Deferred,
    Dropped,
    Event,
    PermissionAwaited,
    PermissionSettled,
    TurnRecorded,
)
from quartermaster.ledger import deferred as ledger_deferred
from quartermaster.ledger import permissions, questions
from quartermaster.ledger.assignments import canonical_id
from quartermaster.ledger.nonces import chase_nonce
from quartermaster.ledger.unattributed import unattributed_messages
from quartermaster.overseer import Overseer


def describe_deferred(overseer: Overseer, id: str) -> dict[str, Any] | None:
    """Describe a request that is still deferred, or was cancelled while deferred.

    Returns None for any other id. Call it inside a transaction.
    """
    events = list(overseer.ledger.events_of(id := canonical_id(id)))
    if not events or not isinstance(terms := events[0].data, Deferred):
        return None
    whole = {"request": terms.request, "timeline": [timeline_row(event) for event in events]}
    if deferred := ledger_deferred.find(overseer.ledger, id):
        return {**deferred.row(), "state": "waiting", **whole, "request": deferred.request}
    for withdrawal in (event.data for event in events if isinstance(event.data, Dropped)):
        asked = {"id": id, "agent": terms.agent or None, "room": terms.room}
        awaited = {"after": terms.after, "after_all": list(terms.forerunners)}
        ending = {"state": "closed", "outcome": "cancelled", "evidence": withdrawal.message.citation}
        return {
            **asked,
            **awaited,
            **ending,
            "turn": "nobody",
            "standing": "cancelled before it was asked",
            "next_step": None,
            **whole,
        }
    return None


def timeline(overseer: Overseer, work: Assignment, *, whole: bool = False) -> list[dict[str, Any]]:
    """List an assignment's events in order, with those of its questions and permission requests.

    While it is open, its agent's unattributed words since it opened are included. Call it inside a transaction.
    """
    journal = overseer.journal
    events = list(overseer.ledger.events_of(work.id))
    awaited = [event.data.id for event in events if isinstance(event.data, PermissionAwaited)]
    events = [event for event in events if not isinstance(event.data, PermissionAwaited | PermissionSettled)]
    events += [event for id in awaited for event in permissions.get(overseer, id).events]
    loose = [] if work.closed or not work.agent else unattributed_messages(journal, work.agent, work.opened_seq)
    events += [journal.event_at(seq) for seq, _ in loose]
    events += [event for asked in questions.select(journal, about=work.id) for event in journal.events_about(asked.id)]
    steered = {cited for event in events if isinstance(event.data, TurnRecorded) for cited in event.data.steered}
    automatic = {chase_nonce(work.terms.message.citation, number) for number in range(work.chases)}
    rows = [timeline_row(event, whole=whole) | _kind_of_chase(event, automatic) for event in sorted(events)]
    return [
        row | {"what": f"{row['what']} (reached it mid-turn)"} if row["message"] in steered else row for row in rows
    ]


def _kind_of_chase(event: Event, automatic_nonces: set[str]) -> dict[str, Any]:
    """Return the keys that tell the tick's own chase from somebody's follow-up, which is the same kind of event."""
    if not isinstance(event.data, Chased):
        return {}
    is_automatic = event.data.message.nonce in automatic_nonces
    return {"automatic": is_automatic, "what": "chased automatically" if is_automatic else "followed up"}
