"""The full-text index. Events are added in whole batches, and a search scans the few newer ones directly.

Indexing one event at a time wrote six more pages with each commit, and took a fifth of an append.
"""

import sqlite3
from collections.abc import Iterable

from quartermaster.journal.events import Event

BATCH = 64
SCHEMA = "CREATE VIRTUAL TABLE search USING fts5 (text, content='', tokenize='porter unicode61')"


def indexed_through(head_seq: int) -> int:
    """Return the seq of the last event in the full-text index, for a journal of this length."""
    return head_seq - head_seq % BATCH


def add(db: sqlite3.Connection, events: Iterable[Event]) -> None:
    rows = [(event.seq, text) for event in events if (text := event.data.searchable())]
    db.executemany("INSERT INTO search (rowid, text) VALUES (?, ?)", rows)
