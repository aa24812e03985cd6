"""Projections: tables that only speed up reading. Each is derived from the events, and can be rebuilt from them."""

import sqlite3

from coop_substrate.formats.names import OVERSEER
from quartermaster.journal import (
    attention_projections,
    change_projections,
    child_projections,
    desk_projections,
    fulltext,
    goal_projections,
    id_projections,
    review_projections,
    wait_projections,
)
from quartermaster.journal.events import (
    CancelPosted,
    Claimed,
    Closed,
    ClosePosted,
    Deferred,
    Dropped,
    Event,
    HandedOver,
    Heard,
    Intended,
    KarmaMoved,
    Observed,
    Opened,
    OwnerTold,
    PickedUp,
    ReassignOrdered,
    Released,
    Restated,
    Terms,
    Unattributed,
    Undelivered,
    UsageReported,
)

TABLES: tuple[str, ...] = ("assignment_index", "loose_words", "usage", "search", *desk_projections.TABLES, "reviewed")
TABLES += attention_projections.TABLES
TABLES += goal_projections.TABLES
TABLES += id_projections.TABLES
TABLES += child_projections.TABLES
TABLES += wait_projections.TABLES
TABLES += change_projections.TABLES
_LINKS = ("redo_of", "review_of", "goal", "parent", "change")
# A query must repeat this condition of `assignments_open` to use that index.
IS_OPEN = "closed_seq IS NULL AND opened_seq IS NOT NULL"

SCHEMA = (
    # pending: intended, outcome unknown. unread: the request, at (reading, line), is not yet picked up.
    # owed: closed, and the owner is yet to be told, or the agent is yet to be sent the cancel.
    # ending: once it is closed, its verdict or else its outcome.
    # waiting: deferred until another is done. unpaid: done, with a value that has not been paid out.
    # has_check: its `done` waits for the host. unlanded: closed with a commit that has changes, and has not landed.
    # unannounced: closed in a way that the room does not show, or not to an older host, until a line says so.
    """CREATE TABLE assignment_index (
    id TEXT PRIMARY KEY, number INTEGER NOT NULL, nonce TEXT, first_seq INTEGER NOT NULL,
    agent TEXT COLLATE NOCASE, room TEXT NOT NULL COLLATE NOCASE, opened_seq INTEGER, closed_seq INTEGER,
    pending INTEGER NOT NULL DEFAULT 0, unread INTEGER NOT NULL DEFAULT 0, owed INTEGER NOT NULL DEFAULT 0,
    waiting INTEGER NOT NULL DEFAULT 0, unpaid INTEGER NOT NULL DEFAULT 0, schedule TEXT,
    has_check INTEGER NOT NULL DEFAULT 0, reading INTEGER, line INTEGER, unannounced INTEGER NOT NULL DEFAULT 0,
    redo_of TEXT, review_of TEXT, goal TEXT, parent TEXT, ending TEXT,
    change TEXT, unlanded INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID""",
    "CREATE INDEX assignment_numbers ON assignment_index (number)",
    "CREATE INDEX assignments_by_agent ON assignment_index (agent, waiting, number)",
    "CREATE INDEX assignment_nonces ON assignment_index (nonce)",
    "CREATE INDEX assignments_by_close ON assignment_index (closed_seq, room) WHERE closed_seq NOTNULL",
    # Deferred requests are not closed either, and there may be thousands of them.
    f"CREATE INDEX assignments_open ON assignment_index (closed_seq, agent, room, reading) WHERE {IS_OPEN}",
    "CREATE INDEX assignments_pending ON assignment_index (pending) WHERE pending = 1",
    "CREATE INDEX assignments_unread ON assignment_index (room, reading, agent, line) WHERE unread = 1",
    "CREATE INDEX assignments_owed ON assignment_index (owed) WHERE owed = 1",
    "CREATE INDEX assignments_waiting ON assignment_index (waiting, agent) WHERE waiting = 1",
    "CREATE INDEX assignments_unpaid ON assignment_index (unpaid) WHERE unpaid = 1",
    "CREATE INDEX assignments_unannounced ON assignment_index (unannounced, closed_seq) WHERE unannounced = 1",
    *(f"CREATE INDEX assignments_by_{link} ON assignment_index ({link}) WHERE {link} NOTNULL" for link in _LINKS),
    """CREATE TABLE loose_words (
    citation TEXT PRIMARY KEY, seq INTEGER NOT NULL, agent TEXT NOT NULL COLLATE NOCASE
) STRICT, WITHOUT ROWID""",
    "CREATE INDEX loose_words_by_seq ON loose_words (seq)",
    # subject: an assignment's id, or "@" and a nick. Cost is NULL until some is reported; the context is the latest.
    """CREATE TABLE usage (
    subject TEXT PRIMARY KEY, seq INTEGER NOT NULL, turns INTEGER NOT NULL, input_tokens INTEGER NOT NULL,
    cached_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL, cost_usd REAL, context_tokens INTEGER,
    context_window INTEGER
) STRICT, WITHOUT ROWID""",
    fulltext.SCHEMA,
    *attention_projections.SCHEMA,
    *desk_projections.SCHEMA,
    *review_projections.SCHEMA,
    *goal_projections.SCHEMA,
    *id_projections.SCHEMA,
    *child_projections.SCHEMA,
    *wait_projections.SCHEMA,
    *change_projections.SCHEMA,
)


def number_of(assignment_id: str) -> int:
    digits = assignment_id.removeprefix("a-")
    return int(digits) if digits.isascii() and digits.isdecimal() else 0


def add(db: sqlite3.Connection, event: Event) -> None:
    """Apply one event to every projection but the full-text index, in the caller's transaction."""
    seq, stream, data = event.seq, event.stream or "", event.data

    def update(changes: str, *values: object) -> None:
        db.execute(f"UPDATE assignment_index SET {changes} WHERE id = ?", (*values, stream))

    def begin(terms: Terms, nonce: str | None) -> None:
        db.execute(
            "INSERT INTO assignment_index (id, number, first_seq, nonce, agent, room) VALUES (?1, ?2, ?3, ?4, ?5, ?6) "
            "ON CONFLICT DO UPDATE SET nonce = ?4, agent = ?5, room = ?6 "
            # Even an update that changes nothing would write a page of each index on these.
            "WHERE (nonce, agent COLLATE BINARY, room COLLATE BINARY) IS NOT (?4, ?5, ?6)",
            (stream, number_of(stream), seq, nonce, terms.agent, terms.room),
        )
        if terms.schedule or terms.holds_done or terms.value:
            unpaid = 2 * bool(terms.value)  # It becomes 1 if the work ends done.
            update("schedule = ?, has_check = ?, unpaid = ?", terms.schedule, terms.holds_done, unpaid)
        if any(links := [getattr(terms, link) for link in _LINKS]):
            update(", ".join(f"{link} = ?" for link in _LINKS), *links)

    match data:
        case Intended():
            begin(data, data.nonce)
            update("pending = 1")
        case Deferred():
            begin(data, data.nonce)
            update("waiting = 1")
        case Dropped():
            update("waiting = 0")
        case ReassignOrdered():
            db.execute("UPDATE assignment_index SET agent = ? WHERE id = ? AND waiting = 1", (data.to, stream))
        case HandedOver():
            update("agent = ?, unread = unread OR ?", data.agent, data.why == "owner")
        case KarmaMoved(why="shipped"):
            db.execute("UPDATE assignment_index SET unpaid = 0 WHERE id = ?", (data.about,))
        case Opened(message=asked):
            begin(data, asked.nonce)
            update("pending = 0, unread = 1, opened_seq = ?, reading = ?, line = ?", seq, asked.reading, asked.line)
            db.execute("UPDATE assignment_index SET waiting = 0 WHERE id = ? AND waiting", (stream,))
        case Undelivered():
            update("pending = 0")
        case PickedUp() | Heard() | Observed():
            update("unread = 0")
        case Claimed():
            update("agent = ?, unread = 0", data.message.nick)
        case Released(was_taker=True):
            update("agent = ''")
        case Restated(message=asked):
            update("room = ?, reading = ?, line = ?", asked.room, asked.reading, asked.line)
        case Closed():
            # An owner who did the closing needs no telling. The rules close only when the owner says so.
            judge = data.judged_by or OVERSEER
            owed = data.outcome == "cancelled" or (judge.partition("/")[0] == OVERSEER and judge != f"{OVERSEER}/rules")
            changes = "closed_seq = ?, unread = 0, owed = ?, unpaid = unpaid AND ?, ending = ?"
            update(changes, seq, owed, data.outcome == "done", data.verdict or data.outcome)
            if data.outcome != "cancelled":  # The last of a team to decline had never claimed it.
                query = "UPDATE assignment_index SET agent = ? WHERE id = ? AND agent = ''"
                db.execute(query, (data.message.nick, stream))
            is_unseen = data.judged_by or data.checked or data.commit or data.by_team or data.verdict
            if data.outcome != "cancelled" and is_unseen:
                update("unannounced = 1")
        case ClosePosted():
            update("unannounced = 0")
        case CancelPosted() | OwnerTold(about="closed"):
            update("owed = 0")
        case UsageReported():
            _add_usage(db, seq, f"@{data.agent.lower()}", data, 1)
            for assignment_id in data.assignments:
                _add_usage(db, seq, assignment_id, data, len(data.assignments))
        case Unattributed():
            db.execute(
                "INSERT OR REPLACE INTO loose_words VALUES (?, ?, ?)",
                (data.message.citation, seq, data.message.nick),
            )
    if isinstance(data, Heard | Closed) and data.judged_by:
        db.execute("DELETE FROM loose_words WHERE citation = ?", (data.message.citation,))
    attention_projections.add(db, event)
    desk_projections.add(db, event)
    review_projections.add(db, event)
    goal_projections.add(db, event)
    id_projections.add(db, event)
    child_projections.add(db, event)
    wait_projections.add(db, event)
    change_projections.add(db, event)


def _add_usage(db: sqlite3.Connection, seq: int, subject: str, turn: UsageReported, shares: int) -> None:
    tokens = (count // shares for count in (turn.input_tokens, turn.cached_tokens, turn.output_tokens))
    cost = None if turn.cost_usd is None else turn.cost_usd / shares
    db.execute(
        "INSERT INTO usage VALUES (?1, ?2, 1, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE SET "
        "seq = ?2, turns = turns + 1, input_tokens = input_tokens + ?3, cached_tokens = cached_tokens + ?4, "
        "output_tokens = output_tokens + ?5, cost_usd = coalesce(cost_usd + ?6, cost_usd, ?6), "
        "context_tokens = ?7, context_window = ?8",
        (subject, seq, *tokens, cost, turn.context_tokens, turn.context_window),
    )


def reset_tables(db: sqlite3.Connection) -> None:
    """Drop every projection's table and create it empty."""
    for table in TABLES:
        db.execute(f"DROP TABLE IF EXISTS {table}")
    for statement in SCHEMA:
        db.execute(statement)
