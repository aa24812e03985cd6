"""The projection that says from when each open assignment may be late, or may need the owner or the tick.

It errs only towards too early. It follows the few events of work that stands alone and is going well, and for any other
it says "now" for good. So a reader folds the assignments whose time has come, and knows that the rest are calm.
"""

import sqlite3
from datetime import datetime

from coop_substrate.formats.names import OVERSEER
from quartermaster.journal import events
from quartermaster.journal.events import Event

TABLES = ("attention",)
_NEVER = 1e18

SCHEMA = (
    # Times are in seconds since 1970. trouble_at: its deadline, or 0 after an event that is not followed here.
    # late_at: a normal after its clock last started. parked: its runner has queued or held it, which stops that clock.
    f"""CREATE TABLE attention (
    opened_seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, normal REAL NOT NULL, trouble_at REAL NOT NULL,
    late_at REAL NOT NULL, parked INTEGER NOT NULL, was_parked INTEGER NOT NULL,
    look_at REAL GENERATED ALWAYS AS (min(trouble_at, iif(parked, {_NEVER}, late_at)))
) STRICT""",
    f"CREATE INDEX attention_by_time ON attention (look_at) WHERE look_at < {_NEVER}",
)
# A query must repeat the index's own condition to use it. SQLite seeks by the first bound.
DUE_IDS = f"SELECT id FROM attention INDEXED BY attention_by_time WHERE look_at <= ? AND look_at < {_NEVER}"
_IN_DOUBT = "UPDATE attention SET trouble_at = 0 WHERE id = ? AND trouble_at"

_CHANGE_NOTHING = (
    events.Chased,
    events.Intended,
    events.OwnerTold,
    events.PickedUp,
    events.Prioritized,
    events.TermsPosted,
    events.TurnRecorded,
)


def _seconds(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()


def add(db: sqlite3.Connection, event: Event) -> None:
    """Apply one event to the projection, in the caller's transaction."""
    id, data = event.stream, event.data
    if not id or type(data) in _CHANGE_NOTHING:
        return
    restart_clock = "UPDATE attention SET parked = 0, late_at = ? + normal WHERE id = ?"
    match data:
        case events.Opened():
            normal = data.expect_minutes * 60 if data.expect_minutes else _NEVER
            due_at = _seconds(data.due_at) if data.due_at else _NEVER
            trouble_at = due_at if data.agent and _stands_alone(db, id, data) else 0
            row = event.seq, id, normal, trouble_at, _seconds(data.message.at) + normal
            db.execute("INSERT OR IGNORE INTO attention VALUES (?, ?, ?, ?, ?, 0, 0)", row)
        case events.Closed():
            db.execute("DELETE FROM attention WHERE id = ?", (id,))
        case events.Deferred():
            db.executemany(_IN_DOUBT, [(earlier,) for earlier in data.forerunners])
        case events.Heard(verb=None) if f"@{OVERSEER}" in data.message.text.lower():
            db.execute(_IN_DOUBT, (id,))
        case events.Heard(verb=None | "ack" | "progress"):
            db.execute(restart_clock, (_seconds(data.message.at), id))
        case events.Observed(verb="queued" | "held"):
            db.execute("UPDATE attention SET parked = 1, was_parked = 1 WHERE id = ?", (id,))
        case events.Observed(verb="resumed"):
            db.execute(f"{restart_clock} AND parked", (_seconds(data.message.at), id))
        case _:
            db.execute(_IN_DOUBT, (id,))


def _stands_alone(db: sqlite3.Connection, id: str, terms: events.Terms) -> bool:
    """Return whether nothing waits for this work, and no goal can hold it."""
    if terms.goal or terms.redo_of or terms.review_of:
        return False
    return not db.execute("SELECT 1 FROM waits WHERE earlier = ?", (id,)).fetchone()
