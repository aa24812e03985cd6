"""Projections of what waits for what, so that nothing has to fold every deferred request.

They only narrow the search. Whether work is accepted is decided in `ledger/acceptance.py`.
"""

import sqlite3

from quartermaster.journal.events import Closed, Deferred, Dropped, Event, LandingFailed, Opened, Ruled

KEYS = {"waits": "earlier, number", "unblocked": "id", "setbacks": "id"}
TABLES = tuple(KEYS)

# What the indexes can tell of a forerunner: it has not ended, it is done and not stuck, or only a fold can tell.
# One that is UNKNOWN has not ended either. It is a later step of the same plan, or a restored journal has lost it.
UNKNOWN, NOT_ENDED, DONE, IN_DOUBT = range(-1, 3)

SCHEMA = (
    # One row for each forerunner of each request that is deferred now. `number` is the waiter's.
    """CREATE TABLE waits (
    earlier TEXT NOT NULL, number INTEGER NOT NULL, waiter TEXT NOT NULL, state INTEGER NOT NULL,
    PRIMARY KEY (earlier, number)
) STRICT, WITHOUT ROWID""",
    "CREATE INDEX waits_by_waiter ON waits (waiter, state)",
    f"CREATE INDEX waits_in_doubt ON waits (earlier) WHERE state = {IN_DOUBT}",
    f"CREATE INDEX waits_for_unknown ON waits (state) WHERE state = {UNKNOWN}",
    # The deferred requests with no forerunner that is UNKNOWN or NOT_ENDED.
    "CREATE TABLE unblocked (id TEXT PRIMARY KEY) STRICT, WITHOUT ROWID",
    # Work that was dropped or ruled on, failed to land, or ended other than done or approved, or whose review did.
    "CREATE TABLE setbacks (id TEXT PRIMARY KEY, goal TEXT) STRICT, WITHOUT ROWID",
    "CREATE INDEX setbacks_by_goal ON setbacks (goal) WHERE goal NOTNULL",
)

_STATE = f"""SELECT CASE
    WHEN review_of NOTNULL OR EXISTS (SELECT 1 FROM setbacks WHERE id = ?1)
        OR EXISTS (SELECT 1 FROM assignment_index WHERE redo_of = ?1) THEN {IN_DOUBT}
    WHEN closed_seq THEN {DONE} WHEN opened_seq OR waiting THEN {NOT_ENDED} ELSE {UNKNOWN} END
FROM assignment_index WHERE id = ?1"""
_UNBLOCK = f"""INSERT OR IGNORE INTO unblocked SELECT ?1
WHERE NOT EXISTS (SELECT 1 FROM waits WHERE waiter = ?1 AND state <= {NOT_ENDED})"""


def add(db: sqlite3.Connection, event: Event) -> None:
    """Apply one event, after `assignment_index` has had it."""
    id, data = event.stream or "", event.data
    if type(data) is Deferred:
        query = "INSERT OR IGNORE INTO waits SELECT ?, number, id, ? FROM assignment_index WHERE id = ?"
        db.executemany(query, [(earlier, _state(db, earlier), id) for earlier in data.forerunners])
        db.execute(_UNBLOCK, (id,))
    if type(data) in (Opened, Dropped):
        db.execute("DELETE FROM waits WHERE waiter = ?", (id,))
        db.execute("DELETE FROM unblocked WHERE id = ?", (id,))
    if type(data) in (Deferred, Opened, Closed, Dropped, Ruled, LandingFailed):
        links = db.execute("SELECT redo_of, review_of, goal FROM assignment_index WHERE id = ?", (id,)).fetchone()
        redo_of, review_of, goal = links or (None, None, None)
        has_ended_badly = type(data) is Closed and _is_a_setback(data, bool(review_of))
        if has_ended_badly or type(data) in (Dropped, Ruled, LandingFailed):
            db.execute("REPLACE INTO setbacks VALUES (?, ?)", (review_of or id, goal))
        for changed in filter(None, (id, redo_of, review_of)):
            _update(db, changed)


def _is_a_setback(closed: Closed, is_a_review: bool) -> bool:
    return closed.verdict != "approve" and (is_a_review or closed.outcome != "done" or bool(closed.verdict))


def _state(db: sqlite3.Connection, id: str) -> int:
    return int((db.execute(_STATE, (id,)).fetchone() or (UNKNOWN,))[0])


def _update(db: sqlite3.Connection, earlier: str) -> None:
    """Bring the rows of one forerunner up to date. None ever goes back to NOT_ENDED."""
    old = db.execute("SELECT state FROM waits WHERE earlier = ? LIMIT 1", (earlier,)).fetchone()
    if old and old[0] != (state := _state(db, earlier)):
        query = "UPDATE waits SET state = ? WHERE earlier = ? RETURNING waiter"
        db.executemany(_UNBLOCK, db.execute(query, (state, earlier)).fetchall())
