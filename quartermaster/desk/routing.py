"""Whose job a request is, by each agent's `owns` terms."""

import sqlite3
from contextlib import closing

from coop_substrate.members import Member, Roster


def owners_of(roster: Roster, request: str) -> list[Member]:
    """The agents with a term that stands in the request as whole words, in any inflection."""
    # SQLite's full-text index brings a Porter stemmer, so "receipt" finds "receipts" and not "receiptless".
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE request USING fts5 (text, tokenize='porter unicode61')")
        db.execute("INSERT INTO request VALUES (?)", (request[:20_000],))

        def mentions(term: str) -> bool:
            phrase = '"' + term.replace('"', '""') + '"'
            return db.execute("SELECT 1 FROM request WHERE request MATCH ?", (phrase,)).fetchone() is not None

        return [member for member in roster.agents.values() if any(map(mentions, member.owns))]
