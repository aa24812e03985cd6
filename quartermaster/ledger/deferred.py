"""Load deferred requests: those that wait until other assignments, their forerunners, are done.

A deferred request has an id, but nobody has been asked yet.
"""

from dataclasses import dataclass
from typing import NamedTuple

from coop_substrate.formats.names import same
from coop_substrate.formats.text import excerpt
from coop_substrate.protocol.lifecycle import State
from coop_substrate.protocol.priority import NORMAL
from quartermaster.fold import Assignment
from quartermaster.journal.events import Deferred, Retired
from quartermaster.ledger.acceptance import PASSED, STUCK, acceptance_of
from quartermaster.ledger.assignments import LedgerReader, canonical_id
from quartermaster.ledger.steps import NextStep, as_commands
from quartermaster.results import WaitingRow

MOST_WAITERS = 5


class Forerunner(NamedTuple):
    """An assignment that a deferred request waits for."""

    id: str
    work: Assignment | None  # None while that one is deferred too, or was dropped.
    outcome: str | None  # None until it has ended.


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

    @property
    def priority(self) -> str | None:
        return self.terms.priority

    @property
    def earlier_outcome(self) -> str | None:
        """`done` once every forerunner is, or the outcome of the first that ended otherwise. Until then, None."""
        outcomes = [earlier.outcome for earlier in self.forerunners if earlier.outcome != "done"]
        return next(filter(None, outcomes), None) if outcomes else "done"

    @property
    def is_ready(self) -> bool:
        return self.earlier_outcome == "done"

    @property
    def needs_owner(self) -> bool:
        return self.earlier_outcome not in (None, "done") or bool(self.obstacle)

    @property
    def steps(self) -> tuple[NextStep, ...]:
        """What the owner can do about it, once it needs the owner."""
        cancel = NextStep("cancel", self.id)
        return (cancel,) if self.is_ready else (NextStep("follow_up", self.id, "go ahead"), cancel)

    @property
    def standing(self) -> str:
        """What it still waits for, or why it is stuck."""
        if not self.forerunners:
            return self.obstacle or "not asked yet: the next tick asks it"
        if self.is_ready:
            return self.obstacle or f"{_subject(list(self.terms.forerunners))} done, so the next tick asks it"
        pending = [earlier.id for earlier in self.forerunners if not earlier.outcome]
        if not self.earlier_outcome:
            return f"not asked yet: it waits for {' and '.join(pending)} to be done"
        ended = ", and for ".join(
            f"{earlier.id}, which ended {earlier.outcome}"
            for earlier in self.forerunners
            if earlier.outcome not in (None, "done")
        )
        unfinished = f"; {_subject(pending)} not done yet, and going ahead does not wait" if pending else ""
        return f"not asked: it waited for {ended}{unfinished}"

    def row(self) -> WaitingRow:
        return {
            "id": self.id,
            "agent": self.terms.agent or None,
            "room": self.terms.room,
            "request": excerpt(self.terms.request),
            "priority": self.priority or NORMAL,
            "after": self.terms.after or "",
            "after_all": list(self.terms.forerunners),
            "turn": "owner" if self.needs_owner else "nobody",
            "standing": self.standing,
            "next_step": as_commands(self.steps) if self.needs_owner else None,
        }


def _subject(ids: list[str]) -> str:
    """Return "a-1 is" or "a-1 and a-2 are"."""
    return f"{' and '.join(ids)} {'is' if len(ids) == 1 else 'are'}"


def _forerunner(ledger: LedgerReader, id: str) -> Forerunner:
    stage, _, work, _ = acceptance_of(ledger, id)
    return Forerunner(id, work, "done" if stage in PASSED else stage.value if stage in STUCK else None)


def find(ledger: LedgerReader, id: str) -> DeferredRequest | None:
    """Return the deferred request with this id, or None unless it is deferred right now.

    Call it inside a transaction.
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
    return DeferredRequest(id, terms, request.actor, told, forerunners, obstacle, request.priority_revision)


def find_all(ledger: LedgerReader) -> list[DeferredRequest]:
    return [deferred for id in ledger.waiting().ids() if (deferred := find(ledger, id))]


def waiters(ledger: LedgerReader) -> dict[str, tuple[str, ...]]:
    """Return the first few requests that wait for each assignment, as "ID (AGENT)". Call it inside a transaction."""
    found: dict[str, tuple[str, ...]] = {}
    for id in ledger.waiting().ids():
        if (request := ledger.find_unposted(id)) and (terms := request.deferred):
            for earlier in terms.forerunners:
                found[earlier] = (*found.get(earlier, ()), f"{id} ({terms.agent or terms.room})")[:MOST_WAITERS]
    return found
