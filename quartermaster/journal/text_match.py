"""Match terms against texts in memory, in any inflection, as the journal's full-text search would."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

# SQLite's full-text index brings a Porter stemmer, so "receipt" finds "receipts" and not "receiptless".
TEXTS_TABLE = "CREATE VIRTUAL TABLE texts USING fts5 (text, content='', tokenize='porter unicode61')"


def fts_phrase(text: str) -> str:
    """Quote text as an FTS phrase, so that no query syntax in it takes effect."""
    return '"' + text.replace("\0", " ").replace('"', '""') + '"'


class TextIndex:
    """A full-text index in a database that has TEXTS_TABLE. `of` makes a temporary one in memory."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    @classmethod
    @contextmanager
    def of(cls, texts: Iterable[str]) -> Iterator["TextIndex"]:
        with closing(sqlite3.connect(":memory:")) as db:
            db.execute(TEXTS_TABLE)
            db.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", enumerate(texts))
            yield cls(db)

    def containing(self, *phrases: str) -> list[int]:
        """Return the positions of the texts that contain every one of these phrases."""
        query = " ".join(map(fts_phrase, phrases))
        return [row[0] for row in self._db.execute("SELECT rowid FROM texts WHERE texts MATCH ?", (query,))]
