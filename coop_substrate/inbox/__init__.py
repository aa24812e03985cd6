"""An agent's inbox: what it has been asked and has answered, derived from the lines in its rooms.

A runner, a terminal's hooks and `coop read` each keep their own inbox, so none takes a message from another. An inbox
is only a cache with read cursors: a lost one is rebuilt from the rooms.
"""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import is_team_room
from coop_substrate.inbox import skipped_work
from coop_substrate.inbox.intake import Intake
from coop_substrate.inbox.lines import FYI, GO_ON, HINTED, RIDES_ALONG, RUNNER, TAKEN, WAKES, InboxLine, Offer, Thread
from coop_substrate.inbox.migrations import MIGRATIONS
from coop_substrate.inbox.notes import HINTS_OVERRULED, LOST_FROM, OWED
from coop_substrate.inbox.store import InboxStore
from coop_substrate.mail.task_sync import sync_task
from coop_substrate.protocol.team_rules import ANY_TEAM
from coop_substrate.rooms import bookmarks, close_hints
from coop_substrate.rooms.folder import ATTACHED, with_current_paths
from coop_substrate.rooms.interface import Message, Page
from coop_substrate.rooms.watermark import held_through, last_line
from coop_substrate.routing.rooms import RoutedRooms
from coop_substrate.system.state_db import open_state

__all__ = [
    "FYI",
    "GO_ON",
    "RESTATEMENT_RETRY_SECONDS",
    "RIDES_ALONG",
    "RUNNER",
    "TAKEN",
    "WAKES",
    "Inbox",
    "InboxLine",
    "Offer",
    "Thread",
]

# Nothing in a room changes when its watermark moves, so a reader that is held back has to look again.
RESTATEMENT_RETRY_SECONDS = 1.0

Show = Callable[[str, Page, list[Message]], None]


class Inbox(InboxStore):
    """One agent's inbox database, together with the rooms that feed it."""

    def __init__(self, connection: sqlite3.Connection, rooms: RoutedRooms, nick: str) -> None:
        super().__init__(connection, nick)
        self.rooms = rooms
        self.owner = rooms.roster.owner.lower() if rooms.roster else ""
        self.room_names: list[str] = []
        self.unreadable: dict[str, Refusal] = {}
        self.awaiting_restatement: dict[str, int] = {}  # Rooms that have lost lines, with the last line in doubt.
        self._bookmarks = bookmarks.Bookmarks(connection, self.owner)
        self._receipts: dict[str, str] = {}  # The cursor last left in each room since this inbox was opened.

    @classmethod
    @contextmanager
    def open(cls, path: str, rooms: RoutedRooms, nick: str) -> Iterator["Inbox"]:
        with open_state(path, MIGRATIONS, hurried=rooms.hurried) as connection:
            yield cls(connection, rooms, nick)

    def _lines(self, condition: str, *values: object) -> list[InboxLine]:
        """Select lines, with each attachment's path as it is now."""
        return [
            line._replace(body=with_current_paths(self.rooms.root, line.body)) if ATTACHED in line.body else line
            for line in super()._lines(condition, *values)
        ]

    def catch_up(self, only: Iterable[str] | None = None, show: Show | None = None) -> None:
        """Read new lines from the agent's rooms. Rooms that can't be read are listed in `unreadable`.

        `show` is given each page before the cursor is saved, so a reader that dies gets the page again. Without it,
        a room that is new to this inbox is read by its shortcut, if it has one.
        """
        if only is None:
            self.rooms.look_for_new_rooms(self.nick)
            only = self.room_names = list(self.rooms.joined_by(self.nick))
        intake = Intake(self, self._bookmarks, self.rooms, self.owner)
        for room in only:
            self.unreadable.pop(room, None)
            # Before reading, since by the time that the watermark has moved, the restatement is there to be read.
            self.awaiting_restatement.pop(room, None)
            if is_team_room(room) and (last_line := held_through(self.rooms.root, room)) is not None:
                self.awaiting_restatement[room] = last_line
            is_new = self.cursor(room) is None
            try:
                if is_new and not show:
                    skipped_work.take_shortcut(intake, room)
                while self._read_page(intake, room, show, is_new):
                    pass
            except Refusal as refusal:
                self.unreadable[room] = refusal
        if hinted := close_hints.read(self.rooms.root, self.nick):
            for tag in (hinted & set(self.open_tags())) - set(self.note(HINTS_OVERRULED) or ()):
                self.end(tag, HINTED)
        for head in self.heads(intake.moved):
            with suppress(Refusal, OSError):  # The task file only mirrors the thread.
                said = intake.moved[head.tag].said
                sync_task(self.rooms.root, self.nick, said, head.state, hurried=self.rooms.hurried)

    def ready(self, most: int = -1) -> list[InboxLine]:
        """Return the waiting lines that a turn may be given: none on work that is held or has yet to be restated.

        `most` limits the work to the front of the queue, as in `front_of_queue`.
        """
        return self.front_of_queue(most, but=self._held_back())

    def ready_on(self, tags: Iterable[str]) -> list[InboxLine]:
        """Return the `ready` lines of these threads. The tag "" stands for the lines that are in none."""
        return self.waiting_on({*tags} - self._held_back())

    def _held_back(self) -> set[str]:
        heads = self.heads(line.tag for line in self.waiting()) if self.awaiting_restatement else []
        return {*self.holds(), *(head.tag for head in heads if self._is_in_doubt(head.room, head.asked_at_line))}

    def _is_in_doubt(self, room: str, request_line: int) -> bool:
        return request_line <= self.awaiting_restatement.get(room, -1)

    def open_offers(self) -> list[Offer]:
        """Return the offers that can still be claimed, oldest first. Requests that have a taker are left out."""
        offers = [offer for offer in self.offers() if not offer.taker and offer.room in self.room_names]
        closed = close_hints.read(self.rooms.root, ANY_TEAM) if any(offer.declined for offer in offers) else ()
        return [
            offer
            for offer in offers
            if not (offer.tag and (offer.tag in closed or offer.is_held or self._is_in_doubt(offer.room, offer.line)))
        ]

    def _read_page(self, intake: Intake, room: str, show: Show | None, room_is_new: bool) -> bool:
        """Read and classify one page of a room. Returns whether there may be more."""
        cursor = self.cursor(room)
        page = self.rooms.read(room, cursor)
        if page.cursor != cursor:
            members = list(self.rooms.describe(room).members)
            skipped_work.recall(intake, room, page)
            with self.transaction():
                if self.cursor(room) != cursor:
                    return True
                if page.reset:
                    self._start_afresh(room, was_remade=page.reset == "re-made")
                fresh = intake.take(room, page, members, new_room=room_is_new)
                if show:
                    show(room, page, fresh)
        if self._receipts.get(room) != page.cursor:
            self.rooms.leave_receipt(room, self.nick, page.cursor)
            self._receipts[room] = page.cursor
        return page.more

    def _start_afresh(self, room: str, *, was_remade: bool) -> None:
        """Forget what a room's old log stood behind. The overseer then says which requests are still open."""
        self.forget_line_numbers(room)
        # The overseer can't miss a word that it never read, so any past its watermark is said again.
        if (
            not (was_remade or room in self.awaiting_restatement)
            and (read := last_line(self.rooms.root, room)) is not None
        ):
            occasion = f"{LOST_FROM}{room} {self.last_seq()}"
            self.set_note(
                OWED, [*(self.note(OWED) or []), *([tag, occasion] for tag in self.tags_spoken_on(room, read))]
            )
        for offer in (offer for offer in self.offers() if offer.room == room):
            if was_remade:  # The claim on a line of talk went with the old folder, so it might be answered twice.
                self.drop_offer(offer)
            elif offer.tag:  # A journal that was restored to before the loss only lists it, in `/open`.
                self.put_offer(offer._replace(line=0))

    def cursor(self, room: str) -> str | None:
        return self._bookmarks.get(room).cursor
