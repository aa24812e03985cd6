"""Decide what a line of the overseer's own means for the ledger.

What the overseer sends is recorded only here, on being seen in the room. That is what makes "asked" mean "posted",
and why the normal case, a crash and a restored backup all take the same path.
"""

from collections.abc import Iterator

from coop_substrate.formats.names import OVERSEER, is_team_room, same
from coop_substrate.protocol.grammar import ParsedLine
from coop_substrate.protocol.records import (
    AwaitedRecord,
    CloseRecord,
    HoldRecord,
    OpenWorkRecord,
    PermitRecord,
    PriorityRecord,
    Record,
    TermsRecord,
    read_record,
)
from quartermaster.fold import Assignment
from quartermaster.ingest import permission_lines, recovery
from quartermaster.ingest.outcome import (
    EndedInRoom,
    Outcome,
    PendingEvent,
    RestateRoom,
    RoomRestated,
    addressee_of,
    clamp_time,
    disregard,
)
from quartermaster.journal import events
from quartermaster.journal.events import StoredMessage
from quartermaster.ledger import citation_rules
from quartermaster.ledger.normals import expectation_for
from quartermaster.ledger.snapshot import Snapshot

_FOLLOW_UPS = {
    kind.verb: kind
    for kind in (
        events.Chased,
        events.Answered,
        events.Amended,
        events.CancelPosted,
        events.HandoverPosted,
        events.ChildReported,
    )
}


def interpret(snapshot: Snapshot, message: StoredMessage, said: ParsedLine) -> Iterator[Outcome]:
    if is_team_room(message.room) and (record := read_record(message.text)):
        yield from _record_line(snapshot, message, record)
    elif not said.tag.startswith("a-"):
        return
    elif not (assignment := snapshot.ledger.find(said.tag)):
        yield from [_opening(snapshot, message, said)] if said.verb == "request" else ()
    elif said.verb == "request":
        yield from _repeated_request(snapshot, assignment, message, addressee_of(message))
    elif said.verb in _FOLLOW_UPS:
        yield _sent(_FOLLOW_UPS[said.verb], assignment, message)
        if said.verb in ("cancel", "handover"):
            yield from _ended_here(assignment, message)


def _sent(kind: type[events.Sent], assignment: Assignment, message: StoredMessage) -> PendingEvent:
    return PendingEvent(assignment.id, OVERSEER, kind(message=clamp_time(message, assignment.terms.message.at)))


def _ended_here(assignment: Assignment, message: StoredMessage) -> Iterator[Outcome]:
    """Yield the effects of a line that ends an assignment in one room. Its own room may have been missing."""
    yield EndedInRoom(message.room, assignment.id)
    if assignment.closed and not same(message.room, assignment.room):
        yield RestateRoom(assignment.room, assignment.id)


def _opening(snapshot: Snapshot, message: StoredMessage, said: ParsedLine) -> PendingEvent:
    if (found := snapshot.ledger.intent(said.tag)) and found[1].nonce == message.nonce:
        event, intent = found
        terms = intent.model_dump(exclude={"nonce"})
        return PendingEvent(said.tag, event.actor, events.Opened(**terms, message=clamp_time(message, event.at)))
    return recovery.recover_opening(snapshot, message, said)


def _repeated_request(
    snapshot: Snapshot, assignment: Assignment, request: StoredMessage, nick: str
) -> Iterator[Outcome]:
    """Interpret a request for work that has opened before: it restates the work, hands it over, or is out of date."""
    if assignment.closed:
        yield from (_sent(events.Restated, assignment, request), RestateRoom(request.room, assignment.id))
        return
    if _is_out_of_date(snapshot, assignment, request, nick):
        yield disregard(assignment.id, request, f"it came late, and {assignment.id} is {assignment.party}'s")
        yield RestateRoom(request.room, assignment.id)
        return
    if nick and not _has_had(assignment, nick):
        yield _handover(snapshot, assignment, request, nick)
    yield _sent(events.Restated, assignment, request)
    if not same(request.room, assignment.room) and not assignment.needs_restating:
        yield RestateRoom(assignment.room, assignment.id)  # Nothing there says that the work has left.


def _has_had(assignment: Assignment, nick: str) -> bool:
    """Return whether a request to this agent would be no handover."""
    return any(same(nick, name) for name in (assignment.agent, *assignment.forebears, *assignment.declined))


def _is_out_of_date(snapshot: Snapshot, assignment: Assignment, request: StoredMessage, nick: str) -> bool:
    """Return whether a later request has been read already, as may happen after a restore or a delayed post."""
    record = assignment.posted_terms.get(request.nonce or "")
    if (revision := record.revision if record else 0) or assignment.revision:
        return revision <= assignment.revision
    # An old room's requests have no revision, so their times have to do.
    if not nick:
        return not assignment.is_team_request
    if _has_had(assignment, nick):
        return not (same(request.room, assignment.room) or same(nick, assignment.agent))
    order = citation_rules.pending_reassignment(assignment, snapshot.roster.current)
    is_ordered = order and same(snapshot.roster.current(order.to), nick)
    return request.at < assignment.asked.at[:19] and not is_ordered


def _handover(snapshot: Snapshot, assignment: Assignment, request: StoredMessage, nick: str) -> PendingEvent:
    roster, member = snapshot.roster, snapshot.roster.find(nick)
    agent = member.nick if member else nick
    is_ordered = citation_rules.pending_reassignment(assignment, roster.current)
    if not is_ordered and assignment.agent and same(roster.current(assignment.agent), nick):
        return PendingEvent(assignment.id, OVERSEER, events.HandedOver(message=request, agent=agent, why="retirement"))
    normal = expectation_for(snapshot, member).model_dump() if member else {}
    return PendingEvent(assignment.id, OVERSEER, events.HandedOver(message=request, agent=agent, why="owner", **normal))


def _record_line(snapshot: Snapshot, message: StoredMessage, record: Record) -> Iterator[Outcome]:
    match record:
        case TermsRecord():
            yield PendingEvent(record.id, OVERSEER, events.TermsPosted(message=message))
        case PriorityRecord() if snapshot.ledger.find(record.id) or snapshot.ledger.find_unposted(record.id):
            changed = events.Prioritized(message=message, priority=record.priority, revision=record.revision)
            yield PendingEvent(record.id, record.by or OVERSEER, changed)
        case AwaitedRecord() if snapshot.ledger.find(record.id):
            yield PendingEvent(record.id, OVERSEER, events.AwaitedPosted(message=message, by=record.by))
        case HoldRecord() if snapshot.ledger.find(record.id):
            yield PendingEvent(record.id, OVERSEER, events.HoldPosted(message=message, why=record.why))
        case CloseRecord() if assignment := snapshot.ledger.find(record.id):
            yield from () if assignment.closed else recovery.recover_close(snapshot, assignment, record)
            yield _sent(events.ClosePosted, assignment, message)
            yield from _ended_here(assignment, message)
        case PermitRecord():
            yield from permission_lines.from_overseer(snapshot, message, record)
        case OpenWorkRecord():
            for assignment in snapshot.ledger.open(room=message.room).load():
                came_later = assignment.asked.reading == message.reading and assignment.asked.line > record.read_to
                if assignment.id not in record.work and not came_later:  # Only after a restore.
                    yield _sent(events.ClosePosted, assignment, message)
            yield RoomRestated(message.room, message.nonce or "")
