"""Queries on the owner's side of the journal: messages to handle, notices to send, and items set aside."""

from collections.abc import Iterator
from datetime import datetime

from quartermaster.journal.events import Event
from quartermaster.journal.store import Journal


def oldest_owner_message(journal: Journal) -> Event | None:
    """Return the oldest message of the owner's that has not been handled."""
    return next(journal.select("seq = (SELECT min(seq) FROM desk_queue WHERE peer IS NULL)"), None)


def queued_owner_message(journal: Journal, citation: str) -> Event | None:
    return next(
        journal.select("seq IN (SELECT seq FROM desk_queue WHERE peer IS NULL AND citation = ?)", citation), None
    )


def showing_with_nonce(journal: Journal, nonce: str) -> Event | None:
    """Return the notice or reply that was posted with this nonce, if it showed any assignment or question."""
    condition = "kind IN ('owner_told', 'handled') AND json_extract(data, '$.shown.nonce') = ?"
    return next(journal.select(condition, nonce, order="seq DESC LIMIT 1"), None)


def showings_of(journal: Journal, id: str, after_seq: int, before_seq: int) -> Iterator[Event]:
    """Yield the notices and replies between two events that showed an assignment or a question, the newest first."""
    condition = "seq > ? AND seq < ? AND kind IN ('owner_told', 'handled') AND json_extract(data, ?) IS NOT NULL"
    return journal.select(condition, after_seq, before_seq, f'$.shown.versions."{id}"', order="seq DESC")


def unjudged_prose(journal: Journal) -> list[Event]:
    """Return agents' latest unhandled prose on each matter, where it came after some open work of theirs."""
    oldest_open = """SELECT min(opened_seq) FROM assignment_index
    WHERE closed_seq IS NULL AND opened_seq IS NOT NULL AND agent = peer"""
    return list(journal.select(f"seq IN (SELECT seq FROM desk_queue WHERE peer IS NOT NULL AND seq > ({oldest_open}))"))


def said_to_owner_before(journal: Journal, seq: int) -> Iterator[Event]:
    """Yield the notices and replies among the 500 events before this one, the newest first."""
    condition = "seq < ? AND seq > ? AND kind IN ('owner_told', 'handled')"
    return journal.select(condition, seq, seq - 500, order="seq DESC")


def notices_after(journal: Journal, seq: int) -> Iterator[Event]:
    return journal.select("seq > ? AND +kind = 'owner_told'", seq)


def begin_turn(journal: Journal, mark: str, cause: str) -> tuple[int, bool]:
    """Note that a brain's turn begins. Return the journal's head at its first try, and whether this is a later one."""
    earlier, _, head = (journal.mark(mark) or "").rpartition(" ")
    began_at = int(head) if (again := earlier == cause) else journal.head().seq
    journal.set_mark(mark, f"{cause} {began_at}")
    return began_at, again


def outbox_counts(journal: Journal) -> dict[str, int]:
    """Count the notices that wait for each target."""
    return dict(journal.db.execute("SELECT target, count(*) FROM outbox GROUP BY 1"))


def outbox_for(journal: Journal, target: str) -> list[Event]:
    return list(journal.select("seq IN (SELECT seq FROM outbox WHERE target = ?)", target))


def snoozed_until(journal: Journal, key: str) -> datetime | None:
    row = journal.db.execute("SELECT until FROM set_aside WHERE key = ?", (key,)).fetchone()
    return datetime.fromisoformat(row[0]) if row and row[0] else None


def is_set_aside(journal: Journal, key: str, now: datetime) -> bool:
    row = journal.db.execute("SELECT until FROM set_aside WHERE key = ?", (key,)).fetchone()
    return row is not None and (row[0] is None or datetime.fromisoformat(row[0]) > now)
