"""Interpret the lines at the desk that record decisions about deferred requests.

    /skipped ID CITATION       the owner lets what waits for this work go ahead without it
    /dropped ID CITATION LAST  the owner cancels all that waits for it, up to the request with the id LAST
    /amended ID ACTOR TEXT     the overseer has been given a change to a request that is still deferred

The citation is of the message on which the work ended. These lines are posted by actions that have checked them. So
they count whatever has happened to the work since, which a restored journal reads before it reads the desk.
"""

import re

from coop_substrate.formats.names import DESK, OVERSEER, same
from quartermaster.ingest.outcome import PendingEvent, disregard
from quartermaster.journal import events
from quartermaster.journal.events import StoredMessage
from quartermaster.journal.projections import number_of
from quartermaster.ledger import deferred, stuck
from quartermaster.ledger.snapshot import Snapshot

SKIPPED, DROPPED, AMENDED = "skipped", "dropped", "amended"
_ID = "a-[0-9]{1,18}"
_LINE = re.compile(rf"/({SKIPPED}|{DROPPED}|{AMENDED}) ({_ID}) (.+)", re.DOTALL)


def interpret(snapshot: Snapshot, message: StoredMessage) -> list[PendingEvent] | None:
    """Return the events of such a line, or None if it is any other."""
    if not ((found := _LINE.fullmatch(message.text)) and same(message.room, DESK) and message.trust == "verified"):
        return None
    ledger, (command, id, rest) = snapshot.ledger, found.groups()
    if command == AMENDED and same(message.nick, OVERSEER):
        actor, _, text = rest.partition(" ")
        amended = events.DeferredAmended(message=message, text=text)
        return [PendingEvent(id, actor, amended)] if deferred.find(ledger, id) and not ledger.is_pending(id) else []
    if command == AMENDED or not same(message.nick, snapshot.roster.owner):
        return None
    citation, _, last = rest.partition(" ")
    if not ((ending := stuck.ending_of(ledger, id)) and ending.citation == citation):
        return [disregard(None, message, f"/{command} does not cite how that work ended")]
    if command == SKIPPED:
        return [PendingEvent(id, message.nick, events.Ruled(message=message, ruling="skip"))]
    waiting = [waiter for waiter in stuck.held_up_by(ledger, id) if not ledger.is_pending(waiter)]
    if re.fullmatch(_ID, last):  # A restored journal has the steps of goals that were added after this line.
        waiting = [waiter for waiter in waiting if number_of(waiter) <= number_of(last)]
    return [PendingEvent(waiter, message.nick, events.Dropped(message=message)) for waiter in waiting]
