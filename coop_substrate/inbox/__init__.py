"""An agent's inbox: what it has been asked and has answered, derived from the lines in its rooms.

A runner, a terminal's hooks and `coop read` each keep their own inbox, so none takes a message from another. An inbox
is only a cache with read cursors: a lost one is rebuilt from the rooms.
"""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.times import iso
from coop_substrate.inbox import store
from coop_substrate.inbox.classify import Classifier
from coop_substrate.inbox.lines import FYI, RIDES_ALONG, RUNNER, TAKEN, WAKES, InboxLine, Offer, Thread
from coop_substrate.protocol.team_rules import ANY_TEAM
from coop_substrate.rooms import bookmarks, close_hints
from coop_substrate.rooms.folder import rooms_of
from coop_substrate.rooms.interface import Message, Page
from coop_substrate.rooms.local import LocalRooms
from coop_substrate.system import clock
from coop_substrate.system.state_db import open_state

__all__ = ["FYI", "RIDES_ALONG", "RUNNER", "TAKEN", "WAKES", "Inbox", "InboxLine", "Offer", "Thread"]

Show = Callable[[str, Page, list[Message]], None]


class Inbox(store.InboxStore):
    """One agent's inbox database, together with the rooms that feed it."""

    def __init__(self, connection: sqlite3.Connection, rooms: LocalRooms, nick: str) -> None:
        super().__init__(connection, nick)
        self.rooms = rooms
        self.owner = rooms.roster.owner.lower() if rooms.roster else ""
        self._is_new = not connection.execute("SELECT 1 FROM bookmarks").fetchone()
        self.room_names: list[str] = []
        self.unreadable: dict[str, Refusal] = {}
        self._bookmarks = bookmarks.Bookmarks(connection, self.owner)

    @classmethod
    @contextmanager
    def open(cls, path: str, rooms: LocalRooms, nick: str) -> Iterator["Inbox"]:
        with open_state(path, store.MIGRATIONS) as connection:
            yield cls(connection, rooms, nick)

    def catch_up(self, only: Iterable[str] | None = None, show: Show | None = None) -> None:
        """Read new lines from the agent's rooms. Rooms that can't be read are listed in `unreadable`.

        `show` is given each page before the cursor is saved, so a reader that dies gets the page again.
        """
        if only is None:
            self.rooms.look_for_new_rooms(self.nick)
            only = self.room_names = [folder.name for folder in rooms_of(self.rooms.root, self.nick)]
        for room in only:
            self.unreadable.pop(room, None)
            is_new = self.cursor(room) is None
            try:
                while self._read_page(room, show, is_new):
                    pass
            except Refusal as refusal:
                self.unreadable[room] = refusal
        self._is_new = False
        still_open = set(self.open_tags())
        for tag in still_open and still_open & close_hints.read(self.rooms.root, self.nick):
            self.end(tag, "closed")

    def open_offers(self) -> list[Offer]:
        """Return the offers that can still be claimed, oldest first. Requests that have a taker are left out."""
        offers = [offer for offer in self.offers() if not offer.taker and offer.room in self.room_names]
        closed = close_hints.read(self.rooms.root, ANY_TEAM) if any(offer.declined for offer in offers) else ()
        return [offer for offer in offers if offer.tag not in closed]

    def _read_page(self, room: str, show: Show | None, room_is_new: bool) -> bool:
        """Read and classify one page of a room. Returns whether there may be more."""
        cursor = self.cursor(room)
        page = self.rooms.read(room, cursor)
        if page.cursor != cursor:
            members = list(self.rooms.describe(room).members)
            with self.transaction():
                if self.cursor(room) != cursor:
                    return True
                for offer in self.offers("") if page.reset == "re-made" else ():
                    if offer.room == room:  # Its claim went with the old room, so it might be answered twice.
                        self.drop_offer(offer)
                fresh = self._bookmarks.take(room, page, iso(clock.now()))
                sorter = Classifier(self, self.owner, members, new_inbox=self._is_new, new_room=room_is_new)
                for message in fresh:
                    sorter.take(message)
                if show:
                    show(room, page, fresh)
        self.rooms.leave_receipt(room, self.nick, page.cursor)
        return page.more

    def cursor(self, room: str) -> str | None:
        return self._bookmarks.get(room).cursor
