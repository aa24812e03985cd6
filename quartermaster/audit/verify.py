"""Verify a journal from its first event: the hash chain, each close, and the indexes."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import zip_longest
from typing import Any

from coop_substrate.formats.errors import Refusal
from quartermaster.audit.evidence import EvidenceChecker
from quartermaster.journal import chain, desk_projections, events, fulltext, projections, schema
from quartermaster.journal.chain import Anchor
from quartermaster.journal.events import Event, Opened
from quartermaster.journal.store import Journal

_REINDEX = "The events are sound; `qm journal reindex` rebuilds it."


def _fault(code: str, seq: int | None, what: str) -> Refusal:
    where = f" at seq {seq}" if seq is not None else ""
    return Refusal(code, f"The journal does not verify{where}: {what}", seq=seq)


def _replay(event: Event, examiner: EvidenceChecker, scratch: sqlite3.Connection) -> None:
    was_opened = "SELECT 1 FROM assignment_index WHERE id = ? AND opened_seq"
    if isinstance(event.data, Opened) and scratch.execute(was_opened, (event.stream,)).fetchone():
        raise _fault("bad_evidence", event.seq, f"{event.stream} opens a second time.")
    try:
        examiner.take(event)
        projections.add(scratch, event)
    except Refusal as refusal:
        raise _fault("bad_evidence", event.seq, refusal.reason) from None
    except (ValueError, TypeError, OverflowError, sqlite3.IntegrityError) as error:
        raise _fault("bad_event", event.seq, f"its data can't be replayed ({error}).") from None


def verify(
    journal: Journal, anchor: Anchor | None = None, progress: Callable[[int], None] | None = None
) -> dict[str, Any]:
    """Verify the whole journal, and return a summary of what was checked.

    Raises Refusal with the first bad `seq`, where the fault has one.
    """
    # An unnamed database lives in a temporary file, which keeps a long replay out of memory.
    with journal.reading(), closing(sqlite3.connect("", isolation_level=None)) as scratch:
        scratch.execute("PRAGMA journal_mode = OFF")
        scratch.execute("BEGIN")
        projections.reset_tables(scratch)
        examiner, head, searchable = EvidenceChecker(), Anchor(), fulltext.indexed_through(journal.head().seq)
        for event, head in _walk_chain(journal):
            if anchor and head.seq == anchor.seq and head != anchor:
                what = "its hash is not the anchor's. History up to here was rewritten, or this is another journal."
                raise _fault("anchor_mismatch", head.seq, what)
            _replay(event, examiner, scratch)
            if event.seq <= searchable:
                fulltext.add(scratch, [event])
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
        "closes": examiner.closes,
        "head": str(head),
        "anchor": str(anchor) if anchor else None,
        "unknown_kinds": sorted(examiner.unknown_kinds),
    }


def _walk_chain(journal: Journal) -> Iterator[tuple[Event, Anchor]]:
    """Yield each event with its anchor, checking the hash chain on the way."""
    head = Anchor()
    try:
        for seq, at, kind, stream, actor, data, stored in journal.db.execute(
            "SELECT seq, at, kind, stream, actor, data, hash FROM events ORDER BY seq"
        ):
            if seq != head.seq + 1:
                raise _fault("chain_broken", head.seq + 1, f"that event is missing; the next is {seq}.")
            head = Anchor(seq, chain.event_hash(head.hash, seq, at, kind, stream, actor, data))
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
    **{table: f"SELECT seq, * FROM {table} ORDER BY 1, 2, 3" for table in desk_projections.TABLES},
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
    if (integrity := stored.execute("PRAGMA integrity_check(events)").fetchone()[0]) != "ok":
        raise _fault("index_mismatch", None, f"SQLite's own index of the events is damaged ({integrity}). {_REINDEX}")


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
