"""Check that a journal file is whole: its hash chain, its indexes and its guards."""

import sqlite3
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from coop_substrate.formats.errors import Refusal
from quartermaster.journal import (
    chain,
    change_projections,
    desk_projections,
    events,
    fulltext,
    id_projections,
    projections,
    schema,
    wait_projections,
)
from quartermaster.journal.chain import Anchor
from quartermaster.journal.events import Event
from quartermaster.journal.store import Journal

_KEYS = wait_projections.KEYS | change_projections.KEYS | id_projections.KEYS
_REINDEX = "The events are sound; `qm journal reindex` rebuilds it."
# Each query's first column is a seq to name if its row differs.
_INDEX_ROWS = {
    "assignment_index": "SELECT first_seq, * FROM assignment_index ORDER BY first_seq, id",
    "loose_words": "SELECT seq, * FROM loose_words ORDER BY seq, citation",
    "usage": "SELECT seq, * FROM usage ORDER BY seq, subject",
    "reviewed": "SELECT 0, * FROM reviewed ORDER BY id",
    **{table: f"SELECT seq, * FROM {table} ORDER BY 1, 2, 3" for table in desk_projections.TABLES},
    "delegations": "SELECT NULL, * FROM delegations ORDER BY key",
    "goals": "SELECT seq, * FROM goals ORDER BY seq",
    "goal_steps": "SELECT NULL, * FROM goal_steps ORDER BY goal, position",
    **{table: f"SELECT NULL, * FROM {table} ORDER BY {key}" for table, key in _KEYS.items()},
    "search": "SELECT id, sz FROM search_docsize ORDER BY id",
    "search words": "SELECT NULL, term, doc, cnt FROM temp.search_words",
}


def fault(code: str, seq: int | None, what: str) -> Refusal:
    """Build the refusal that says where and why a journal does not verify."""
    where = f" at seq {seq}" if seq is not None else ""
    return Refusal(code, f"The journal does not verify{where}: {what}", seq=seq)


def walk_hashes(journal: Journal, head: Anchor) -> Iterator[tuple[tuple[Any, ...], Anchor]]:
    """Yield each stored row after `head` with its anchor, checking the hash chain on the way."""
    try:
        for row in journal.stored_rows(head.seq):
            if row[0] != head.seq + 1:
                raise fault("chain_broken", head.seq + 1, f"that event is missing; the next is {row[0]}.")
            head = Anchor(row[0], chain.event_hash(head.hash, *row[:-1]))
            if row[-1] != head.hash:
                raise fault("chain_broken", head.seq, "its hash does not match its content and the event before it.")
            yield row, head
    except sqlite3.DatabaseError as error:
        raise fault("journal_damaged", head.seq + 1, f"the file is damaged from about there ({error}).") from None


def walk_chain(journal: Journal) -> Iterator[tuple[Event, Anchor]]:
    """Yield each event with its anchor, checking the hash chain on the way."""
    for (seq, at, kind, stream, actor, data, _), head in walk_hashes(journal, Anchor()):
        try:
            payload = events.decode(kind, data)
        except ValueError:
            raise fault("bad_event", seq, f'its data is not that of a "{kind}" event.') from None
        yield Event(seq, at, kind, stream, actor, payload), head


class IndexReplay:
    """A journal's indexes, built again from its events. They are in a temporary file, to keep them out of memory."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._searchable_through = fulltext.indexed_through(journal.head().seq)
        self._scratch = sqlite3.connect("", isolation_level=None)
        self._scratch.execute("PRAGMA journal_mode = OFF")
        self._scratch.execute("BEGIN")
        projections.reset_tables(self._scratch)

    def has_opened(self, assignment_id: str) -> bool:
        query = "SELECT 1 FROM assignment_index WHERE id = ? AND opened_seq"
        return self._scratch.execute(query, (assignment_id,)).fetchone() is not None

    def add(self, event: Event) -> None:
        """Index the next event. Raise ValueError if it contradicts the earlier ones."""
        try:
            projections.add(self._scratch, event)
        except sqlite3.IntegrityError as error:
            raise ValueError(error) from None
        if event.seq <= self._searchable_through:
            fulltext.add(self._scratch, [event])

    def compare(self) -> None:
        """Refuse unless the stored indexes are the same as these."""
        self._scratch.execute("COMMIT")
        _compare_indexes(self._journal.db, self._scratch)

    def close(self) -> None:
        self._scratch.close()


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
                    raise fault("index_mismatch", seq, f"the index {name} differs from a full replay. {_REINDEX}")
        except sqlite3.DatabaseError as error:
            raise fault("index_mismatch", None, f"the index {name} can't be read ({error}). {_REINDEX}") from None
    if (integrity := stored.execute("PRAGMA integrity_check(events)").fetchone()[0]) != "ok":
        raise fault("index_mismatch", None, f"SQLite's own index of the events is damaged ({integrity}). {_REINDEX}")


def check_guards(journal: Journal) -> None:
    present = dict(journal.db.execute("SELECT name, sql FROM sqlite_schema WHERE type = 'trigger'"))
    for name in schema.GUARDS:
        if present.get(name) != schema.guard_sql(name):
            what = f"the trigger {name}, which keeps it append-only, was removed or altered."
            raise fault(
                "guard_missing",
                None,
                f"{what} Check it with --checkpoint or --anchor; `qm journal reindex` restores the trigger.",
            )
