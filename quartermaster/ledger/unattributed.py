"""Find agents' messages that name no assignment, and have not been attributed to one. Use it inside a transaction."""

from coop_substrate.formats.text import excerpt
from quartermaster.fold import body_of
from quartermaster.journal.events import StoredMessage, Unattributed
from quartermaster.journal.projections import IS_OPEN
from quartermaster.journal.store import Journal
from quartermaster.results import LooseWord


def unattributed_messages(journal: Journal, agent: str | None, after_seq: int) -> list[tuple[int, StoredMessage]]:
    """Return those of one agent, or of all, after an event. Each comes with its seq, and the oldest is first."""
    condition = "seq IN (SELECT seq FROM loose_words WHERE seq > ?1 AND (?2 IS NULL OR agent = ?2))"
    found = journal.select(condition, after_seq, agent)
    return [(event.seq, event.data.message) for event in found if isinstance(event.data, Unattributed)]


def unattributed_about_open_work(journal: Journal, most: int) -> list[StoredMessage]:
    """Return the latest that came after some open work of their agent's, oldest first."""
    is_after = f"SELECT 1 FROM assignment_index WHERE {IS_OPEN} AND agent = said.agent AND opened_seq < said.seq"
    latest = f"SELECT seq FROM loose_words AS said WHERE EXISTS ({is_after}) ORDER BY seq DESC LIMIT ?"
    found = journal.select(f"seq IN ({latest})", most)
    return [event.data.message for event in found if isinstance(event.data, Unattributed)]


def unattributed_row(said: StoredMessage) -> LooseWord:
    return {"agent": said.nick, "message": said.citation, "at": said.at, "text": excerpt(body_of(said))}
