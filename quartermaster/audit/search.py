"""Finding events: by their words, their assignment, their kind or their actor."""

import json
from typing import NamedTuple

from coop_substrate.errors import Refusal
from quartermaster.journal import words
from quartermaster.journal.events import Event
from quartermaster.journal.store import Journal
from quartermaster.ledger import canonical_id
from quartermaster.matching import Texts, phrase

_HOLDS_THE_WORDS = "seq IN (SELECT rowid FROM search WHERE search MATCH ? UNION ALL SELECT value FROM json_each(?))"


class Found(NamedTuple):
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
) -> Found:
    """The events before that seq that pass every test that is given. `text` is words, and never FTS syntax."""
    tests = {"stream = ?": canonical_id(id), "kind = ?": kind.strip(), "actor = ? COLLATE NOCASE": actor.strip()}
    with journal.reading():
        condition = " AND ".join(["1", *(test for test, value in tests.items() if value)])
        values = list(filter(None, tests.values()))
        if text is not None:
            condition, values = f"{condition} AND {_HOLDS_THE_WORDS}", [*values, *_word_values(journal, text)]
        (total,) = journal.db.execute(f"SELECT count(*) FROM events WHERE {condition}", values).fetchone()
        page = journal.select(f"{condition} AND seq < ?", *values, before, order=f"seq DESC LIMIT {limit}")
        return Found(list(page), total)


def cited_by_matches(journal: Journal, text: str) -> set[str]:
    """The citations of all the messages that hold these words."""
    with journal.reading():
        rows = journal.db.execute(
            f"SELECT citation FROM messages WHERE {_HOLDS_THE_WORDS}", _word_values(journal, text)
        )
        return {citation for (citation,) in rows}


def _word_values(journal: Journal, text: str) -> tuple[str, str]:
    """The query for the index, and the seqs that match among the events that it does not hold yet."""
    if not (wanted := text.replace("\0", " ").split()):
        raise Refusal("empty_text", "There is nothing to search for. Give one or more words.")
    recent = list(journal.select("seq > ?", words.indexed_through(journal.head().seq)))
    with Texts.of(event.data.searchable() for event in recent) as texts:
        return " ".join(map(phrase, wanted)), json.dumps([recent[at].seq for at in texts.holding(*wanted)])
