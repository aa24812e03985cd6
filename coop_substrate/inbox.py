"""What one agent has been asked and has answered, worked out from the lines in its rooms.

A runner, a terminal's hooks and `coop read` each keep their own inbox, so none takes a message from
another. An inbox is only a place-keeper: a lost one is rebuilt from the rooms.
"""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from coop_substrate import clock
from coop_substrate.errors import Refusal
from coop_substrate.names import OVERSEER, same
from coop_substrate.rooms import bookmarks
from coop_substrate.rooms.commands import read_tick
from coop_substrate.rooms.folder import rooms_of
from coop_substrate.rooms.grammar import LAST_WORDS, OVERSEER_VERBS, WORK, mentioned_in, pause_end
from coop_substrate.rooms.local import LocalRooms
from coop_substrate.rooms.protocol import Message, Page
from coop_substrate.state import open_state, transaction
from coop_substrate.times import iso, read_iso

# What a line is waiting for.
TAKEN, WAKES, RIDES_ALONG = 0, 1, 2
# The sender of lines that an inbox adds for itself: a reminder, the end of a pause, a standing tick.
RUNNER = "(runner)"

_SCHEMA = (
    *bookmarks.SCHEMA,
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
)

Show = Callable[[str, Page, list[Message]], None]


class Line(NamedTuple):
    seq: int
    room: str
    line: int
    at: str
    nick: str  # In lower case.
    tag: str  # Empty unless the line belongs to one of this agent's threads.
    verb: str
    body: str
    mentions: str  # Nicks in lower case, with spaces between.
    whole: bool
    waiting: int

    @property
    def place(self) -> str:
        return f"{self.room}:{self.line}"


@dataclass(frozen=True)
class Thread:
    tag: str
    room: str
    ending: str | None  # A last word, "cancel", "handover", or "closed" on somebody's judgement.
    lines: list[Line]

    def own_lines(self) -> list[Line]:
        return [line for line in self.lines if line.nick not in (OVERSEER, RUNNER)]

    def latest_verb(self) -> str:
        """Of the agent and its runner. Empty if neither has used one."""
        return next((line.verb for line in reversed(self.own_lines()) if line.verb), "")

    def has_new_work(self) -> bool:
        return any(line.waiting and line.verb in WORK for line in self.lines)

    def is_active(self) -> bool:
        """Whether the agent has it in hand, rather than waiting for the owner or for a time."""
        verbs = [line.verb for line in self.lines if line.verb not in ("", "chase")]
        return not self.ending and verbs[-1] not in ("blocked", "paused", "stalled", "idle")

    def paused_until(self) -> datetime | None:
        """The end of the pause that is the agent's latest word, if that is one. It may have passed."""
        pauses = [line for line in self.own_lines() if line.verb == "paused"]
        return read_iso(pause_end(pauses[-1].body)) if self.latest_verb() == "paused" else None


class Inbox:
    def __init__(self, connection: sqlite3.Connection, rooms: LocalRooms, nick: str) -> None:
        self._db = connection
        self.rooms = rooms
        self.nick = nick
        self.owner = rooms.roster.owner.lower() if rooms.roster else ""
        self._is_new = not connection.execute("SELECT 1 FROM bookmarks").fetchone()
        self.room_names: list[str] = []
        self.unreadable: dict[str, Refusal] = {}
        self._bookmarks = bookmarks.Bookmarks(connection, self.owner)

    @classmethod
    @contextmanager
    def open(cls, path: str, rooms: LocalRooms, nick: str) -> Iterator["Inbox"]:
        with open_state(path, _SCHEMA) as connection:
            yield cls(connection, rooms, nick)

    def transaction(self) -> AbstractContextManager[None]:
        return transaction(self._db)

    def catch_up(self, only: Iterable[str] | None = None, show: Show | None = None) -> None:
        """Read new lines. Rooms that can't be read are left in `unreadable`.

        `show` is handed each page before the place is saved, so a reader that dies gets it again.
        """
        if only is None:
            only = self.room_names = [folder.name for folder in rooms_of(self.rooms.root, self.nick)]
        for room in only:
            self.unreadable.pop(room, None)
            try:
                while self._read_page(room, show):
                    pass
            except Refusal as refusal:
                self.unreadable[room] = refusal
        self._is_new = False
        still_open = {tag for (tag,) in self._db.execute("SELECT tag FROM threads WHERE ending IS NULL")}
        for tag in still_open and still_open & self.rooms.closed_unsaid(self.nick):
            self._end(tag, "closed")

    def _read_page(self, room: str, show: Show | None) -> bool:
        cursor = self.cursor(room)
        page = self.rooms.read(room, cursor)
        if page.cursor != cursor:
            with self.transaction():
                if self.cursor(room) != cursor:
                    return True
                fresh = self._bookmarks.take(room, page, iso(clock.now()))
                for message in fresh:
                    self._absorb(message)
                if show:
                    show(room, page, fresh)
        self.rooms.leave_receipt(room, self.nick, page.cursor)
        return page.more

    def cursor(self, room: str) -> str | None:
        return self._bookmarks.get(room).cursor

    def _absorb(self, message: Message) -> None:
        said, sender, me = message.said, message.nick.lower(), self.nick.lower()
        if message.trust == "unverified":
            return
        known = self._db.execute("SELECT ending FROM threads WHERE tag = ?", (said.tag,)).fetchone()
        if said.command:
            if said.command == "tick" and (sender == me or (sender == self.owner and me in said.mentions)):
                self._set_tick(message)
        elif sender == OVERSEER:
            if said.tag.startswith("q-") and me in said.mentions:  # The end of a question that had no assignment.
                self._keep(message, "", WAKES if said.verb == "answer" else RIDES_ALONG)
            elif said.verb in OVERSEER_VERBS and me in said.mentions:
                self._from_overseer(message, known is not None, known and known[0])
        elif sender == me:
            self._from_self(message, known is not None)
        elif me in (mentions := mentioned_in(message.text)):
            self._keep(message, "", RIDES_ALONG if said.verb and sender != self.owner else WAKES)
        elif sender == self.owner and not mentions and self._is_alone_in(message.room):
            self._keep(message, "", WAKES)

    def _is_alone_in(self, room: str) -> bool:
        return all(
            nick.lower() in (self.owner, OVERSEER, self.nick.lower()) for nick in self.rooms.describe(room).members
        )

    def _set_tick(self, message: Message) -> None:
        with suppress(Refusal):  # The overseer puts a malformed command on record as refused.
            every = read_tick(message.said.body)
            self.set_note("tick", every and {"seconds": every.total_seconds(), "last": iso(clock.now())})

    def _from_overseer(self, message: Message, known: bool, ending: str | None) -> None:
        tag, verb = message.said.tag, message.said.verb
        if verb == "request" and known:
            # Restated in a re-made room. It is not new work, but a word lost with the old room is owed.
            self._db.execute("UPDATE threads SET room = ? WHERE tag = ?", (message.room, tag))
            if ending in (None, *LAST_WORDS):
                self.set_note("owed", [*(self.note("owed") or []), [tag, message.citation]])
        elif verb == "request":
            self._db.execute("INSERT INTO threads VALUES (?, ?, NULL)", (tag, message.room))
            self._keep(message, tag, WAKES)
        elif known and verb in ("cancel", "handover"):
            begun = self._db.execute("SELECT 1 FROM lines WHERE tag = ? AND NOT waiting", (tag,)).fetchone()
            self._end(tag, verb)
            self._keep(message, tag, RIDES_ALONG if begun and not ending else TAKEN)
        elif known:
            self._keep(message, tag, TAKEN if ending else WAKES)

    def _from_self(self, message: Message, in_thread: bool) -> None:
        said = message.said
        self._keep(message, said.tag if in_thread else "", TAKEN)
        if self._is_new and said.verb not in ("queued", "held", "resumed"):
            # This is history. What the agent answered before this inbox was made is not new to it.
            answered = said.tag if said.verb in ("blocked", "stalled", "idle") else ""
            self._db.execute(
                "UPDATE lines SET waiting = 0 WHERE waiting AND tag = ? AND room = ?", (answered, message.room)
            )
        if in_thread and said.verb in LAST_WORDS:
            unseen = [line.place for line in self.waiting() if (line.tag, line.verb) == (said.tag, "amend")]
            if unseen and not self._is_new:
                self.set_note("crossed", [*(self.note("crossed") or []), [said.tag, unseen[0]]])
            self._end(said.tag, said.verb)
        elif in_thread and said.verb in ("blocked", "paused", "stalled", "idle"):
            self._db.execute("UPDATE lines SET waiting = 0 WHERE tag = ? AND verb = 'chase'", (said.tag,))

    def _keep(self, message: Message, tag: str, waiting: int) -> None:
        said, now = message.said, iso(clock.now())
        verb, body = (said.verb, said.body) if tag else ("", message.text)
        sender, mentions = message.nick.lower(), " ".join(mentioned_in(message.text))
        self._add(
            message.room, message.line, message.at or now, sender, tag, verb, body, mentions, message.whole, waiting
        )

    def remind(self, room: str, tag: str, verb: str, text: str) -> None:
        """Add a line from RUNNER that wakes the agent. It is in no room."""
        self._add(room, 0, iso(clock.now()), RUNNER, tag, verb, text, "", True, WAKES)

    def _add(self, *values: object) -> None:
        self._db.execute("INSERT INTO lines VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)

    def _end(self, tag: str, ending: str) -> None:
        self._db.execute("UPDATE lines SET waiting = 0 WHERE tag = ?", (tag,))
        self._db.execute("UPDATE threads SET ending = ? WHERE tag = ? AND ending IS NULL", (ending, tag))

    def thread(self, tag: str) -> Thread | None:
        row = self._db.execute("SELECT room, ending FROM threads WHERE tag = ?", (tag,)).fetchone()
        return Thread(tag, row[0], row[1], self._lines("tag = ?", tag)) if row else None

    def threads(self, tags: Iterable[str]) -> list[Thread]:
        return list(filter(None, map(self.thread, dict.fromkeys(tags))))

    def open_threads(self) -> list[Thread]:
        rows = self._db.execute("SELECT tag FROM threads WHERE ending IS NULL ORDER BY rowid").fetchall()
        return self.threads(tag for (tag,) in rows)

    def waiting(self) -> list[Line]:
        return self._lines("waiting")

    def lines(self, seqs: Iterable[int]) -> list[Line]:
        return [line for seq in seqs for line in self._lines("seq = ?", seq)]

    def said_since(self, seq: int) -> list[Line]:
        return [line for line in self._lines("seq > ?", seq) if same(line.nick, self.nick)]

    def _lines(self, condition: str, *values: object) -> list[Line]:
        return [Line(*row) for row in self._db.execute(f"SELECT * FROM lines WHERE {condition} ORDER BY seq", values)]

    def last_seq(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(seq), 0) FROM lines").fetchone()[0])

    def mark(self, lines: Iterable[Line], waiting: int) -> None:
        self._db.executemany("UPDATE lines SET waiting = ? WHERE seq = ?", [(waiting, line.seq) for line in lines])

    def note(self, key: str) -> Any:
        """What `set_note` stored, or None."""
        row = self._db.execute("SELECT value FROM notes WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else None

    def set_note(self, key: str, value: object) -> None:
        self._db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (key, json.dumps(value)))
