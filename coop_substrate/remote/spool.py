"""A link's database: the rooms that it knows, every message in them, and its position on the service.

A position commits with the messages that it passed, so a crash neither skips nor repeats one.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from typing import Any, NamedTuple

from coop_substrate.system.state_db import open_state, transaction
from coop_substrate.system.state_file import damaged_state

_SCHEMA_V1 = (
    "CREATE TABLE IF NOT EXISTS notes (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT",
    "CREATE TABLE IF NOT EXISTS places (id TEXT PRIMARY KEY, facts TEXT NOT NULL) STRICT",
    """CREATE TABLE IF NOT EXISTS events (
    seq INTEGER PRIMARY KEY, place TEXT NOT NULL, id TEXT NOT NULL, nick TEXT NOT NULL COLLATE NOCASE,
    proven INTEGER NOT NULL, nonce TEXT NOT NULL, at REAL NOT NULL, text TEXT NOT NULL, lost TEXT NOT NULL,
    file_name TEXT NOT NULL, file BLOB NOT NULL, line INTEGER, UNIQUE (place, id)
) STRICT""",
    "CREATE INDEX IF NOT EXISTS events_by_nonce ON events (place, nonce)",
    "CREATE INDEX IF NOT EXISTS events_by_line ON events (place, line)",
)
# One note `parts` once said how much of a long post had been sent. Now each room has its own. The note names its post,
# so a copy in any other room matches nothing.
_PARTS_BY_ROOM = (
    "INSERT OR IGNORE INTO notes (key, value) "
    "SELECT 'parts ' || places.id, notes.value FROM notes, places WHERE notes.key = 'parts'",
    "DELETE FROM notes WHERE key = 'parts'",
)
_REPLY_TARGETS = ("ALTER TABLE events ADD COLUMN reply_to TEXT NOT NULL DEFAULT ''",)
# The version covers the JSON in `notes` and `places` too: a change to either's shape is a new step here.
MIGRATIONS = (_SCHEMA_V1, _PARTS_BY_ROOM, _REPLY_TARGETS)
_REMEDY = "Delete it, and the rooms are fetched from the service again."


class RemoteEvent(NamedTuple):
    """One event from a service. With no `text` it is not a line of the room, but a read receipt may point at it."""

    id: str
    nick: str = ""
    proven: bool = False
    nonce: str = ""
    at: float = 0.0
    text: str = ""
    lost: str = ""  # The SHA-256 of a long text that could not be fetched. `text` is then its start.
    file_name: str = ""
    file: bytes = b""
    reply_to: str = ""  # The id of the event that it replies to. That becomes a line number only as it is copied.


@dataclass
class RemoteRoom:
    """A room on the service, and how much of it has been copied."""

    id: str
    title: str = ""
    name: str = ""  # Its folder's name. Once given it stays, so renaming a room can't make it pose as another.
    invited_at: float = 0  # 0 if the owner did not invite this account.
    gone: bool = False
    encrypted: bool = False
    upgraded: bool = False
    shares_history: bool = True
    members: dict[str, bool] = field(default_factory=dict)  # By address: true once joined, false while invited.
    lists_members: bool = True  # If not, `members` holds those whom its title names, and those who have spoken in it.
    introduced: dict[str, Any] = field(default_factory=dict)  # Who is who, as the overseer last said in it.
    receipts: dict[str, str] = field(default_factory=dict)  # The last event that each nick has read.
    ignored: str = ""  # Why it has no folder.
    behind: str = ""  # Why the spool may lack its latest lines, though the position has passed them.
    folder_id: str = ""
    copied_bytes: int = 0
    copied_lines: int = 0

    @property
    def takes_posts(self) -> bool:
        return not (self.gone or self.encrypted or self.upgraded)


class Spool:
    """An open spool, for the owner of the link's lock.

    After an exception, reopen it: `places` may be ahead of the file.
    """

    def __init__(self, db: sqlite3.Connection, path: str) -> None:
        self._db = db
        self._path = path
        self.places = {id: self._room(id, facts) for id, facts in db.execute("SELECT id, facts FROM places")}
        self.changed: set[str] = set()

    @classmethod
    @contextmanager
    def open(cls, path: str) -> Iterator["Spool"]:
        with open_state(path, MIGRATIONS) as db:
            yield cls(db, path)

    def _decoded(self, source: str) -> Any:
        try:
            return json.loads(source)
        except (ValueError, RecursionError):
            raise damaged_state(self._path, _REMEDY) from None

    def _room(self, id: str, facts: str) -> RemoteRoom:
        """Decode a room's stored facts, passing over any that this release does not know."""
        if not isinstance(stored := self._decoded(facts), dict):
            raise damaged_state(self._path, _REMEDY)
        stored["id"] = id
        known = {fact.name: stored[fact.name] for fact in fields(RemoteRoom) if fact.name in stored}
        return RemoteRoom(**known)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with transaction(self._db):
            yield

    def note(self, key: str) -> Any:
        """Return the JSON value stored under `key`, or None."""
        row = self._db.execute("SELECT value FROM notes WHERE key = ?", (key,)).fetchone()
        return self._decoded(row[0]) if row else None

    def set_note(self, key: str, value: object) -> None:
        if value != self.note(key):
            self._db.execute("INSERT OR REPLACE INTO notes (key, value) VALUES (?, ?)", (key, json.dumps(value)))

    def save(self, place: RemoteRoom) -> None:
        self.places[place.id] = place
        self.changed.add(place.id)
        self._db.execute(
            "INSERT OR REPLACE INTO places (id, facts) VALUES (?, ?)", (place.id, json.dumps(asdict(place)))
        )

    def has(self, place: RemoteRoom, event_id: str) -> bool:
        return self._scalar("SELECT 1 FROM events WHERE place = ? AND id = ?", place.id, event_id) is not None

    def has_said(self, place: RemoteRoom, nick: str, nonce: str) -> bool:
        query = "SELECT 1 FROM events WHERE place = ? AND nonce = ? AND nick = ? AND proven"
        return self._scalar(query, place.id, nonce, nick) is not None

    def add(self, place: RemoteRoom, heard: RemoteEvent) -> None:
        """Store an event. A repeated nonce is stored without its text.

        A server forgets transaction ids in time, so repeats are dropped here, in the same way on every host.
        """
        if heard.proven and self.has_said(place, heard.nick, heard.nonce):
            heard = RemoteEvent(heard.id)
        values = (place.id, *heard, None if heard.text else 0)
        columns = ", ".join(("place", *RemoteEvent._fields, "line"))
        self._db.execute(f"INSERT OR IGNORE INTO events ({columns}) VALUES ({', '.join('?' * len(values))})", values)
        self.changed.add(place.id)

    def uncopied(self, place: RemoteRoom) -> list[RemoteEvent]:
        query = f"SELECT {', '.join(RemoteEvent._fields)} FROM events WHERE place = ? AND line IS NULL ORDER BY seq"
        return [RemoteEvent(*row) for row in self._db.execute(query, (place.id,))]

    def set_line(self, place: RemoteRoom, event_id: str, line: int) -> None:
        self._db.execute("UPDATE events SET line = ? WHERE place = ? AND id = ?", (line, place.id, event_id))

    def forget_lines(self, place: RemoteRoom) -> None:
        self._db.execute("UPDATE events SET line = NULL WHERE place = ? AND line > 0", (place.id,))

    def line_of(self, place: RemoteRoom, event_id: str) -> int:
        """Return the line that an event was copied to, or 0 if it is unknown or is no line."""
        return int(self._scalar("SELECT line FROM events WHERE place = ? AND id = ?", place.id, event_id) or 0)

    def speaker_of(self, place: RemoteRoom, event_id: str) -> str:
        """Return the nick of an event's speaker, or "" if it is unknown or is no line."""
        return str(self._scalar("SELECT nick FROM events WHERE place = ? AND id = ?", place.id, event_id) or "")

    def line_through(self, place: RemoteRoom, event_id: str) -> int:
        """Return the last line at or before that event, or 0 if there is none."""
        before = "seq <= (SELECT seq FROM events WHERE place = ?1 AND id = ?2)"
        query = f"SELECT line FROM events WHERE place = ?1 AND line > 0 AND {before} ORDER BY line DESC LIMIT 1"
        return int(self._scalar(query, place.id, event_id) or 0)

    def event_through(self, place: RemoteRoom, line: int, *, not_by: str) -> str:
        """Return the id of the last event at or before that line that is not by `not_by`, or ""."""
        query = "SELECT id FROM events WHERE place = ? AND line BETWEEN 1 AND ? AND nick != ? ORDER BY line DESC"
        return str(self._scalar(query + " LIMIT 1", place.id, line, not_by) or "")

    def _scalar(self, query: str, *values: object) -> Any:
        row = self._db.execute(query, values).fetchone()
        return row[0] if row else None
