"""Load permission requests from the journal, and tell which of them still wait for the owner."""

from dataclasses import dataclass
from datetime import datetime

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import same
from quartermaster.journal.events import Event, PermissionAnswered, PermissionAsked, PermissionEnded
from quartermaster.journal.store import Journal
from quartermaster.ledger.snapshot import Snapshot
from quartermaster.ledger.steps import NextStep

PENDING = "pending"


@dataclass(frozen=True)
class Permission:
    """One request, with the owner's answer and the runner's receipt if they have come."""

    asked: PermissionAsked
    seq: int
    at: datetime  # When the journal recorded it.
    told: bool  # Whether its notice has been posted at the desk.
    answer: PermissionAnswered | None
    end: PermissionEnded | None
    events: tuple[Event, ...]

    @property
    def id(self) -> str:
        return self.asked.id

    @property
    def version(self) -> str:
        """Its version for rule 9. A restored journal may give the id to another request, but never the digest."""
        return self.asked.digest[:16]

    @property
    def steps(self) -> tuple[NextStep, ...]:
        return NextStep("allow", self.id), NextStep("deny", self.id)


def _select(journal: Journal, condition: str, *values: object) -> list[Permission]:
    query = f"SELECT told, seq, answer_seq, end_seq FROM permissions WHERE {condition} ORDER BY +seq"
    found = []
    for told, *seqs in journal.db.execute(query, values).fetchall():
        events = tuple(journal.event_at(seq) for seq in seqs if seq)
        asked = events[0].data
        assert isinstance(asked, PermissionAsked)
        answer = next((event.data for event in events if isinstance(event.data, PermissionAnswered)), None)
        end = next((event.data for event in events if isinstance(event.data, PermissionEnded)), None)
        at = datetime.fromisoformat(events[0].at)
        found.append(Permission(asked, events[0].seq, at, bool(told), answer, end, events))
    return found


def is_id(text: str) -> bool:
    return text.strip().lower().startswith("p-")


def find(journal: Journal, id: str) -> Permission | None:
    return next(iter(_select(journal, "id = ?", id.strip().lower())), None)


def with_digest(journal: Journal, digest: str) -> Permission | None:
    return next(iter(_select(journal, "digest = ?", digest)), None) if digest.isascii() else None


def get(snapshot: Snapshot, id: str) -> Permission:
    """Return the request with this typed id, or raise a Refusal that lists those that wait."""
    if permission := find(snapshot.ledger.journal, id):
        return permission
    waiting = ", ".join(permission.id for permission in pending(snapshot)[:10])
    hint = f"Waiting now: {waiting}." if waiting else "None is waiting."
    raise Refusal("unknown_id", f'There is no permission request "{id[:40]}". Nothing was done. {hint}')


def next_id(journal: Journal) -> str:
    newest = journal.db.execute("SELECT id FROM permissions ORDER BY seq DESC LIMIT 1").fetchone()
    return f"p-{int(newest[0].removeprefix('p-')) + 1 if newest else 1}"


def count_unanswered(snapshot: Snapshot, agent: str) -> int:
    query = "SELECT count(*) FROM permissions WHERE waits_until > ? AND agent = ?"
    return int(snapshot.ledger.journal.db.execute(query, (snapshot.now().timestamp(), agent)).fetchone()[0])


def pending(snapshot: Snapshot) -> list[Permission]:
    """List the requests that wait for the owner, oldest first. Call it inside a transaction."""
    unanswered = _select(snapshot.ledger.journal, "waits_until > ?", snapshot.now().timestamp())
    return [permission for permission in unanswered if state_of(snapshot, permission) == PENDING]


def state_of(snapshot: Snapshot, permission: Permission) -> str:
    """Return the runner's outcome if it has given one, and else `answered`, `expired`, `withdrawn` or `pending`."""
    if permission.end:
        return permission.end.outcome
    if permission.answer:
        return "answered"
    if datetime.fromisoformat(permission.asked.until) <= snapshot.now():
        return "expired"
    return "withdrawn" if is_called_off(snapshot, permission) else PENDING


def is_called_off(snapshot: Snapshot, permission: Permission) -> bool:
    """Return whether its agent has been removed, or any of its work has been cancelled or passed to another."""
    asked = permission.asked
    return not (snapshot.coop_missing or snapshot.roster.find(asked.agent)) or any(
        not same(work.agent, asked.agent) or (work.closed and work.closed.outcome == "cancelled")
        for work in filter(None, map(snapshot.ledger.find, asked.about))
    )
