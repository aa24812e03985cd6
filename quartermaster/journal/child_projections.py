"""The index of agents' delegations, by which the tick looks only at those that it has to open or to report on."""

import sqlite3

from quartermaster.journal.events import ChildReported, Closed, Delegated, Event, HandedOver, Opened, Released

TABLES = ("delegations",)
SCHEMA = (
    # awaited: the parent waits for it. running: its child is open. reported: the parent has been told.
    # A restored journal may read the child before the delegation, so either makes the row.
    """CREATE TABLE delegations (
    key TEXT PRIMARY KEY, parent TEXT NOT NULL, child TEXT,
    awaited INTEGER NOT NULL DEFAULT 0, running INTEGER NOT NULL DEFAULT 0, reported INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID""",
    "CREATE INDEX delegations_due ON delegations (awaited, running) WHERE awaited = 1 AND running = 0",
    "CREATE INDEX delegations_by_parent ON delegations (parent)",
    "CREATE INDEX delegations_by_child ON delegations (child)",
)
# The owner is told of a child's end only if its parent is not.
_SET_OWED = """UPDATE assignment_index SET owed = ?1 WHERE ending != 'cancelled'
AND id IN (SELECT child FROM delegations WHERE {})"""


def add(db: sqlite3.Connection, event: Event) -> None:
    """Apply one event, after `assignment_index` has taken it."""
    id, data = event.stream, event.data
    if type(data) not in (Delegated, Opened, ChildReported, Closed, HandedOver, Released):
        return
    match data:
        case Delegated():
            query = (
                "INSERT INTO delegations (key, parent, awaited) VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET awaited = 1"
            )
            db.execute(query, (data.key, id))
            db.execute(_SET_OWED.format("key = ?2"), (0, data.key))
        case Opened() if data.delegation:
            db.execute(
                "INSERT INTO delegations (key, parent, child, running) VALUES (?1, ?2, ?3, 1) "
                "ON CONFLICT DO UPDATE SET child = ?3, running = 1",
                (data.delegation, data.parent, id),
            )
        case ChildReported():
            db.execute("UPDATE delegations SET awaited = 0, reported = 1 WHERE key = ?", (data.message.nonce,))
        case Closed():
            if db.execute("UPDATE delegations SET running = 0 WHERE child = ?", (id,)).rowcount:
                db.execute(_SET_OWED.format("child = ?2 AND (awaited OR reported)"), (0, id))
            _stop_waiting(db, id)
        case HandedOver(why="owner") | Released(was_taker=True):
            _stop_waiting(db, id)


def _stop_waiting(db: sqlite3.Connection, parent: str | None) -> None:
    db.execute(_SET_OWED.format("parent = ?2 AND awaited"), (1, parent))
    db.execute("UPDATE delegations SET awaited = 0 WHERE parent = ?", (parent,))
