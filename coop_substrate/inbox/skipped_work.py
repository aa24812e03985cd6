"""Read a room by its shortcut, and look the skipped work up when it matters again, so that none of it runs twice."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice

from coop_substrate.inbox import finished_work, notes, shortcut
from coop_substrate.inbox.id_set import IdSet
from coop_substrate.inbox.intake import Intake
from coop_substrate.inbox.migrations import MIGRATIONS
from coop_substrate.inbox.store import InboxStore
from coop_substrate.rooms.bookmarks import Bookmarks
from coop_substrate.rooms.cursor import Cursor
from coop_substrate.rooms.interface import Message, Page

_BATCH_LINES = 200


def take_shortcut(intake: Intake, room: str) -> None:
    """Read the lines that a new room's shortcut lists, if it has one, and note which work was skipped."""
    if not (found := shortcut.read(intake.rooms, room)):
        return
    with intake.store.transaction():
        if intake.bookmarks.get(room).cursor is None:
            _take_history(intake, room, intake.rooms.fetch_at(room, found.places()), found.cursor)
            intake.store.set_note(notes.skipped(room), notes.Skipped(cursor=found.cursor, ids=found.skipped))


def recall(intake: Intake, room: str, page: Page) -> None:
    """Read the skipped work that a page returns to, or all of it if the room is to be read afresh.

    What the room no longer shows as finished is noted as lost, and `ThreadTracker` then keeps it from running.
    """
    store, rooms = intake.store, intake.rooms
    if not (skipped := store.note(notes.skipped(room))):
        return
    ids = IdSet(dict(skipped["ids"]))
    if not (wanted := set(ids) if page.reset else {tag for tag in finished_work.assignments_in(page) if tag in ids}):
        return
    places = finished_work.find_places(rooms, room, wanted.__contains__, None if page.reset else skipped["cursor"])
    lost = set(wanted)

    def finished_lines() -> Iterator[Message]:
        for tag, its_places in places.items():
            if finished_work.is_finished(rooms, lines := list(rooms.fetch_at(room, its_places))):
                lost.remove(tag)
                yield from lines

    # In the inbox itself, the agent's old words would pass for its answer to the talk that is waiting now.
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(";".join(chain(*MIGRATIONS)))
        scratch = Intake(InboxStore(db, store.nick), Bookmarks(db, intake.owner), rooms, intake.owner)
        _take_history(scratch, room, finished_lines(), skipped["cursor"])
        with store.transaction():
            intake.bookmarks.adopt_sightings(scratch.bookmarks)
            store.adopt_threads(scratch.store)
            _note_recalled(store, room, wanted, lost)


def _note_recalled(store: InboxStore, room: str, recalled: set[str], lost: set[str]) -> None:
    if skipped := store.note(notes.skipped(room)):  # Read again under the lock: another process may have been first.
        ids, all_lost = IdSet(skipped["ids"]), IdSet(store.note(notes.lost(room)) or {})
        all_lost.add(tag for tag in lost if tag in ids)
        ids.discard(recalled)
        store.set_note(notes.lost(room), all_lost.blocks or None)
        store.set_note(notes.skipped(room), skipped if ids.blocks else None)


def _take_history(intake: Intake, room: str, messages: Iterator[Message], cursor: str) -> None:
    """Classify chosen messages of a room that is new to an inbox, and put its cursor at `cursor`."""
    members, line = list(intake.rooms.describe(room).members), Cursor.parse(cursor).line
    while batch := list(islice(messages, _BATCH_LINES)):
        intake.take(room, Page(batch, cursor, line), members, new_room=True)
