"""Search events by their text, assignment, kind or actor."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal
from quartermaster.journal import fulltext
from quartermaster.journal.events import Deferred, Event, PaneTyped
from quartermaster.journal.store import Journal
from quartermaster.journal.text_match import TextIndex, fts_phrase
from quartermaster.ledger.assignments import canonical_id

_MOST_WORDS = 12
_IS_FINISHED = "(closed_seq NOTNULL OR (opened_seq ISNULL AND NOT waiting AND NOT pending))"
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


def work_with(journal: Journal, text: str, *, is_finished: bool | None = None) -> list[tuple[str, int]]:
    """Return the work that has every word somewhere in its request or its thread, the newest first.

    Each id comes with the seq of its first event among those that have the most of the words.
    """
    words, streams = [word for word in _words(text) if any(map(str.isalnum, word))] or _words(text), []
    hits: Counter[tuple[str, int]] = Counter()
    with journal.reading():
        for params in _fulltext_queries(journal, [[word] for word in words]):
            rows = journal.db.execute(
                f"""SELECT stream, seq, number FROM events JOIN assignment_index ON id = stream
                WHERE {_MATCHES_TEXT} AND coalesce(? = {_IS_FINISHED}, 1)""",
                (*params, is_finished),
            ).fetchall()
            hits.update((id, seq) for id, seq, _ in rows)
            streams.append({(number, id) for id, _, number in rows})
    best = dict(sorted(hits, key=lambda hit: (hits[hit], -hit[1])))
    return [(id, best[id]) for _, id in sorted(set.intersection(*streams), reverse=True)]


def cited_by_matches(journal: Journal, text: str, *, only_of_work: bool = False) -> set[str]:
    """Return the citations of the messages that contain these words."""
    query = f"SELECT citation FROM messages WHERE {_MATCHES_TEXT}" + " AND assignment GLOB 'a-*'" * only_of_work
    with journal.reading():
        return {citation for (citation,) in journal.db.execute(query, _fulltext_params(journal, text))}


def _words(text: str) -> list[str]:
    if not (words := text.replace("\0", " ").split()):
        raise Refusal("empty_text", "There is nothing to search for. Give one or more words.")
    return words


def _fulltext_params(journal: Journal, text: str) -> tuple[str, str]:
    return _fulltext_queries(journal, [_words(text)])[0]


def _fulltext_queries(journal: Journal, wanted: list[list[str]]) -> list[tuple[str, str]]:
    """Return each list of words' full-text query, with a JSON list of the matching seqs that are not indexed."""
    outside = dict(_not_indexed(journal))
    seqs = list(outside)
    with TextIndex.of(outside.values()) as texts:
        return [
            (" ".join(map(fts_phrase, words)), json.dumps([seqs[at] for at in texts.containing(*words)]))
            for words in wanted
        ]


def _not_indexed(journal: Journal) -> Iterator[tuple[int, str]]:
    """Yield the seq and text of the latest events, of requests that were never posted, and of input to panes."""
    for event in journal.select("seq > ?", fulltext.indexed_through(journal.head().seq)):
        yield event.seq, event.data.searchable()
    for event in journal.select("seq IN (SELECT first_seq FROM assignment_index WHERE opened_seq IS NULL)"):
        if isinstance(event.data, Deferred):
            yield event.seq, f"{event.stream} {event.data.agent} {event.data.request}"
    for typed in journal.home_events(PaneTyped):
        yield typed.seq, f"{typed.data.agent} {typed.data.key or typed.data.text}"
