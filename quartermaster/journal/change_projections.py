"""The index of changes, by which the landing queue and the inbox look only at those that are not over."""

import sqlite3

from quartermaster.journal.events import (
    Closed,
    Event,
    Landed,
    LandingFailed,
    LandOrdered,
    Opened,
    Ruled,
    WorkspaceRemoved,
)

KEYS = {"changes": "id", "landed_commits": "sha, id"}
TABLES = tuple(KEYS)

SCHEMA = (
    # live: its workspace has yet to be removed. failed: its latest attempt has failed to land.
    """CREATE TABLE changes (
    id TEXT PRIMARY KEY, live INTEGER NOT NULL DEFAULT 1, failed INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID""",
    "CREATE INDEX changes_live ON changes (live, failed) WHERE live = 1",
    # The commits that each assignment has added to its target.
    "CREATE TABLE landed_commits (sha TEXT, id TEXT, PRIMARY KEY (sha, id)) STRICT, WITHOUT ROWID",
)

# The owner hears of a change when it needs a decision and when it has landed, and not at each step before that.
_NOT_NEWS_YET = """UPDATE assignment_index AS work SET owed = 0 WHERE id = ?
AND (unlanded OR EXISTS (SELECT 1 FROM assignment_index WHERE id = work.review_of AND unlanded))"""


def add(db: sqlite3.Connection, event: Event) -> None:
    """Apply one event, after `assignment_index` has taken it."""
    id, data = event.stream, event.data

    def update(changes: str) -> None:
        db.execute(f"UPDATE changes SET {changes} WHERE id = (SELECT change FROM assignment_index WHERE id = ?)", (id,))

    if type(data) is Opened and data.makes_change:
        db.execute("REPLACE INTO changes (id) VALUES (?)", (data.change,))
    elif type(data) is Closed and data.has_changes:
        db.execute("UPDATE assignment_index SET unlanded = 1 WHERE id = ?", (id,))
    elif type(data) is Ruled:  # It may go back to an attempt whose workspace has been removed.
        update("live = 1")
    elif type(data) is LandOrdered:
        update("failed = 0")
    elif type(data) is LandingFailed:
        update("failed = 1")
    elif type(data) is Landed:
        update("failed = 0")
        db.execute("UPDATE assignment_index SET unlanded = 0, owed = goal ISNULL WHERE id = ?", (id,))
        db.execute("DELETE FROM reviewed WHERE id = ? AND due", (id,))  # It was merged by hand, with no approval.
        db.executemany("INSERT OR IGNORE INTO landed_commits VALUES (?, ?)", [(sha, id) for sha in data.commits])
    elif type(data) is WorkspaceRemoved:
        update("live = 0, failed = 0")
    if type(data) is Closed and (data.has_changes or data.verdict == "approve") and data.verdict != "reject":
        db.execute(_NOT_NEWS_YET, (id,))
