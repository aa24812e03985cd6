"""An inbox's SQLite tables and the queries on them. Nothing here reads a room."""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

from coop_substrate.formats.names import same
from coop_substrate.formats.text import excerpt
from coop_substrate.formats.times import iso
from coop_substrate.inbox.lines import FYI, OFFERED, RIDES_ALONG, RUNNER, TAKEN, WAKES, InboxLine, Offer, Thread
from coop_substrate.protocol.grammar import mentioned_in
from coop_substrate.rooms import bookmarks
from coop_substrate.rooms.interface import Message
from coop_substrate.system import clock
from coop_substrate.system.state_db import transaction

MOST_FYI = 30

_VERSION_2 = (
    *bookmarks.SCHEMA_V1,
    """CREATE TABLE IF NOT EXISTS lines (
    seq INTEGER PRIMARY KEY, room TEXT NOT NULL, line INTEGER NOT NULL, at TEXT NOT NULL, nick TEXT NOT NULL,
    tag TEXT NOT NULL, verb TEXT NOT NULL, body TEXT NOT NULL, mentions TEXT NOT NULL, whole INTEGER NOT NULL,
    waiting INTEGER NOT NULL
) STRICT""",
    "CREATE INDEX IF NOT EXISTS lines_by_tag ON lines (tag)",
    "CREATE INDEX IF NOT EXISTS lines_waiting ON lines (seq) WHERE waiting",
    "CREATE TABLE IF NOT EXISTS threads (tag TEXT PRIMARY KEY, room TEXT NOT NULL, ending TEXT) STRICT",
    "CREATE INDEX IF NOT EXISTS threads_open ON threads (ending) WHERE ending IS NULL",
    "CREATE TABLE IF NOT EXISTS notes (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT",
    """CREATE TABLE IF NOT EXISTS offers (
    seq INTEGER PRIMARY KEY, room TEXT NOT NULL, line INTEGER NOT NULL, key TEXT NOT NULL, tag TEXT NOT NULL,
    author TEXT NOT NULL, taker TEXT NOT NULL, declined TEXT NOT NULL, deferred_at REAL
) STRICT""",
    "CREATE INDEX IF NOT EXISTS offers_by_tag ON offers (tag)",
)
MIGRATIONS = ((), _VERSION_2)  # Version 1 had only some of these tables.

# Rows are emptied, never deleted: SQLite would give a deleted seq out again, and turns go by seq.
_FORGET = "UPDATE lines SET waiting = 0, tag = '', body = '' WHERE"


class InboxStore:
    """The lines, threads, offers and notes of one inbox."""

    def __init__(self, connection: sqlite3.Connection, nick: str) -> None:
        self._db = connection
        self.nick = nick

    def transaction(self) -> AbstractContextManager[None]:
        return transaction(self._db)

    def keep(self, message: Message, tag: str, waiting: int) -> int:
        """Store a message as a line, and return the line's seq."""
        said = message.said
        verb, body = (said.verb, said.body) if tag else ("", message.text)
        sender, mentions = message.nick.lower(), " ".join(mentioned_in(message.text))
        at = message.at or iso(clock.now())
        return self._add(message.room, message.line, at, sender, tag, verb, body, mentions, message.whole, waiting)

    def remind(self, room: str, tag: str, verb: str, text: str) -> None:
        """Add a line from RUNNER that wakes the agent. It is not posted in any room."""
        self._add(room, 0, iso(clock.now()), RUNNER, tag, verb, text, "", True, WAKES)

    def _add(self, *values: object) -> int:
        return self._db.execute("INSERT INTO lines VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values).lastrowid or 0

    def make_fyi(self, seq: int) -> None:
        """Turn an offered line into an FYI for the next turn. Only the newest MOST_FYI of those are kept."""
        for line in self._lines("seq = ? AND waiting = ?", seq, OFFERED):
            values = (RIDES_ALONG, FYI, excerpt(line.body), seq)
            self._db.execute("UPDATE lines SET waiting = ?, verb = ?, body = ? WHERE seq = ?", values)
            surplus = f"SELECT seq FROM lines WHERE waiting AND verb = ? ORDER BY seq DESC LIMIT -1 OFFSET {MOST_FYI}"
            self._db.execute(f"{_FORGET} seq IN ({surplus})", (FYI,))

    def begin(self, tag: str, room: str) -> None:
        """Start a thread. If the work had been handed to another agent, its earlier lines are cleared."""
        self._db.execute(f"{_FORGET} tag = ? AND waiting != ?", (tag, OFFERED))
        self._db.execute("INSERT OR REPLACE INTO threads VALUES (?, ?, NULL)", (tag, room))

    def reopen(self, tag: str) -> None:
        self._db.execute("UPDATE threads SET ending = NULL WHERE tag = ?", (tag,))

    def move(self, tag: str, room: str) -> None:
        self._db.execute("UPDATE threads SET room = ? WHERE tag = ?", (room, tag))

    def end(self, tag: str, ending: str) -> None:
        self._db.execute("UPDATE lines SET waiting = 0 WHERE tag = ?", (tag,))
        self._db.execute("UPDATE threads SET ending = ? WHERE tag = ? AND ending IS NULL", (ending, tag))

    def ending(self, tag: str) -> str | None:
        """Return how a thread ended: empty if it is open, and None if the tag is not this agent's."""
        row = self._db.execute("SELECT coalesce(ending, '') FROM threads WHERE tag = ?", (tag,)).fetchone()
        return str(row[0]) if row else None

    def open_tags(self) -> list[str]:
        return [tag for (tag,) in self._db.execute("SELECT tag FROM threads WHERE ending IS NULL ORDER BY rowid")]

    def thread(self, tag: str) -> Thread | None:
        row = self._db.execute("SELECT room, ending FROM threads WHERE tag = ?", (tag,)).fetchone()
        return Thread(tag, row[0], row[1], self._lines("tag = ?", tag)) if row else None

    def threads(self, tags: Iterable[str]) -> list[Thread]:
        return list(filter(None, map(self.thread, dict.fromkeys(tags))))

    def open_threads(self) -> list[Thread]:
        return self.threads(self.open_tags())

    def waiting(self) -> list[InboxLine]:
        """Return the lines that have yet to be handed to the agent, without those on offer."""
        return self._lines("waiting AND waiting != ?", OFFERED)

    def stop_waiting(self, condition: str, *values: object) -> None:
        """Mark the waiting lines that match `condition` as taken. `condition` must be trusted SQL."""
        self._db.execute(
            f"UPDATE lines SET waiting = {TAKEN} WHERE waiting AND waiting != {OFFERED} AND {condition}", values
        )

    def offers(self, tag: str | None = None) -> list[Offer]:
        """Return all offers, or those with this tag, oldest first."""
        rows = self._db.execute("SELECT * FROM offers WHERE ?1 IS NULL OR tag = ?1 ORDER BY seq", (tag,))
        return [Offer(*row) for row in rows]

    def put_offer(self, offer: Offer) -> None:
        self._db.execute("INSERT OR REPLACE INTO offers VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", offer)

    def accept(self, offer: Offer, waiting: int) -> None:
        """Move an offer's line, and a request's amendments too, to the state `waiting`. Idempotent."""
        self._db.execute(
            "UPDATE lines SET waiting = ?1 WHERE waiting AND waiting = ?2 AND (seq = ?3 OR (tag = ?4 AND ?4 != ''))",
            (waiting, OFFERED, offer.seq, offer.tag),
        )

    def drop_offer(self, offer: Offer) -> None:
        if offer.tag:
            self._db.execute(f"{_FORGET} tag = ? AND waiting = ?", (offer.tag, OFFERED))
        self.make_fyi(offer.seq)
        self._db.execute("DELETE FROM offers WHERE seq = ?", (offer.seq,))

    def heard_since(self, seq: int, room: str) -> list[InboxLine]:
        """Return the lines that others posted in this room after `seq`."""
        return self._lines("seq > ? AND room = ? AND nick NOT IN (?, ?)", seq, room, self.nick.lower(), RUNNER)

    def lines(self, seqs: Iterable[int]) -> list[InboxLine]:
        return [line for seq in seqs for line in self._lines("seq = ?", seq)]

    def said_since(self, seq: int) -> list[InboxLine]:
        """Return the agent's own lines after `seq`."""
        return [line for line in self._lines("seq > ?", seq) if same(line.nick, self.nick)]

    def _lines(self, condition: str, *values: object) -> list[InboxLine]:
        return [
            InboxLine(*row) for row in self._db.execute(f"SELECT * FROM lines WHERE {condition} ORDER BY seq", values)
        ]

    def last_seq(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(seq), 0) FROM lines").fetchone()[0])

    def mark(self, lines: Iterable[InboxLine], waiting: int) -> None:
        self._db.executemany("UPDATE lines SET waiting = ? WHERE seq = ?", [(waiting, line.seq) for line in lines])

    def note(self, key: str) -> Any:
        """Return the value that `set_note` stored under `key`, or None."""
        row = self._db.execute("SELECT value FROM notes WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else None

    def set_note(self, key: str, value: object) -> None:
        self._db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (key, json.dumps(value)))
