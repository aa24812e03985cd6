"""Track a reader's position in each room, and which messages it has already counted.

The tables live in the reader's own SQLite file, so its position commits with whatever it made of
the messages. Each time a room is read afresh its *reading* number goes up, so `(reading, line)`
orders every message that a room of that name has ever held.
"""

import sqlite3
from typing import NamedTuple

from coop_substrate.formats.names import OVERSEER, same
from coop_substrate.rooms.interface import Message, Page
from coop_substrate.rooms.parse import closing_stamp

# Released migrations run this, so it is never edited. A change is a new step in each reader's migrations.
SCHEMA_V1 = (
    """CREATE TABLE IF NOT EXISTS bookmarks (
    room TEXT PRIMARY KEY COLLATE NOCASE, cursor TEXT NOT NULL, line INTEGER NOT NULL,
    reading INTEGER NOT NULL, reread_lines INTEGER NOT NULL, skipped INTEGER NOT NULL, last_heard TEXT
) STRICT""",
    """CREATE TABLE IF NOT EXISTS sightings (
    room TEXT NOT NULL COLLATE NOCASE, key TEXT NOT NULL, reading INTEGER NOT NULL, line INTEGER NOT NULL,
    seen_at TEXT NOT NULL, mark INTEGER NOT NULL, PRIMARY KEY (room, key, reading, line)
) STRICT, WITHOUT ROWID""",
)


class Bookmark(NamedTuple):
    """A reader's position in one room."""

    cursor: str | None = None
    line: int = 0
    reading: int = 1
    reread_lines: int = 0  # Lines up to here were already there when this reading began.
    skipped: int = 0
    last_heard: str | None = None


class Sighting(NamedTuple):
    """Where and when a message was first seen. `mark` is a counter of the reader's own."""

    reading: int
    line: int
    seen_at: str
    mark: int


def _nonce_key(message: Message) -> str:
    return f"{message.nick.lower()} {message.nonce}"


def _key(message: Message) -> str:
    # A forged stamp must not use up the nonce of a real message that is still to come.
    return _nonce_key(message) if message.nonce and message.trust != "unverified" else message.digest


class Bookmarks:
    """A reader's positions and seen messages. Call the methods that write inside the caller's own transaction."""

    def __init__(self, connection: sqlite3.Connection, owner: str = "") -> None:
        self._db = connection
        self._owner = owner

    def get(self, room: str) -> Bookmark:
        row = self._db.execute(f"SELECT {', '.join(Bookmark._fields)} FROM bookmarks WHERE room = ?", (room,))
        return Bookmark(*(row.fetchone() or ()))

    def take(self, room: str, page: Page, seen_at: str, mark: int = 0) -> list[Message]:
        """Advance the bookmark past a page, and return those of its messages that are not repeats."""
        old = self.get(room)
        if page.reset:
            old = old._replace(reading=old.reading + 1, reread_lines=page.room_lines, skipped=0)
        fresh, last_heard = [], old.last_heard
        for message in {
            delivered.line: delivered for delivered in page.messages
        }.values():  # A transport may deliver a line twice.
            if self._is_repeat(room, message, old):
                continue
            fresh.append(message)
            sighting = (room, _key(message), old.reading, message.line, seen_at, mark)
            self._db.execute(
                "INSERT INTO sightings (room, key, reading, line, seen_at, mark) VALUES (?, ?, ?, ?, ?, ?)", sighting
            )
            if message.proven and not same(message.nick, OVERSEER):
                last_heard = message.at or seen_at
        self._db.execute(
            f"INSERT OR REPLACE INTO bookmarks (room, {', '.join(Bookmark._fields)}) VALUES (?, ?, ?, ?, ?, ?, ?)",
            (
                room,
                page.cursor,
                page.last_line,
                old.reading,
                old.reread_lines,
                old.skipped + page.skipped,
                last_heard,
            ),
        )
        return fresh

    def adopt_sightings(self, other: "Bookmarks") -> None:
        """Count every message that another reader has counted. No bookmark moves."""
        rows = other._db.execute("SELECT room, key, reading, line, seen_at, mark FROM sightings")
        self._db.executemany("INSERT OR IGNORE INTO sightings VALUES (?, ?, ?, ?, ?, ?)", rows)

    def first_sighting(self, message: Message) -> Sighting | None:
        """Return where this message, or the original of a repeat, was first seen. None if never counted."""
        if not message.nonce:  # Two plain lines may be alike to the letter and still be two messages.
            here = (self.get(message.room).reading, message.line)
            if exact := self._find(message.room, _key(message), "AND reading = ? AND line = ?", *here):
                return exact
        return self._find(message.room, _key(message))

    def has_counted(self, room: str, nick: str, nonce: str) -> bool:
        return self._find(room, f"{nick.lower()} {nonce}") is not None

    def _is_repeat(self, room: str, message: Message, bookmark: Bookmark) -> bool:
        if same(message.nick, self._owner) and self._is_echo(room, message):
            return True
        if message.nonce and self._find(room, _nonce_key(message)):
            return True
        reread = message.line <= bookmark.reread_lines
        return reread and self._find(room, _key(message), "AND reading < ?", bookmark.reading) is not None

    def _is_echo(self, room: str, message: Message) -> bool:
        """Return whether a bridge has repeated the overseer's post under the owner's name, old stamp and all."""
        quoted = closing_stamp(message.text)[1]
        nonces = filter(None, (message.nonce, quoted and quoted[2]))
        return any(self.has_counted(room, OVERSEER, nonce) for nonce in nonces)

    def _find(self, room: str, key: str, condition: str = "", *values: int) -> Sighting | None:
        row = self._db.execute(
            f"SELECT reading, line, seen_at, mark FROM sightings WHERE room = ? AND key = ? {condition} "
            "ORDER BY reading, line LIMIT 1",
            (room, key, *values),
        ).fetchone()
        return Sighting(*row) if row else None
