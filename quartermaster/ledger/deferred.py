"""Load deferred requests: those that wait until other assignments, their forerunners, are accepted.

A deferred request has an id, but nobody has been asked yet.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from coop_substrate.formats.names import same
from coop_substrate.formats.text import excerpt
from coop_substrate.protocol.lifecycle import State
from coop_substrate.protocol.priority import NORMAL, rank
from quartermaster.fold import Assignment
from quartermaster.journal.events import Deferred, Retired
from quartermaster.journal.projections import number_of
from quartermaster.ledger import dead_ends, goals, graph
from quartermaster.ledger.acceptance import IMPASSES, PASSED, STUCK, Acceptance, Stage, acceptance_of
from quartermaster.ledger.assignments import LedgerReader, canonical_id
from quartermaster.ledger.row_links import row_links
from quartermaster.ledger.snapshot import Snapshot
from quartermaster.ledger.steps import NextStep, as_commands
from quartermaster.results import WaitingRow

MOST_NAMED = 10
_HOW_IT_STANDS = {
    Stage.UNDER_WAY: "has not ended",
    Stage.NEEDS_REVIEW: "is yet to be reviewed",
    Stage.IN_REVIEW: "is in review",
    Stage.NEEDS_REWORK: "was sent back",
    Stage.TO_LAND: "has yet to land",
    Stage.PUSHED: "is pushed, and has yet to be merged",
    Stage.UNLANDED: "failed to land",
    Stage.ACCEPTED: "is accepted",
    Stage.SKIPPED: "was skipped",
    Stage.REJECTED: "was rejected",
    Stage.UNREVIEWED: "got no verdict from its reviewer",
}


def how_it_stands(stage: Stage) -> str:
    """Word a stage to follow an id: "is in review", or "ended failed"."""
    return _HOW_IT_STANDS.get(stage, f"ended {stage}")


class Forerunner(NamedTuple):
    """An assignment that a deferred request waits for."""

    id: str
    acceptance: Acceptance
    is_lost: bool = False  # The journal was restored from before it, and no room that could be read shows it.

    @property
    def stage(self) -> Stage:
        return self.acceptance.stage

    @property
    def work(self) -> Assignment | None:
        """The assignment that stands for it now. None while that is deferred too, or was dropped."""
        return self.acceptance.work

    @property
    def name(self) -> str:
        """Its id, and its stand-in's if it has one."""
        return self.id if self.acceptance.id == self.id else f"{self.id} (now {self.acceptance.id})"

    @property
    def needs_acceptance(self) -> bool:
        return bool(self.acceptance.review or (self.work and (self.work.reviewer or self.work.terms.makes_change)))


@dataclass(frozen=True)
class DeferredRequest:
    """A request that has not been posted, because it waits for other work."""

    id: str
    terms: Deferred
    actor: str
    told: frozenset[str]
    forerunners: tuple[Forerunner, ...]
    obstacle: str  # Why it could not be posted when its time came, as the owner was last told.
    priority_revision: int = 0
    amendments: tuple[str, ...] = ()
    held_for: str = ""  # Why its goal lets nothing be posted now.

    @property
    def priority(self) -> str | None:
        return self.terms.priority

    @property
    def request(self) -> str:
        """What is asked, followed by its amendments."""
        if not self.amendments:
            return self.terms.request
        return "\n\n".join([self.terms.request.rstrip("\n"), *(f"amend: {text}" for text in self.amendments)])

    @property
    def stuck(self) -> list[Forerunner]:
        """The forerunners that only the owner can move on."""
        return [earlier for earlier in self.forerunners if earlier.stage in STUCK]

    @property
    def lost(self) -> list[Forerunner]:
        return [earlier for earlier in self.forerunners if earlier.is_lost]

    @property
    def is_ready(self) -> bool:
        return all(earlier.stage in PASSED for earlier in self.forerunners)

    @property
    def needs_owner(self) -> bool:
        return bool(self.stuck or self.lost or (self.obstacle and self.is_ready))

    @property
    def steps(self) -> tuple[NextStep, ...]:
        """What the owner can do about this request, once it needs the owner.

        Going ahead is never the first choice while a reviewer has not let the earlier work pass.
        """
        cancel = NextStep("cancel", self.id)
        if self.is_ready:
            return (cancel,)
        unapproved = [earlier.acceptance for earlier in self.stuck if earlier.stage in IMPASSES]
        return *(unapproved[0].next_steps if unapproved else ()), NextStep("follow_up", self.id, "go ahead"), cancel

    @property
    def standing(self) -> str:
        """What it still waits for, or why it is stuck."""
        if self.held_for and self.is_ready:
            return f"not asked yet: {self.held_for}"
        if not self.forerunners:
            return self.obstacle or "not asked yet: the next tick asks it"
        if self.is_ready:
            return self.obstacle or f"{_subject(self.forerunners)}, so the next tick asks it"
        if self.lost and not self.stuck:
            return f"not asked: it waits for {_names(self.lost)}, of which the restored journal has no record"
        pending = [earlier for earlier in self.forerunners if earlier.stage not in (*PASSED, *STUCK)]
        if not self.stuck:
            notes = [
                f"; {earlier.acceptance.id} {how_it_stands(earlier.stage)}"
                for earlier in pending[:MOST_NAMED]
                if earlier.stage is not Stage.UNDER_WAY
            ]
            return f"not asked yet: it waits for {_names(pending)} to be {_goal(pending)}{''.join(notes)}"
        ended = ", and for ".join(
            f"{earlier.name}, which {how_it_stands(earlier.stage)}" for earlier in self.stuck[:MOST_NAMED]
        )
        unfinished = f"; {_subject(pending, 'not ')} yet, and going ahead does not wait" if pending else ""
        return f"not asked: it waited for {ended}{unfinished}"

    def row(self) -> WaitingRow:
        return {
            "id": self.id,
            "agent": self.terms.agent or None,
            "room": self.terms.room,
            "request": excerpt(self.request),
            "priority": self.priority or NORMAL,
            "after": self.terms.after or "",
            "after_all": list(self.terms.forerunners),
            "turn": "owner" if self.needs_owner else "nobody",
            "standing": self.standing,
            "next_step": as_commands(self.steps) if self.needs_owner else None,
            **row_links(self.terms, self.terms.reviewer),
        }


def _names(forerunners: Sequence[Forerunner]) -> str:
    more = [f"{len(forerunners) - MOST_NAMED:,} more"] if forerunners[MOST_NAMED:] else []
    return " and ".join([*(earlier.name for earlier in forerunners[:MOST_NAMED]), *more])


def _goal(forerunners: Sequence[Forerunner]) -> str:
    """Return the word for what these must be. For plain work, that is done."""
    goal = "accepted" if any(earlier.needs_acceptance for earlier in forerunners) else "done"
    return f"{goal} or skipped" if any(earlier.stage is Stage.SKIPPED for earlier in forerunners) else goal


def _subject(forerunners: Sequence[Forerunner], negation: str = "") -> str:
    """Return "a-1 is done" or "a-1 and a-2 are accepted"."""
    return f"{_names(forerunners)} {'is' if len(forerunners) == 1 else 'are'} {negation}{_goal(forerunners)}"


def find(ledger: LedgerReader, id: str) -> DeferredRequest | None:
    """Return the deferred request with this id, or None unless it is deferred right now.

    Call it inside a transaction, as all that follow.
    """
    request = ledger.find_unposted(id := canonical_id(id))
    if not (request and request.state is State.WAITING and (terms := request.deferred)):
        return None
    forerunners = tuple(_forerunner(ledger, earlier) for earlier in terms.forerunners)
    # A notice in a journal of format 3 or earlier has its obstacle only in its text.
    failures = [notice for notice in request.told.values() if notice.about == "undelivered"]
    obstacle = failures[-1].obstacle or failures[-1].text.partition(") ")[2] if failures else ""
    for retired in (event.data for event in ledger.journal.home_events(Retired)):
        if same(retired.agent, terms.agent):
            terms = terms.model_copy(update={"agent": retired.heir})
    terms, told = terms.model_copy(update={"priority": request.priority}), frozenset(request.told)
    held_for = goals.hold_reason(ledger.journal, terms.goal)
    return DeferredRequest(
        id, terms, request.actor, told, forerunners, obstacle, request.priority_revision, request.amendments, held_for
    )


def _forerunner(ledger: LedgerReader, id: str) -> Forerunner:
    acceptance = acceptance_of(ledger, id)
    is_known = acceptance.work or ((request := ledger.find_unposted(acceptance.id)) and request.deferred)
    return Forerunner(id, acceptance, is_lost=not is_known)


def find_waiting_for_lost_work(ledger: LedgerReader) -> list[DeferredRequest]:
    """Return the requests that wait for work which is not on record, as a goal's step may after a restore."""
    ids = sorted(graph.waiting_for_unknown_work(ledger), key=number_of)
    return [deferred for id in ids if (deferred := find(ledger, id)) and deferred.lost]


def find_all(ledger: LedgerReader) -> list[DeferredRequest]:
    """Return every deferred request. This folds them all, so it is only for listing them."""
    return [deferred for id in ledger.waiting().ids() if (deferred := find(ledger, id))]


def find_ready(ledger: LedgerReader) -> list[DeferredRequest]:
    """Return the requests whose forerunners have all passed: the most urgent first, and then the oldest.

    Those of a goal that has spent its budget are left out.
    """
    has_passed = cache(lambda id: acceptance_of(ledger, id).stage in PASSED)
    held = goals.held_requests(ledger.journal)
    unblocked = {id: forerunners for id, forerunners in graph.unblocked(ledger).items() if id not in held}
    ids = [id for id, forerunners in unblocked.items() if all(map(has_passed, forerunners))]
    ready = [deferred for id in ids if (deferred := find(ledger, id))]
    return sorted(ready, key=lambda deferred: (rank(deferred.priority), number_of(deferred.id)))


def find_orphaned(snapshot: Snapshot) -> list[tuple[DeferredRequest, dead_ends.DeadEnd]]:
    """Return the requests whose agent has been removed, each with that dead end."""
    ledger = snapshot.ledger
    removed = [nick for nick in graph.agents_with_waiting_work(ledger) if dead_ends.removed_agent(snapshot, nick)]
    return [
        (deferred, dead_end)
        for nick in removed
        for id in ledger.waiting(agent=nick).ids()
        if (deferred := find(ledger, id)) and (dead_end := dead_ends.removed_agent(snapshot, deferred.terms.agent))
    ]
