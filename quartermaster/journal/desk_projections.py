"""The projections for the desk: its queue, questions, permission requests, the notice outbox and what is set aside.

Like the other projections, they are derived from the events alone.
"""

import sqlite3
from datetime import datetime

from quartermaster.journal import events
from quartermaster.journal.events import Event

TABLES = ("desk_queue", "questions", "permissions", "outbox", "set_aside")

SCHEMA = (
    # What has been said and not yet handled. peer is NULL for the owner.
    """CREATE TABLE desk_queue (
    seq INTEGER PRIMARY KEY, citation TEXT NOT NULL, peer TEXT COLLATE NOCASE, stream TEXT
) STRICT""",
    "CREATE INDEX desk_queue_by_peer ON desk_queue (peer, stream)",
    """CREATE TABLE questions (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, about TEXT, state TEXT NOT NULL, told INTEGER NOT NULL,
    told_at TEXT
) STRICT""",
    "CREATE INDEX questions_by_work ON questions (about)",
    "CREATE INDEX questions_by_state ON questions (state)",
    # waits_until: when it expires, in seconds since 1970. NULL once it has been answered or has ended.
    """CREATE TABLE permissions (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, digest TEXT NOT NULL UNIQUE, agent TEXT NOT NULL COLLATE NOCASE,
    waits_until REAL, told INTEGER NOT NULL DEFAULT 0, answer_seq INTEGER, end_seq INTEGER
) STRICT""",
    "CREATE INDEX permissions_waiting ON permissions (waits_until) WHERE waits_until IS NOT NULL",
    "CREATE TABLE outbox (seq INTEGER NOT NULL, target TEXT NOT NULL, PRIMARY KEY (seq, target)) STRICT, WITHOUT ROWID",
    "CREATE TABLE set_aside (key TEXT PRIMARY KEY, seq INTEGER NOT NULL, until TEXT) STRICT, WITHOUT ROWID",
)


def voids_questions(data: events.Payload) -> bool:
    """Return whether an assignment's event takes the work from its agent, so that no answer could be of use."""
    match data:
        case events.HandedOver(why="owner") | events.Released(was_taker=True) | events.Closed(outcome="cancelled"):
            return True
    return False


def add(db: sqlite3.Connection, event: Event) -> None:
    """Apply one event to the desk's projections, in the caller's transaction."""
    seq, data = event.seq, event.data

    def enqueue(message: events.StoredMessage, peer: str | None) -> None:
        if peer:  # Only an agent's latest prose on a matter is ever judged.
            db.execute("DELETE FROM desk_queue WHERE peer = ? AND stream IS ?", (peer, event.stream))
        db.execute("INSERT INTO desk_queue VALUES (?, ?, ?, ?)", (seq, message.citation, peer, event.stream))

    if voids_questions(data):
        db.execute("UPDATE questions SET state = 'void' WHERE about = ? AND state != 'answered'", (event.stream,))
    match data:
        case events.OwnerSaid():
            enqueue(data.message, None)
        case events.Heard(verb=None, judged_by=None) | events.Unattributed():
            enqueue(data.message, data.message.nick)
        case events.Closed():
            db.execute("DELETE FROM desk_queue WHERE peer = ? AND stream = ?", (data.message.nick, event.stream))
        case events.Handled():
            db.execute("DELETE FROM desk_queue WHERE peer IS ? AND citation = ?", (data.peer, data.citation))
        case events.QuestionAsked():
            db.execute("INSERT INTO questions VALUES (?, ?, ?, 'open', 0, NULL)", (seq, data.id, data.about))
        case events.QuestionAnswered():
            db.execute("UPDATE questions SET state = 'answered' WHERE id = ?", (data.id,))
            db.execute("DELETE FROM desk_queue WHERE peer IS NULL AND citation = ?", (data.message.citation,))
            enqueue(data.message, None)
        case events.QuestionExpired():
            db.execute("UPDATE questions SET state = 'expired' WHERE id = ?", (data.id,))
        case events.PermissionAsked():
            db.execute(
                "INSERT INTO permissions (seq, id, digest, agent, waits_until) VALUES (?, ?, ?, ?, ?)",
                (seq, data.id, data.digest, data.agent, datetime.fromisoformat(data.until).timestamp()),
            )
        case events.PermissionAnswered():
            db.execute("UPDATE permissions SET answer_seq = ?, waits_until = NULL WHERE id = ?", (seq, data.id))
        case events.PermissionEnded():
            db.execute("UPDATE permissions SET end_seq = ?, waits_until = NULL WHERE id = ?", (seq, data.id))
        case events.OwnerTold():
            db.executemany("INSERT OR IGNORE INTO outbox VALUES (?, ?)", [(seq, target) for target in data.targets])
            if data.about == "permission":
                db.execute("UPDATE permissions SET told = 1 WHERE id = ?", (data.key,))
            if data.about == "question":
                id, _, stage = data.key.partition(" ")
                db.execute(
                    "UPDATE questions SET told = ?, told_at = coalesce(told_at, ?) WHERE id = ?",
                    (int(stage) + 1, event.at, id),
                )
        case events.NoticesSettled():
            db.executemany(
                "DELETE FROM outbox WHERE seq = ? AND target = ?", [(notice, data.target) for notice in data.notices]
            )
        case events.SetAside():
            db.executemany(
                "INSERT OR REPLACE INTO set_aside VALUES (?, ?, ?)", [(key, seq, data.until) for key in data.keys]
            )
