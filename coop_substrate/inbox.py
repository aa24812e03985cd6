"""What one agent has been asked and has answered, worked out from the lines in its rooms alone.

The runner keeps one inbox for an agent and `coop read` keeps another, so neither takes a message
from the other. An inbox is only a place-keeper: a lost one is rebuilt from the rooms.
"""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from coop_substrate import clock
from coop_substrate.errors import Refusal
from coop_substrate.names import OVERSEER, same
from coop_substrate.rooms import bookmarks
from coop_substrate.rooms.folder import rooms_of
from coop_substrate.rooms.grammar import LAST_WORDS, OVERSEER_VERBS, WORK
from coop_substrate.rooms.local import LocalRooms
from coop_substrate.rooms.protocol import Message, Page
from coop_substrate.times import iso

_SCHEMA = (
    *bookmarks.SCHEMA,
    """CREATE TABLE IF NOT EXISTS lines (
    seq INTEGER PRIMARY KEY, room TEXT NOT NULL, line INTEGER NOT NULL, nick TEXT NOT NULL, tag TEXT NOT NULL,
    verb TEXT NOT NULL, body TEXT NOT NULL, whole INTEGER NOT NULL, waiting INTEGER NOT NULL
) STRICT""",
    "CREATE INDEX IF NOT EXISTS lines_by_tag ON lines (tag)",
    "CREATE INDEX IF NOT EXISTS lines_waiting ON lines (seq) WHERE waiting",
    "CREATE TABLE IF NOT EXISTS threads (tag TEXT PRIMARY KEY, room TEXT NOT NULL, ending TEXT) STRICT",
    "CREATE INDEX IF NOT EXISTS threads_open ON threads (ending) WHERE ending IS NULL",
    "CREATE TABLE IF NOT EXISTS notes (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT",
)


class Line(NamedTuple):
    seq: int
    room: str
    line: int
    nick: str
    tag: str
    verb: str
    body: str
    whole: bool
    waiting: bool  # It is for the agent, and no turn has taken it yet.


@dataclass(frozen=True)
class Thread:
    tag: str
    room: str
    ending: str | None  # A last word, "cancel" or "handover".
    lines: list[Line]

    def own_lines(self) -> list[Line]:
        return [line for line in self.lines if line.nick != OVERSEER]

    def latest_verb(self) -> str:
        """Of the agent and its runner. Empty if neither has spoken."""
        return next((line.verb for line in reversed(self.own_lines())), "")


class Inbox:
    def __init__(self, connection: sqlite3.Connection, rooms: LocalRooms, nick: str) -> None:
        self._db = connection
        self._rooms = rooms
        self._bookmarks = bookmarks.Bookmarks(connection, rooms.roster.owner if rooms.roster else "")
        self.nick = nick

    @classmethod
    @contextmanager
    def open(cls, path: str, rooms: LocalRooms, nick: str) -> Iterator["Inbox"]:
        connection = None
        try:
            connection = sqlite3.connect(path, isolation_level=None, timeout=30)
            inbox = cls(connection, rooms, nick)
            if not connection.execute("PRAGMA user_version").fetchone()[0]:
                with inbox.transaction():
                    for statement in (*_SCHEMA, "PRAGMA user_version = 1"):
                        connection.execute(statement)
            yield inbox
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
                raise Refusal("disk_full", f"Could not write {path}: the disk is full.") from None
            raise Refusal(
                "io_error",
                f"Could not use {path}: {error}. If it is damaged, delete it; it is rebuilt from the rooms.",
            ) from None
        finally:
            if connection:
                connection.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def catch_up(
        self,
        only: Iterable[str] | None = None,
        show: Callable[[str, Page, list[Message]], None] | None = None,
    ) -> dict[str, Refusal]:
        """Read new lines, and return the rooms that could not be read.

        `show` is handed each page before the place is saved, so a reader that dies gets it again.
        """
        unreadable = {}
        for room in [folder.name for folder in rooms_of(self._rooms.root, self.nick)] if only is None else only:
            try:
                while self._read_page(room, show):
                    pass
            except Refusal as refusal:
                unreadable[room] = refusal
        return unreadable

    def _read_page(self, room: str, show: Callable[[str, Page, list[Message]], None] | None) -> bool:
        cursor = self.cursor(room)
        page = self._rooms.read(room, cursor)
        if page.cursor != cursor:
            with self.transaction():
                if self.cursor(room) != cursor:
                    return True
                fresh = self._bookmarks.take(room, page, iso(clock.now()))
                for message in fresh:
                    self._absorb(message)
                if show:
                    show(room, page, fresh)
        self._rooms.leave_receipt(room, self.nick, page.cursor)
        return page.more

    def cursor(self, room: str) -> str | None:
        return self._bookmarks.get(room).cursor

    def _absorb(self, message: Message) -> None:
        said = message.said
        if message.trust == "unverified":
            return
        known = self._db.execute("SELECT ending FROM threads WHERE tag = ?", (said.tag,)).fetchone()
        if same(message.nick, OVERSEER) and said.verb in OVERSEER_VERBS and self.nick.lower() in said.mentions:
            self._from_overseer(message, known is not None, known and known[0])
        elif same(message.nick, self.nick) and known:
            self._keep(message, waiting=False)
            if said.verb in LAST_WORDS:
                self._end(said.tag, said.verb)
            elif said.verb in ("blocked", "stalled", "idle") and not self.note("turn"):
                # Only a rebuilt inbox meets these with no turn on record. The work was started once already.
                self._db.execute("UPDATE lines SET waiting = 0 WHERE tag = ?", (said.tag,))

    def _from_overseer(self, message: Message, known: bool, ending: str | None) -> None:
        tag, verb = message.said.tag, message.said.verb
        if verb == "request" and known:
            # Restated in a re-made room. It is not new work, but a last word lost with the old room is owed.
            self._db.execute("UPDATE threads SET room = ? WHERE tag = ?", (message.room, tag))
            if ending in LAST_WORDS:
                self.set_note("owed", [*(self.note("owed") or []), [tag, message.citation]])
        elif verb == "request":
            self._db.execute("INSERT INTO threads VALUES (?, ?, NULL)", (tag, message.room))
            self._keep(message, waiting=True)
        elif known:
            self._keep(message, waiting=verb in WORK and not ending)
            if verb in ("cancel", "handover"):
                self._end(tag, verb)

    def _keep(self, message: Message, *, waiting: bool) -> None:
        said = message.said
        self._db.execute(
            "INSERT INTO lines VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                message.room,
                message.line,
                message.nick.lower(),
                said.tag,
                said.verb,
                said.body,
                message.whole,
                waiting,
            ),
        )

    def _end(self, tag: str, ending: str) -> None:
        self._db.execute("UPDATE threads SET ending = ? WHERE tag = ? AND ending IS NULL", (ending, tag))
        self._db.execute("UPDATE lines SET waiting = 0 WHERE tag = ?", (tag,))

    def thread(self, tag: str) -> Thread | None:
        row = self._db.execute("SELECT room, ending FROM threads WHERE tag = ?", (tag,)).fetchone()
        lines = self._db.execute("SELECT * FROM lines WHERE tag = ? ORDER BY seq", (tag,))
        return Thread(tag, row[0], row[1], [Line(*line) for line in lines]) if row else None

    def waiting(self) -> list[Line]:
        return [Line(*row) for row in self._db.execute("SELECT * FROM lines WHERE waiting ORDER BY seq")]

    def last_seq(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(seq), 0) FROM lines").fetchone()[0])

    def mark_taken(self, lines: Iterable[Line]) -> None:
        self._db.executemany("UPDATE lines SET waiting = 0 WHERE seq = ?", [(line.seq,) for line in lines])

    def note(self, key: str) -> Any:
        """What `set_note` stored, or None."""
        row = self._db.execute("SELECT value FROM notes WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else None

    def set_note(self, key: str, value: object) -> None:
        self._db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (key, json.dumps(value)))
