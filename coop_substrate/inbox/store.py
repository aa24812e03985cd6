"""An inbox's SQLite tables and the queries on them. Nothing here reads a room."""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import AbstractContextManager

from coop_substrate.formats.names import same
from coop_substrate.formats.text import excerpt
from coop_substrate.formats.times import iso
from coop_substrate.inbox.lines import (
    FYI,
    OFFERED,
    RIDES_ALONG,
    RUNNER,
    TAKEN,
    WAKES,
    InboxLine,
    Offer,
    Thread,
    ThreadHead,
    parse_terms,
)
from coop_substrate.inbox.notes import Note, T
from coop_substrate.protocol.grammar import CHILD, WORK, mentioned_in
from coop_substrate.protocol.lifecycle import State
from coop_substrate.protocol.priority import NORMAL, rank
from coop_substrate.protocol.records import TermsRecord
from coop_substrate.rooms.interface import Message
from coop_substrate.system import clock
from coop_substrate.system.state_db import transaction

MOST_FYI = 30
_LINE_COLUMNS, _OFFER_COLUMNS = ", ".join(InboxLine._fields), ", ".join(Offer._fields)
_ADD_LINE = f"""INSERT INTO lines ({_LINE_COLUMNS}, rank) VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10,
iif(?5 != '' AND ?6 IN {(*WORK, CHILD)}, coalesce((SELECT rank FROM threads WHERE tag = ?5), {rank(NORMAL)}), NULL))"""
_IS_WAITING = f"waiting IN ({WAKES}, {RIDES_ALONG})"
_AMONG = "(SELECT value FROM json_each(?))"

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

    def keep_as(self, message: Message, tag: str, verb: str) -> None:
        """Store a command line of the agent's in a thread, under the verb that it stands for."""
        at = message.at or iso(clock.now())
        self._add(message.room, message.line, at, message.nick.lower(), tag, verb, "", "", True, TAKEN)

    def remind(self, room: str, tag: str, verb: str, text: str) -> None:
        """Add a line from RUNNER that wakes the agent. It is not posted in any room."""
        self._add(room, 0, iso(clock.now()), RUNNER, tag, verb, text, "", True, WAKES)

    def _add(self, *values: object) -> int:
        return self._db.execute(_ADD_LINE, values).lastrowid or 0

    def make_fyi(self, seq: int) -> None:
        """Turn an offered line into an FYI for the next turn. Only the newest MOST_FYI of those are kept."""
        for line in self._lines("seq = ? AND waiting = ?", seq, OFFERED):
            values = (RIDES_ALONG, FYI, excerpt(line.body), seq)
            self._db.execute("UPDATE lines SET waiting = ?, verb = ?, body = ? WHERE seq = ?", values)
            surplus = f"SELECT seq FROM lines WHERE waiting AND verb = ? ORDER BY seq DESC LIMIT -1 OFFSET {MOST_FYI}"
            self._db.execute(f"{_FORGET} seq IN ({surplus})", (FYI,))

    def begin(self, tag: str, room: str, terms: TermsRecord, asked_at_line: int) -> None:
        """Start a thread. If the agent has had the work before, those lines are cleared."""
        self._db.execute(f"{_FORGET} tag = ? AND waiting != ?", (tag, OFFERED))
        self._db.execute(
            "INSERT OR REPLACE INTO threads (tag, room, latest_change) VALUES (?, ?, ?)",
            (tag, room, terms.latest_change),
        )
        self.restate(tag, room, terms, asked_at_line)

    def restate(self, tag: str, room: str, terms: TermsRecord, asked_at_line: int) -> None:
        self._db.execute("UPDATE threads SET room = ?, asked_at_line = ? WHERE tag = ?", (room, asked_at_line, tag))
        self.set_terms(tag, terms)

    def set_terms(self, tag: str, terms: TermsRecord) -> None:
        new_rank = rank(terms.priority)
        self._db.execute("UPDATE threads SET terms = ?, rank = ? WHERE tag = ?", (terms.line(), new_rank, tag))
        self._db.execute("UPDATE lines SET rank = ?1 WHERE tag = ?2 AND rank != ?1", (new_rank, tag))

    def holds(self) -> dict[str, str]:
        """Return why the overseer holds each open thread on which no turn is to start."""
        query = (
            "SELECT tag, terms FROM threads INDEXED BY threads_held WHERE ending IS NULL AND instr(terms, '\"hold\"')"
        )
        return {tag: why for tag, terms in self._db.execute(query) if (why := parse_terms(tag, terms).hold)}

    def priorities(self, tags: Iterable[str]) -> dict[str, str]:
        """Return the priority of each of these threads that is open, and has been given one."""
        query = f"SELECT tag, terms FROM threads WHERE tag IN {_AMONG} AND +ending IS NULL AND instr(terms, 'priority')"
        found = self._db.execute(query, (json.dumps(list(tags)),))
        return {tag: parse_terms(tag, terms).priority for tag, terms in found}

    def open_in_projects(self) -> list[ThreadHead]:
        heads = self.heads(self._open_tags_where("threads_in_projects", "instr(terms, '\"project\"')"))
        return [head for head in heads if head.terms.project]

    def woken_and_not_queued(self) -> list[str]:
        """Return the tags of the open threads that have a waking line, and are not `queued`."""
        is_woken = f"EXISTS (SELECT 1 FROM lines WHERE tag = threads.tag AND waiting = {WAKES})"
        return self._open_tags_where("threads_not_queued", f"state != 'queued' AND {is_woken}")

    def paused_tags(self) -> list[str]:
        """Return the tags of the open threads that their agent has paused. The pause may have ended."""
        return self._open_tags_where("threads_not_queued", "state != 'queued' AND state = 'paused'")

    def _open_tags_where(self, index: str, condition: str) -> list[str]:
        query = f"SELECT tag FROM threads INDEXED BY {index} WHERE ending IS NULL AND {condition}"
        return [tag for (tag,) in self._db.execute(query)]

    def heads(self, tags: Iterable[str]) -> list[ThreadHead]:
        return list(filter(None, map(self.head, dict.fromkeys(tags))))

    def set_state(self, tag: str, state: State) -> None:
        """Put a thread in one of the open states."""
        self._db.execute("UPDATE threads SET state = ?, ending = NULL WHERE tag = ?", (state, tag))

    def set_latest_change(self, tag: str, nonce: str) -> None:
        self._db.execute("UPDATE threads SET latest_change = ? WHERE tag = ?", (nonce, tag))

    def end(self, tag: str, ending: str) -> None:
        self._db.execute("UPDATE lines SET waiting = 0 WHERE tag = ?", (tag,))
        state = State.UNASKED if ending == "handover" else State.CLOSED
        self._db.execute("UPDATE threads SET state = ?, ending = ? WHERE tag = ?", (state, ending, tag))

    def forget_line_numbers(self, room: str) -> None:
        self._db.execute("UPDATE threads SET asked_at_line = 0 WHERE room = ?", (room,))

    def head(self, tag: str) -> ThreadHead | None:
        """Return how a thread stands, without reading its lines. None if the tag has never been this agent's."""
        query = "SELECT room, state, ending, terms, latest_change, asked_at_line FROM threads WHERE tag = ?"
        for room, state, ending, terms, latest_change, asked_at_line in self._db.execute(query, (tag,)):
            return ThreadHead(tag, room, State(state), ending, parse_terms(tag, terms), latest_change, asked_at_line)
        return None

    def thread(self, tag: str) -> Thread | None:
        head = self.head(tag)
        return Thread(**vars(head), lines=self._lines("tag = ?", tag)) if head else None

    def adopt_threads(self, other: "InboxStore") -> None:
        """Copy the ended threads that only another inbox has. Their lines come before all others, as history."""
        seq = min(0, self._db.execute("SELECT coalesce(min(seq), 0) FROM lines").fetchone()[0])
        for row in other._db.execute("SELECT * FROM threads WHERE ending NOTNULL"):
            if self._db.execute(f"INSERT OR IGNORE INTO threads VALUES ({', '.join('?' * len(row))})", row).rowcount:
                for line in reversed(other._lines("tag = ?", row[0])):
                    seq -= 1
                    query = f"INSERT INTO lines ({_LINE_COLUMNS}) VALUES ({', '.join('?' * len(line))})"
                    self._db.execute(query, line._replace(seq=seq))

    def keep_early_terms(self, terms: TermsRecord) -> None:
        self._db.execute("INSERT OR REPLACE INTO early_terms VALUES (?, ?)", (terms.request, terms.line()))

    def take_early_terms(self, tag: str, request_nonce: str) -> TermsRecord:
        """Return the terms that were posted ahead of a request, and forget them."""
        found = self._db.execute(
            "DELETE FROM early_terms WHERE request = ? RETURNING line", (request_nonce,)
        ).fetchall()
        return parse_terms(tag, found[0][0] if found else "")

    def open_tags(self) -> list[str]:
        return [tag for (tag,) in self._db.execute("SELECT tag FROM threads WHERE ending IS NULL ORDER BY rowid")]

    def threads(self, tags: Iterable[str]) -> list[Thread]:
        return list(filter(None, map(self.thread, dict.fromkeys(tags))))

    def open_threads(self) -> list[Thread]:
        return self.threads(self.open_tags())

    def waiting(self) -> list[InboxLine]:
        """Return the lines that have yet to be handed to the agent, without those on offer."""
        return self._lines("waiting AND waiting != ?", OFFERED)

    def waiting_on(self, tags: Iterable[str]) -> list[InboxLine]:
        """Return the waiting lines of these threads. The tag "" stands for the lines that are in none."""
        return self._lines(f"tag IN {_AMONG} AND {_IS_WAITING}", json.dumps(list(tags)))

    def waiting_besides_work(self) -> list[InboxLine]:
        """Return the waiting lines that ask for no work, such as talk, chases and reminders."""
        return self._lines(f"waiting AND {_IS_WAITING} AND rank IS NULL")

    def front_of_queue(self, most: int, but: Iterable[str]) -> list[InboxLine]:
        """Return the waiting lines of the next `most` requests by priority and age, and those that ask for none.

        `most` counts waking lines, and -1 is no limit. The tags in `but` are left out.
        """
        passed_over = set(but)
        first = f"""SELECT tag FROM lines WHERE waiting AND waiting = {WAKES} AND rank NOTNULL AND +tag NOT IN {_AMONG}
ORDER BY rank, seq LIMIT ?"""
        tags = [tag for (tag,) in self._db.execute(first, (json.dumps(list(passed_over)), most))]
        others = self.waiting_besides_work() + self._lines(f"waiting AND waiting = {RIDES_ALONG}")
        tags += [line.tag for line in others]
        return self.waiting_on({*tags} - passed_over)

    def stop_waiting(self, condition: str, *values: object) -> None:
        """Mark the waiting lines that match `condition` as taken. `condition` must be trusted SQL."""
        self._db.execute(
            f"UPDATE lines SET waiting = {TAKEN} WHERE waiting AND waiting != {OFFERED} AND {condition}", values
        )

    def offers(self, tag: str | None = None) -> list[Offer]:
        """Return all offers, or those with this tag, oldest first."""
        condition = "?1 IS NULL" if tag is None else "tag = ?1"
        rows = self._db.execute(f"SELECT {_OFFER_COLUMNS} FROM offers WHERE {condition} ORDER BY seq", (tag,))
        return [Offer(*row) for row in rows]

    def put_offer(self, offer: Offer) -> None:
        self._db.execute(
            f"INSERT OR REPLACE INTO offers ({_OFFER_COLUMNS}) VALUES ({', '.join('?' * len(offer))})", offer
        )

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

    def tags_spoken_on(self, room: str, after_line: int) -> list[str]:
        """Return the tags of the threads in which the agent has used a verb past this line of a room."""
        query = "SELECT DISTINCT tag FROM lines WHERE room = ? AND line > ? AND nick = ? AND tag != '' AND verb != ''"
        return [tag for (tag,) in self._db.execute(query, (room, after_line, self.nick.lower()))]

    def said_since(self, seq: int) -> list[InboxLine]:
        """Return the agent's own lines after `seq`."""
        return [line for line in self._lines("seq > ?", seq) if same(line.nick, self.nick)]

    def latest_mention_of(self, nick: str, *, before_seq: int) -> InboxLine | None:
        """Return the agent's last line that mentions `nick`, which is in lower case."""
        latest = "SELECT max(seq) FROM lines WHERE seq < ? AND nick = ? AND instr(' ' || mentions || ' ', ?)"
        return next(iter(self._lines(f"seq = ({latest})", before_seq, self.nick.lower(), f" {nick} ")), None)

    def _lines(self, condition: str, *values: object) -> list[InboxLine]:
        query = f"SELECT {_LINE_COLUMNS} FROM lines WHERE {condition} ORDER BY +seq"
        return [InboxLine(*row) for row in self._db.execute(query, values)]

    def last_seq(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(seq), 0) FROM lines").fetchone()[0])

    def mark(self, lines: Iterable[InboxLine], waiting: int) -> None:
        self._db.executemany("UPDATE lines SET waiting = ? WHERE seq = ?", [(waiting, line.seq) for line in lines])

    def note(self, key: Note[T]) -> T | None:
        """Return the value that `set_note` stored under `key`, or None."""
        row = self._db.execute("SELECT value FROM notes WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else None

    def set_note(self, key: Note[T], value: T | None) -> None:
        if value is None:
            self._db.execute("DELETE FROM notes WHERE key = ?", (key,))
        else:
            query = "INSERT INTO notes VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2 WHERE value != ?2"
            self._db.execute(query, (key, json.dumps(value)))  # The same value again costs no write.
