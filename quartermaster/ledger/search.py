"""Search events by their text, assignment, kind or actor."""

import json
from collections import Counter
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal
from quartermaster.journal import fulltext
from quartermaster.journal.events import Event
from quartermaster.journal.store import Journal
from quartermaster.journal.text_match import TextIndex, fts_phrase
from quartermaster.ledger.assignments import canonical_id

_MOST_WORDS = 12
_MATCHES_TEXT = "seq IN (SELECT rowid FROM search WHERE search MATCH ? UNION ALL SELECT value FROM json_each(?))"


class EventMatches(NamedTuple):
    """One page of matching events, and the count of all matches."""

    events: list[Event]  # The newest first.
    total: int  # Whatever the limit, and wherever the page begins.


def find(
    journal: Journal,
    limit: int,
    *,
    text: str | None = None,
    id: str = "",
    kind: str = "",
    actor: str = "",
    before: int = 1 << 62,
) -> EventMatches:
    """Return up to `limit` events with a seq below `before` that match every filter given.

    `text` is plain words, and never FTS syntax.
    """
    tests = {"stream = ?": canonical_id(id), "kind = ?": kind.strip(), "actor = ? COLLATE NOCASE": actor.strip()}
    with journal.reading():
        condition = " AND ".join(["1", *(test for test, value in tests.items() if value)])
        values = list(filter(None, tests.values()))
        if text is not None:
            condition, values = f"{condition} AND {_MATCHES_TEXT}", [*values, *_fulltext_params(journal, text)]
        (total,) = journal.db.execute(f"SELECT count(*) FROM events WHERE {condition}", values).fetchone()
        page = journal.select(f"{condition} AND seq < ?", *values, before, order=f"seq DESC LIMIT {limit}")
        return EventMatches(list(page), total)


def requests_with(journal: Journal, words: list[str]) -> dict[str, int]:
    """Count how many of the words each assignment's request has, in any inflection. The newest comes first."""
    found: Counter[tuple[int, str]] = Counter()
    with journal.reading():
        for word in words[:_MOST_WORDS]:
            query = f"SELECT seq, stream FROM events WHERE kind = 'opened' AND {_MATCHES_TEXT}"
            found.update(journal.db.execute(query, _fulltext_params(journal, word)).fetchall())
    return {id: count for (_, id), count in sorted(found.items(), reverse=True)}


def cited_by_matches(journal: Journal, text: str) -> set[str]:
    """Return the citations of all the messages that contain these words."""
    with journal.reading():
        rows = journal.db.execute(
            f"SELECT citation FROM messages WHERE {_MATCHES_TEXT}", _fulltext_params(journal, text)
        )
        return {citation for (citation,) in rows}


def _fulltext_params(journal: Journal, text: str) -> tuple[str, str]:
    """Return the full-text query, and a JSON list of the matching seqs that are not indexed yet."""
    if not (wanted := text.replace("\0", " ").split()):
        raise Refusal("empty_text", "There is nothing to search for. Give one or more words.")
    recent = list(journal.select("seq > ?", fulltext.indexed_through(journal.head().seq)))
    with TextIndex.of(event.data.searchable() for event in recent) as texts:
        return " ".join(map(fts_phrase, wanted)), json.dumps([recent[at].seq for at in texts.containing(*wanted)])
