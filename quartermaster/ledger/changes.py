"""Work out how each change stands. A change is what work in a project leaves: its attempts share one branch.

No state is stored. Call these inside a transaction.
"""

from enum import StrEnum
from itertools import islice
from typing import NamedTuple

from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import one_line
from coop_substrate.protocol.priority import NORMAL, rank
from coop_substrate.roster.projects import Project, Workspace
from quartermaster.fold import Assignment
from quartermaster.journal.projections import number_of
from quartermaster.ledger.acceptance import Acceptance, Stage, acceptance_of
from quartermaster.ledger.assignments import canonical_id
from quartermaster.ledger.snapshot import Snapshot

TRAILER = "Quartermaster-Assignment"
_MOST_TITLE_CHARACTERS = 72


class ChangeState(StrEnum):
    WORKING = "working"
    IN_REVIEW = "in_review"
    READY = "ready"  # It waits for the owner's `land`.
    LANDING = "landing"  # It is in the queue.
    PUSHED = "pushed"
    NEEDS_OWNER = "needs_owner"  # It was rejected, got no verdict, or failed to land, and is not sent back again.
    FAILED = "failed"  # Its agent has failed or declined. The workspace stays for a redo.
    LANDED = "landed"
    UNCHANGED = "unchanged"
    DISCARDED = "discarded"


OVER = (ChangeState.LANDED, ChangeState.UNCHANGED, ChangeState.DISCARDED)
_STATES = {
    **dict.fromkeys((Stage.UNDER_WAY, Stage.NEEDS_REWORK), ChangeState.WORKING),
    **dict.fromkeys((Stage.NEEDS_REVIEW, Stage.IN_REVIEW), ChangeState.IN_REVIEW),
    **dict.fromkeys((Stage.REJECTED, Stage.UNREVIEWED, Stage.UNLANDED), ChangeState.NEEDS_OWNER),
    **dict.fromkeys((Stage.FAILED, Stage.DECLINED), ChangeState.FAILED),
    **dict.fromkeys((Stage.CANCELLED, Stage.SKIPPED), ChangeState.DISCARDED),
    Stage.TO_LAND: ChangeState.READY,
    Stage.PUSHED: ChangeState.PUSHED,
    Stage.ACCEPTED: ChangeState.UNCHANGED,
}


class ChangeRow(TypedDict):
    id: str
    project: str
    branch: str
    state: str
    commit: str | None
    base: str | None
    landed_commit: str | None
    assignment: str  # The attempt that stands for it.
    agent: str | None
    title: str
    priority: str


class Change(NamedTuple):
    first: Assignment
    work: Assignment  # The attempt that stands for it.
    acceptance: Acceptance
    state: ChangeState
    settings: Project | None  # None if the project has been removed.
    is_latest: bool = True  # False if the owner has set a later attempt aside.

    @property
    def id(self) -> str:
        return self.first.terms.change or self.first.id

    @property
    def project(self) -> str:
        return self.work.terms.project or ""

    @property
    def branch(self) -> str:
        return self.work.terms.branch or ""

    @property
    def commit(self) -> str | None:
        """What the host committed as the attempt closed."""
        return self.work.closed.commit if self.work.closed else None

    @property
    def base(self) -> str | None:
        return self.work.closed.base if self.work.closed else None

    @property
    def landed_commit(self) -> str | None:
        return self.work.landing.landed.landed_commit if self.work.landing.landed else None

    @property
    def title(self) -> str:
        """The first line of what was first asked."""
        return one_line(self.first.terms.request.strip().partition("\n")[0], _MOST_TITLE_CHARACTERS)

    def workspace(self, purpose: str = "", commit: str = "") -> Workspace:
        """Return its author's workspace, or a checkout of a commit. Refuses if its project has been removed."""
        if not self.settings:
            raise Refusal(
                "unknown_project",
                f'The project "{self.project}" is no longer in coop.toml.',
                command_hint=f"To go on with {self.id}, add it again: qm project add {self.project} PATH",
            )
        return Workspace(self.settings, self.id, self.branch, purpose, commit)

    def row(self) -> ChangeRow:
        return {
            "id": self.id,
            "project": self.project,
            "branch": self.branch,
            "state": self.state.value,
            "commit": self.commit,
            "base": self.base,
            "landed_commit": self.landed_commit,
            "assignment": self.work.id,
            "agent": self.work.agent or None,
            "title": self.title,
            "priority": self.work.priority or NORMAL,
        }


def find(snapshot: Snapshot, id: str) -> Change | None:
    """Return the change that the assignment with this typed id makes or reviews, if any."""
    named = snapshot.ledger.find(canonical_id(id))
    return _load(snapshot, named.terms.change) if named and named.terms.change else None


def get(snapshot: Snapshot, id: str) -> Change:
    """Return a change as `find` does. Refuses an unknown id, and work that is in no project."""
    work = snapshot.ledger.get(id)
    if change := find(snapshot, work.id):
        return change
    raise Refusal("no_change", f"{work.id} is in no project, so it has no change.", command_hint="See `qm changes`.")


def _load(snapshot: Snapshot, id: str) -> Change | None:
    ledger = snapshot.ledger
    if not (attempts := ledger.attempts_in(id).ids()):
        return None
    latest = ledger.get(attempts[-1])
    acceptance = acceptance_of(ledger, latest.id)
    if not (acceptance.work and acceptance.work.terms.change == id):  # It was over, and a redo has begun another.
        acceptance = Acceptance(Stage.ACCEPTED, latest.id, latest)
    work = acceptance.work or latest
    project = snapshot.roster.projects.get((work.terms.project or "").lower())
    state = ChangeState.LANDED if work.landing.landed else _STATES[acceptance.stage]
    if state is ChangeState.READY and project and _may_land(project, acceptance):
        state = ChangeState.LANDING
    return Change(ledger.get(attempts[0]), work, acceptance, state, project, work is latest)


def _may_land(project: Project, acceptance: Acceptance) -> bool:
    """Return whether the owner's word, or the project's standing setting, lets this very commit land."""
    _, _, work, review = acceptance
    assert work and work.closed
    if work.landing.order and work.landing.order.commit == work.closed.commit:
        return True
    is_approved = work.ruling or (review and review.closed and review.closed.verdict == "approve")
    # The project's check may have been taken away, or its reviewer named, since the work was asked.
    is_assured = is_approved or (project.check and not project.reviewer)
    return project.land == "push" or (project.land == "auto" and bool(is_assured))


def _select(snapshot: Snapshot, ids: list[str]) -> list[Change]:
    return [change for id in sorted(ids, key=number_of) if (change := _load(snapshot, id))]


def with_workspace(snapshot: Snapshot, *, closed_only: bool = False) -> list[Change]:
    """List the changes whose workspace has yet to be removed, oldest first. `closed_only` skips those being written."""
    return _select(snapshot, snapshot.ledger.live_changes(closed_only=closed_only))


def unfinished(snapshot: Snapshot) -> list[Change]:
    """List the changes that may yet land, oldest first."""
    return [change for change in with_workspace(snapshot) if change.state not in OVER]


def everything(snapshot: Snapshot) -> list[Change]:
    """List every change there has been, oldest first."""
    return _select(snapshot, _all_ids(snapshot))


def latest_finished(snapshot: Snapshot, most: int) -> list[Change]:
    """List the newest changes that are over, newest first. No older one is loaded."""
    found = (_load(snapshot, id) for id in sorted(_all_ids(snapshot), key=number_of, reverse=True))
    return list(islice((change for change in found if change and change.state in OVER), most))


def _all_ids(snapshot: Snapshot) -> list[str]:
    return [id for (id,) in snapshot.ledger.journal.db.execute("SELECT id FROM changes")]


def in_queue_order(found: list[Change]) -> list[Change]:
    """Return those that are to land: the most urgent first, and then the oldest."""
    landing = [change for change in found if change.state is ChangeState.LANDING]
    return sorted(landing, key=lambda change: (rank(change.work.priority), number_of(change.id)))


def queue(snapshot: Snapshot, project: str) -> list[Change]:
    """List a project's landing queue, in order."""
    found = in_queue_order(with_workspace(snapshot, closed_only=True))
    return [change for change in found if change.project.lower() == project.lower()]


def that_landed(snapshot: Snapshot, commit: str) -> list[Change]:
    """List the changes that added this commit, named in full, to their target. A squash may hold more than one."""
    rows = snapshot.ledger.journal.db.execute("SELECT id FROM landed_commits WHERE sha = ?", (commit,))
    return [change for id in sorted((id for (id,) in rows), key=number_of) if (change := find(snapshot, id))]


def landed_commits_from(snapshot: Snapshot, digits: str) -> list[str]:
    """List up to two landed commits whose names start with these hexadecimal digits."""
    query = "SELECT DISTINCT sha FROM landed_commits WHERE sha >= ?1 AND sha < ?1 || 'g' LIMIT 2"
    return [sha for (sha,) in snapshot.ledger.journal.db.execute(query, (digits,))]
