"""Whether words stand in a text, in any inflection, as the journal's own search would find them."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager


def phrase(words: str) -> str:
    """For FTS, with no syntax taking effect."""
    return '"' + words.replace("\0", " ").replace('"', '""') + '"'


class Texts:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    @classmethod
    @contextmanager
    def of(cls, texts: Iterable[str]) -> Iterator["Texts"]:
        # SQLite's full-text index brings a Porter stemmer, so "receipt" finds "receipts" and not "receiptless".
        with closing(sqlite3.connect(":memory:")) as db:
            db.execute("CREATE VIRTUAL TABLE texts USING fts5 (text, content='', tokenize='porter unicode61')")
            db.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", enumerate(texts))
            yield cls(db)

    def holding(self, *phrases: str) -> list[int]:
        """The positions of the texts that hold every one of these."""
        query = " ".join(map(phrase, phrases))
        return [row[0] for row in self._db.execute("SELECT rowid FROM texts WHERE texts MATCH ?", (query,))]
