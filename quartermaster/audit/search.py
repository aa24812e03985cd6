"""Full-text search over every message in the journal."""

from coop_substrate.errors import Refusal
from quartermaster.journal.events import Event
from quartermaster.journal.store import Journal


def search(journal: Journal, words: str, limit: int) -> tuple[list[Event], int]:
    """The newest events that hold every word, and how many do in all. The words are never FTS syntax."""
    phrases = ['"' + word.replace('"', '""') + '"' for word in words.replace("\0", " ").split()]
    if not phrases:
        raise Refusal("empty_text", "There is nothing to search for. Give one or more words.")
    query = " ".join(phrases)
    with journal.reading():
        total = journal.db.execute("SELECT count(*) FROM search WHERE search MATCH ?", (query,)).fetchone()[0]
        newest = "seq IN (SELECT rowid FROM search WHERE search MATCH ? ORDER BY rowid DESC LIMIT ?)"
        return list(journal.select(newest, query, limit, order="seq DESC")), total
