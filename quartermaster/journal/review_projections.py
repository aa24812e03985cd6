"""The index of reviewed work, by which the tick and the inbox look only at work that needs one of them."""

import sqlite3

from coop_substrate.rooms.stamp import new_nonce
from quartermaster.journal.events import Closed, Event, Opened, ReviewerSet, Ruled, StoredMessage

SCHEMA = (
    # A row for each assignment that has a reviewer or a ruling.
    # ordered: the nonce of the request that the owner's latest line calls for, or '' if that line lets the work pass.
    # due: it is done and not accepted, and neither a review nor a rework is under way.
    # if_changed: its reviewer is its project's, who is not asked if nothing has changed.
    """CREATE TABLE reviewed (
    id TEXT PRIMARY KEY, ordered TEXT, due INTEGER NOT NULL DEFAULT 0, if_changed INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID""",
    "CREATE INDEX reviewed_due ON reviewed (due) WHERE due = 1",
)

# How the newest of some assignments stands: open, its verdict, or else its outcome. NULL if there is none.
_LATEST = """(SELECT coalesce(ending, 'open') FROM assignment_index
WHERE assignment_index.{} = reviewed.id AND opened_seq ORDER BY +number DESC LIMIT 1)"""
_OWN, _REDO, _REVIEW = map(_LATEST.format, ("id", "redo_of", "review_of"))
# It is worked out afresh, since a restored journal may read a review or a rework before the work itself.
_SET_DUE = f"""UPDATE reviewed SET due = CASE
    WHEN ordered = '' OR coalesce({_OWN}, '') NOT IN ('done', 'approve', 'reject') THEN 0
    WHEN {_REDO} IN ('open', 'done', 'approve', 'reject') THEN 0
    WHEN ordered NOTNULL AND NOT EXISTS (SELECT 1 FROM assignment_index WHERE nonce = ordered AND opened_seq) THEN 1
    ELSE {_REDO} ISNULL AND coalesce({_REVIEW}, '') NOT IN ('open', 'approve')
END WHERE id = ?1"""
_LINKS = """SELECT review_of, redo_of, EXISTS (SELECT 1 FROM reviewed WHERE id = ?1)
FROM assignment_index WHERE id = ?1"""


def order_nonce(order: StoredMessage) -> str:
    """Return the nonce of the review or the rework that a line of the owner's calls for."""
    return new_nonce(f"ordered {order.citation}")


def add(db: sqlite3.Connection, event: Event) -> None:
    """Apply one event, after `assignment_index` has taken it."""
    id, data = event.stream, event.data
    if type(data) not in (Opened, Closed, Ruled, ReviewerSet):
        return
    if isinstance(data, Ruled | ReviewerSet):
        passes = isinstance(data, Ruled) and data.ruling != "reject"
        db.execute(
            "REPLACE INTO reviewed (id, ordered) VALUES (?, ?)", (id, "" if passes else order_nonce(data.message))
        )
    elif isinstance(data, Opened) and data.reviewer:
        query = "INSERT OR IGNORE INTO reviewed (id, if_changed) VALUES (?, ?)"
        db.execute(query, (id, bool(data.reviewer_is_projects)))
    elif isinstance(data, Closed) and data.commit and not data.has_changes:
        db.execute("DELETE FROM reviewed WHERE id = ? AND if_changed", (id,))
    review_of, redo_of, is_reviewed = db.execute(_LINKS, (id,)).fetchone() or (None, None, False)
    for concerned in filter(None, (is_reviewed and id, review_of, redo_of)):
        db.execute(_SET_DUE, (concerned,))
    # The owner hears of reviewed work once: when it is approved, or when it needs a decision.
    if isinstance(data, Closed) and data.outcome != "cancelled":
        if data.verdict != "approve" if review_of else is_reviewed and data.outcome == "done":
            db.execute("UPDATE assignment_index SET owed = 0 WHERE id = ?", (id,))
