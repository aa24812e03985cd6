"""Checking a journal from its first event: the chain, each close, and the indexes."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import zip_longest
from typing import Any

from coop_substrate.errors import Refusal
from coop_substrate.names import OVERSEER, is_the_hosts, same
from coop_substrate.rooms.grammar import LAST_WORDS, Said
from quartermaster import rules
from quartermaster.fold import Fold
from quartermaster.journal import chain, desk_indexes, events, indexes, schema
from quartermaster.journal.chain import Anchor
from quartermaster.journal.events import Closed, Event, Heard, Opened, OwnerNamed, Unknown
from quartermaster.journal.store import Journal
from quartermaster.karma import book as karma

_REINDEX = "The events are sound; `qm journal reindex` rebuilds it."


def _fault(code: str, seq: int | None, what: str) -> Refusal:
    where = f" at seq {seq}" if seq is not None else ""
    return Refusal(code, f"The journal does not verify{where}: {what}", seq=seq)


class _Replay:
    """Holds only the open assignments and karma, so memory does not grow with finished work."""

    def __init__(self, scratch: sqlite3.Connection) -> None:
        self._scratch = scratch
        self._open = Fold()
        self._book = karma.Book()
        self._owner = ""
        self.closes = 0
        self.unknown_kinds: set[str] = set()

    def take(self, event: Event) -> None:
        try:
            self._check(event)
            self._open.apply(event)
            self._book.apply(event)
            indexes.add(self._scratch, event)
        except Refusal as refusal:
            raise _fault("bad_evidence", event.seq, refusal.reason) from None
        except (ValueError, TypeError, OverflowError, sqlite3.IntegrityError) as error:
            raise _fault("bad_event", event.seq, f"its data can't be replayed ({error}).") from None
        if isinstance(event.data, Closed):
            del self._open.assignments[event.stream or ""]

    def _check(self, event: Event) -> None:
        assignment = self._open.assignments.get(event.stream or "")
        match event.data:
            case Opened(message=message, agent=agent):
                said = Said(message.text)
                asks = (said.tag, said.verb, said.mentions[:1]) == (
                    event.stream,
                    "request",
                    tuple(agent.lower().split()),
                )
                if not (asks and same(message.nick, OVERSEER) and message.trust == "verified"):
                    raise Refusal("", f"{event.stream} opens without the overseer's request to {agent or 'a team'}.")
                if self._scratch.execute(
                    "SELECT 1 FROM assignment_index WHERE id = ? AND opened_seq", (event.stream,)
                ).fetchone():
                    raise Refusal("", f"{event.stream} opens a second time.")
            case Closed(message=message, outcome=outcome, judged_by=judged_by):
                if assignment is None or outcome not in (*LAST_WORDS, "cancelled"):
                    raise Refusal(
                        "",
                        f'{event.stream} was not open, or can never end "{outcome}".',
                    )
                if rules.check_close(assignment, message, outcome, self._owner) and not judged_by:
                    raise Refusal("", f"{event.stream} is closed on prose, and nobody is named as having judged it.")
                if assignment.terms.check and outcome == "done" and not judged_by:
                    if not any(one.passed and one.citation == message.citation for one in assignment.checks):
                        raise Refusal("", f"{event.stream} is closed as done, and its check has not passed.")
                self.closes += 1
            case events.HandedOver(message=message, agent=agent):
                if not (
                    is_the_hosts(message.nick) and message.trust == "verified" and agent.lower() in message.text.lower()
                ):
                    raise Refusal("", f"{event.stream} passes to {agent} without the host's line that says so.")
            case events.ReassignOrdered(message=message) | events.Dropped(message=message):
                if not same(message.nick, self._owner) or message.trust != "verified":
                    raise Refusal("", f"{event.stream} is reassigned or dropped without the owner's verified word.")
            case events.KarmaMoved() as moved:
                karma.check(self._book, moved)
            case events.Claimed(message=message):
                if assignment is None or assignment.agent or message.trust not in ("verified", "unsigned"):
                    raise Refusal("", f"{event.stream} was not there for {message.nick} to claim.")
            case Heard(message=message) if assignment and not same(message.nick, assignment.agent):
                raise Refusal("", f"{message.nick}'s message is counted as the word of {assignment.agent}.")
            case events.QuestionAnswered(message=message, id=id):
                if not same(message.nick, self._owner) or message.trust != "verified":
                    raise Refusal("", f"{id} is answered without the owner's verified word.")
            case OwnerNamed(owner=owner):
                self._owner = owner
            case Unknown():
                self.unknown_kinds.add(event.kind)


def verify(
    journal: Journal, anchor: Anchor | None = None, progress: Callable[[int], None] | None = None
) -> dict[str, Any]:
    """What was checked. Raises Refusal with the first bad `seq`, where the fault has one."""
    # An unnamed database lives in a temporary file, which keeps a long replay out of memory.
    with journal.reading(), closing(sqlite3.connect("", isolation_level=None)) as scratch:
        scratch.execute("PRAGMA journal_mode = OFF")
        scratch.execute("BEGIN")
        indexes.start_over(scratch)
        replay, head = _Replay(scratch), Anchor()
        for event, head in _chained(journal):
            if anchor and head.seq == anchor.seq and head != anchor:
                what = "its hash is not the anchor's. History up to here was rewritten, or this is another journal."
                raise _fault("anchor_mismatch", head.seq, what)
            replay.take(event)
            if progress and head.seq % 2_000 == 0:
                progress(head.seq)
        if anchor and head.seq < anchor.seq:
            what = f"it ends before the anchor at {anchor.seq}. Its tail was removed, or an old backup put back."
            raise _fault("anchor_mismatch", head.seq + 1, what)
        scratch.execute("COMMIT")
        _compare_indexes(journal.db, scratch)
        _check_guards(journal.db)
    return {
        "ok": True,
        "events": head.seq,
        "closes": replay.closes,
        "head": str(head),
        "anchor": str(anchor) if anchor else None,
        "unknown_kinds": sorted(replay.unknown_kinds),
    }


def _chained(journal: Journal) -> Iterator[tuple[Event, Anchor]]:
    head = Anchor()
    try:
        for seq, at, kind, stream, actor, data, stored in journal.db.execute(
            "SELECT seq, at, kind, stream, actor, data, hash FROM events ORDER BY seq"
        ):
            if seq != head.seq + 1:
                raise _fault("chain_broken", head.seq + 1, f"that event is missing; the next is {seq}.")
            head = Anchor(seq, chain.link(head.hash, seq, at, kind, stream, actor, data))
            if stored != head.hash:
                raise _fault("chain_broken", seq, "its hash does not match its content and the event before it.")
            try:
                payload = events.decode(kind, data)
            except ValueError:
                raise _fault("bad_event", seq, f'its data is not that of a "{kind}" event.') from None
            yield Event(seq, at, kind, stream, actor, payload), head
    except sqlite3.DatabaseError as error:
        raise _fault("journal_damaged", head.seq + 1, f"the file is damaged from about there ({error}).") from None


# Each query's first column is a seq to name if its row differs.
_INDEX_ROWS = {
    "assignment_index": "SELECT first_seq, * FROM assignment_index ORDER BY first_seq, id",
    "loose_words": "SELECT seq, * FROM loose_words ORDER BY seq, citation",
    "usage": "SELECT seq, * FROM usage ORDER BY seq, subject",
    **{table: f"SELECT seq, * FROM {table} ORDER BY 1, 2, 3" for table in desk_indexes.TABLES},
    "search": "SELECT id, sz FROM search_docsize ORDER BY id",
    "search words": "SELECT NULL, term, doc, cnt FROM temp.search_words",
}


def _compare_indexes(stored: sqlite3.Connection, replayed: sqlite3.Connection) -> None:
    for name, query in _INDEX_ROWS.items():
        try:
            if "search_words" in query:
                for db in (stored, replayed):
                    db.execute(
                        "CREATE VIRTUAL TABLE IF NOT EXISTS temp.search_words USING fts5vocab(main, search, row)"
                    )
            for pair in zip_longest(stored.execute(query), replayed.execute(query)):
                if pair[0] != pair[1]:
                    seq = min((row[0] for row in pair if row and row[0] is not None), default=None)
                    raise _fault("index_mismatch", seq, f"the index {name} differs from a full replay. {_REINDEX}")
        except sqlite3.DatabaseError as error:
            raise _fault("index_mismatch", None, f"the index {name} can't be read ({error}). {_REINDEX}") from None
    if (complaint := stored.execute("PRAGMA integrity_check(events)").fetchone()[0]) != "ok":
        raise _fault("index_mismatch", None, f"SQLite's own index of the events is damaged ({complaint}). {_REINDEX}")


def _check_guards(db: sqlite3.Connection) -> None:
    present = dict(db.execute("SELECT name, sql FROM sqlite_schema WHERE type = 'trigger'"))
    for name in schema.GUARDS:
        if present.get(name) != schema.guard_sql(name):
            what = f"the trigger {name}, which keeps it append-only, was removed or altered."
            raise _fault(
                "guard_missing",
                None,
                f"{what} Check it with --anchor; `qm journal reindex` restores the trigger.",
            )
