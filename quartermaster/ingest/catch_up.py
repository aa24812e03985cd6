"""Catch up on the rooms: read what is new and record it. It never posts, chases or starts anything."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import assert_never

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK, OVERSEER, is_team_room, same
from coop_substrate.formats.times import iso, read_iso
from coop_substrate.protocol.grammar import LAST_WORDS
from coop_substrate.protocol.lifecycle import OWNERS_TURN
from coop_substrate.protocol.team_rules import ANY_TEAM
from coop_substrate.rooms import close_hints, watermark
from coop_substrate.rooms.bookmarks import Sighting
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.rooms.interface import Message, Page
from coop_substrate.rooms.local import FileRooms
from coop_substrate.rooms.stamp import written_form
from coop_substrate.system.files import Lock
from quartermaster.ingest import goal_copies, traffic
from quartermaster.ingest.outcome import (
    EndedInRoom,
    Outcome,
    PendingEvent,
    ReserveId,
    RestateRoom,
    RoomRestated,
    WithdrawOffer,
)
from quartermaster.journal.events import PickedUp, RoomReset, StoredMessage, Undelivered
from quartermaster.ledger import restating
from quartermaster.overseer import Overseer
from quartermaster.results import Unreachable

EVERY_ROOM = "*"
READERS_WAIT_SECONDS = 5.0
SHORTCUT_EVERY_LINES = 256


@dataclass
class Observation:
    """The result of one catch-up: the rooms that it read to their end, and those that it could not."""

    at: datetime
    read: dict[str, str] = field(default_factory=dict)  # Names, by their lower case.
    unreachable: list[Unreachable] = field(default_factory=list)
    unchanged: set[str] = field(default_factory=set)  # Those of `read` that were not opened again, in lower case.

    def saw(self, room: str) -> bool:
        return room.lower() in self.read

    def is_missing(self, room: str) -> bool:
        return any((problem["room"], problem["code"]) == (room, "room_missing") for problem in self.unreachable)

    def why_unrecorded(self) -> str:
        """Return why nothing was recorded, if another process kept the journal locked. Else ""."""
        locked = (problem for problem in self.unreachable if (problem["room"], problem["code"]) == (EVERY_ROOM, "busy"))
        return next((problem["reason"] for problem in locked), "")

    def failed(self, room: str, refusal: Refusal) -> None:
        self.unreachable.append({"room": room, "code": refusal.code, "reason": refusal.reason})


def stored_copy(message: Message, sighting: Sighting, remote_through: float = 0) -> StoredMessage:
    """Build the copy of a room message that the journal stores as evidence.

    `remote_through` is how far the room's log is a copy of what a chat service said.
    """
    stamped = read_iso(message.at) if message.at and message.trust == "verified" else None
    return StoredMessage(
        citation=message.citation,
        room=message.room,
        reading=sighting.reading,
        line=sighting.line,
        nick=message.nick,
        trust=message.trust,
        text=message.text,
        at=min(iso(stamped), sighting.seen_at) if stamped else sighting.seen_at,
        seen_at=sighting.seen_at,
        nonce=message.nonce,
        room_id=message.room_id or None,
        stamp=message.stamp or None,
        written=message.written if message.stamp and message.written != written_form(message.text)[0] else None,
        via="chat_server" if message.line <= remote_through else "folder",
    )


def last_remote_line(overseer: Overseer, message: Message) -> float:
    """Return the last line that a chat service may have supplied in this message's room."""
    return RoomFolder(overseer.home.coop, message.room).last_remote_line()


def send_lock(overseer: Overseer, nonce: str) -> Lock:
    """Return the lock that a sender owns from before its intent until its outcome is recorded."""
    return overseer.home.lock(f"send-{nonce}")


def catch_up(
    overseer: Overseer,
    only: Iterable[str] | None = None,
    progress: Callable[[str, int], None] | None = None,
    *,
    changed: Iterable[str] | None = None,
) -> Observation:
    """Record what is new in every room, or `only` in some. Raises Refusal only if the journal fails.

    A caller that watches the rooms may name all that have `changed` since it read them. The others then count as read,
    except that the desk and the rooms with open work are never taken on trust.
    """
    observation = Observation(overseer.now())
    try:
        if overseer.coop_missing:
            raise overseer.coop_missing
        rooms = _known_rooms(overseer) if only is None else only
    except Refusal as refusal:
        if refusal.code not in ("no_coop", "room_unreadable"):
            raise
        observation.failed(EVERY_ROOM, refusal)
        return observation
    for service, why in overseer.rooms.unlisted().items() if only is None else ():
        observation.failed(f"{service}:{EVERY_ROOM}", why)
    try:
        goal_copies.take_up_lost_goals(overseer)
    except Refusal as refusal:
        if refusal.code not in ("state_damaged", "state_newer"):
            raise
        observation.failed("(goals)", refusal)
    with overseer.ledger.reading():
        pending = overseer.ledger.pending().ids()
        needed = None if changed is None else {*map(str.lower, (DESK, *changed, *overseer.ledger.rooms_in_use()))}
    for room in rooms:
        if needed and room.lower() not in needed:
            observation.read[room.lower()] = room
            observation.unchanged.add(room.lower())
        elif read_error := _read_room(overseer, room, progress):
            observation.failed(room, read_error)
        else:
            observation.read[room.lower()] = room
    for assignment_id in pending:
        _resolve_if_abandoned(overseer, assignment_id)
    observation.at = overseer.now()
    return observation


def catch_up_to_show(
    overseer: Overseer, only: Iterable[str] | None = None, progress: Callable[[str, int], None] | None = None
) -> Observation:
    """Catch up for a caller that only shows what is on record, and so can do without the newest lines.

    If another process keeps the journal locked, every room is reported as unread.
    """
    try:
        with overseer.journal.hurried(READERS_WAIT_SECONDS):
            return catch_up(overseer, only, progress)
    except Refusal as refusal:
        if refusal.code != "busy":
            raise
        observation = Observation(overseer.now())
        observation.failed(EVERY_ROOM, refusal.adding("The newest lines are not on record yet."))
        return observation


def _known_rooms(overseer: Overseer) -> list[str]:
    """List the rooms that exist, and those that should."""
    existing = list(overseer.rooms.list())
    with overseer.ledger.reading():
        expected = [
            DESK,
            *(member.room for member in overseer.roster.agents.values()),
            *overseer.ledger.rooms_in_use(),
        ]
    present = {name.lower() for name in existing}
    missing = {name.lower(): name for name in expected if name.lower() not in present}
    # The desk comes last, so that the owner's line is recorded after whatever it may answer.
    return sorted([*existing, *missing.values()], key=lambda name: same(name, DESK))


def _read_room(overseer: Overseer, room: str, progress: Callable[[str, int], None] | None = None) -> Refusal | None:
    """Read a room to its end and record it. Return the Refusal if it can't be read.

    Rooms are read outside the journal's lock, so a page is recorded only if nobody else recorded it meanwhile.
    """
    ledger = overseer.ledger
    while True:
        with ledger.reading():
            cursor, line, *_ = overseer.bookmarks.get(room)
        try:
            page = overseer.rooms.read(room, cursor)
            receipts = _receipts(overseer, room) if not page.reset else {}
        except Refusal as refusal:
            return refusal
        if page.cursor != cursor or receipts:
            with ledger.writing():
                if overseer.bookmarks.get(room).cursor != cursor:
                    continue
                _note_picked_up(overseer, receipts)
                _record_page(overseer, room, page)
            if page.last_line // SHORTCUT_EVERY_LINES != line // SHORTCUT_EVERY_LINES and is_team_room(room):
                _update_shortcut(overseer, room)
        if not page.more:
            return _recheck_receipts(overseer, room, page)
        if progress:
            progress(room, page.last_line)


def _update_shortcut(overseer: Overseer, room: str) -> None:
    from coop_substrate.inbox import shortcut  # It is slow to import.

    shortcut.update(FileRooms(overseer.home.coop, overseer.roster), room)


def _receipts(overseer: Overseer, room: str) -> dict[str, int]:
    """Return the assignments whose agent's cursor has passed the request, each with the line that it has reached."""
    ledger = overseer.ledger
    with ledger.reading():
        agents = ledger.agents_with_unread(room, reading := overseer.bookmarks.get(room).reading)
        reached = {agent: overseer.rooms.read_up_to(room, agent) for agent in agents}
        return {id: line for agent, line in reached.items() for id in ledger.unread_through(room, reading, agent, line)}


def _recheck_receipts(overseer: Overseer, room: str, page: Page) -> Refusal | None:
    """Check read receipts again if the page had a request, which its agent may have read before we did."""
    try:
        receipts = _receipts(overseer, room) if any(message.said.verb == "request" for message in page.messages) else {}
    except Refusal as refusal:
        return refusal
    if receipts:
        with overseer.ledger.writing():
            _note_picked_up(overseer, receipts)
    return None


def _note_picked_up(overseer: Overseer, receipts: dict[str, int]) -> None:
    for assignment_id, line in receipts.items():
        if overseer.ledger.is_unread(assignment_id):
            overseer.ledger.record(assignment_id, OVERSEER, PickedUp(read_up_to=line))


def _record_page(overseer: Overseer, room: str, page: Page) -> None:
    """Record what a page's new messages mean, and move the room's watermark past those that decide what runs."""
    ledger, seen_at = overseer.ledger, iso(overseer.now())
    if page.reset:
        ledger.record(None, OVERSEER, RoomReset(room=room, how=page.reset))
    held_through = _notice_lost_lines(overseer, room, page)
    head_seq = overseer.journal.head().seq
    fresh = overseer.bookmarks.take(room, page, seen_at, head_seq)
    reading = overseer.bookmarks.get(room).reading
    remote_through = last_remote_line(overseer, fresh[0]) if fresh else 0
    for message in fresh:
        sighting = Sighting(reading, message.line, seen_at, head_seq)
        _record_message(overseer, stored_copy(message, sighting, remote_through))
    if reading > 1 and len(fresh) < len(page.messages):
        # A late copy of a request that the room has lost is a repeat to us, but it is news to a new inbox.
        for message in set(page.messages) - set(fresh):
            if message.said.verb == "request" and same(message.nick, OVERSEER) and held_through is None:
                restating.add(overseer.journal, overseer.now(), room, message.said.tag)
    traffic.count(overseer, fresh)
    traffic.note_speakers(overseer, fresh, seen_at)
    if held_through is not None or (is_team_room(room) and any(map(_must_not_be_lost, fresh))):
        is_restated = held_through is None or room.lower() not in restating.rooms(overseer.journal)
        watermark.set_watermark(overseer.home.coop, room, page.cursor, None if is_restated else held_through)


def _record_message(overseer: Overseer, message: StoredMessage) -> None:
    # Most commands find nothing new, and start sooner without these.
    from quartermaster.ingest.child_lines import follow_cancels
    from quartermaster.ingest.interpret import interpret

    for outcome in (outcomes := interpret(overseer, message)):
        _apply(overseer, outcome)
    for outcome in outcomes:
        if isinstance(outcome, PendingEvent):
            follow_cancels(overseer.ledger, outcome)


def _must_not_be_lost(message: Message) -> bool:
    return same(message.nick, OVERSEER) or message.said.verb in (*LAST_WORDS, *OWNERS_TURN)


def _notice_lost_lines(overseer: Overseer, room: str, page: Page) -> int | None:
    """Have a room restated if it has lost lines. Return the line up to which its requests are held back till then.

    A journal that was restored may never have read the lost lines, and then only the watermark shows the loss.
    """
    if not is_team_room(room):
        return None
    held_through = watermark.held_through(overseer.home.coop, room)
    if page.reset or held_through == watermark.EVERY_LINE:
        restating.note_loss(overseer.journal, overseer.now(), room)
        return page.room_lines if page.reset else page.last_line
    if held_through is not None and room.lower() not in restating.rooms(overseer.journal):
        restating.note_loss(overseer.journal, overseer.now(), room)
    return held_through


def _apply(overseer: Overseer, outcome: Outcome) -> None:
    ledger = overseer.ledger
    match outcome:
        case PendingEvent():
            ledger.record(*outcome)
        case ReserveId(id):
            ledger.reserve_id(id)
        case RestateRoom(room, id):
            restating.add(overseer.journal, overseer.now(), room, id)
        case EndedInRoom(room, id):
            restating.note_ended(overseer.journal, room, id)
        case WithdrawOffer(id):
            close_hints.add(overseer.home.coop, ANY_TEAM, id)
        case RoomRestated(room, token):
            restating.note_restated(overseer.journal, room, token)
        case _:
            assert_never(outcome)


def _resolve_if_abandoned(overseer: Overseer, assignment_id: str) -> None:
    with overseer.ledger.reading():
        found = overseer.ledger.intent(assignment_id)
    if found and (lock := send_lock(overseer, found[1].nonce)).acquire():
        try:
            resolve_intent(overseer, assignment_id, found[1].room, "its sender stopped before the request was posted.")
        finally:
            lock.release(discard=True)


def resolve_intent(overseer: Overseer, assignment_id: str, room: str, reason: str) -> None:
    """Resolve a pending send: open the assignment if its request is in the room, else record why not.

    The caller must own the send lock. While the room exists but can't be read, the outcome stays unknown.
    """
    read_error = _read_room(overseer, room)
    with overseer.ledger.reading():
        undecided = overseer.ledger.is_pending(assignment_id)
    if undecided and (read_error is None or read_error.code == "room_missing"):
        with overseer.ledger.writing():
            if overseer.ledger.is_pending(assignment_id):
                overseer.ledger.record(assignment_id, OVERSEER, Undelivered(reason=reason))
