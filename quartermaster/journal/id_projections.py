"""The index of the events about each goal and question. They are in no stream, so nothing else finds them quickly."""

import sqlite3

from quartermaster.journal import events
from quartermaster.journal.events import Event

KEYS = {"events_by_id": "id, seq"}
TABLES = tuple(KEYS)
SCHEMA = ("CREATE TABLE events_by_id (id TEXT, seq INTEGER, PRIMARY KEY (id, seq)) STRICT, WITHOUT ROWID",)

_KINDS = {
    *(events.GoalProposed, events.GoalReplaced, events.GoalStarted),
    *(events.GoalBudgetSet, events.GoalCancelled, events.GoalEnded),
    *(events.QuestionAsked, events.QuestionDiscussed, events.QuestionAnswered, events.QuestionExpired),
}


def add(db: sqlite3.Connection, event: Event) -> None:
    """Apply one event, in the caller's transaction."""
    if type(event.data) in _KINDS:
        db.execute("INSERT INTO events_by_id VALUES (?, ?)", (getattr(event.data, "id", ""), event.seq))
