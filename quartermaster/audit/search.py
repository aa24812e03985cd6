"""Full-text search over every message in the journal."""

from coop_substrate.errors import Refusal
from quartermaster.journal.events import Event
from quartermaster.journal.store import Journal
from quartermaster.matching import phrase


def _query(words: str) -> str:
    if not (phrases := [phrase(word) for word in words.replace("\0", " ").split()]):
        raise Refusal("empty_text", "There is nothing to search for. Give one or more words.")
    return " ".join(phrases)


def search(journal: Journal, words: str, limit: int) -> tuple[list[Event], int]:
    """The newest events that hold every word, and how many do in all. The words are never FTS syntax."""
    query = _query(words)
    with journal.reading():
        total = journal.db.execute("SELECT count(*) FROM search WHERE search MATCH ?", (query,)).fetchone()[0]
        newest = "seq IN (SELECT rowid FROM search WHERE search MATCH ? ORDER BY rowid DESC LIMIT ?)"
        return list(journal.select(newest, query, limit, order="seq DESC")), total


def cited_by_matches(journal: Journal, words: str) -> set[str]:
    """The citations of all the messages that `search` finds, whatever its limit."""
    query = "SELECT citation FROM messages WHERE seq IN (SELECT rowid FROM search WHERE search MATCH ?)"
    with journal.reading():
        return {citation for (citation,) in journal.db.execute(query, (_query(words),))}
