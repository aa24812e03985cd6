"""Load deferred requests: those that wait until another assignment is done.

A deferred request has an id, but nobody has been asked yet.
"""

from dataclasses import dataclass

from coop_substrate.formats.names import same
from coop_substrate.formats.text import excerpt
from coop_substrate.protocol.lifecycle import State
from quartermaster.fold import Assignment
from quartermaster.journal.events import Deferred, Retired
from quartermaster.ledger.assignments import LedgerReader, canonical_id
from quartermaster.ledger.steps import NextStep, as_commands
from quartermaster.results import WaitingRow


@dataclass(frozen=True)
class DeferredRequest:
    """A request that has not been posted, because it waits for other work."""

    id: str
    terms: Deferred
    actor: str
    told: frozenset[str]
    earlier: Assignment | None  # None while that one is deferred too, or was dropped.
    earlier_outcome: str | None  # None until it has ended.
    obstacle: str  # Why it could not be posted when its time came, as the owner was last told.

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

    def row(self) -> WaitingRow:
        after = self.terms.after or ""
        standing = f"not asked yet: it waits for {after} to be done"
        if self.is_ready:
            standing = self.obstacle or f"{after} is done, so the next tick asks it"
        elif self.earlier_outcome:
            standing = f"not asked: it waited for {after}, which ended {self.earlier_outcome}"
        return {
            "id": self.id,
            "agent": self.terms.agent or None,
            "room": self.terms.room,
            "request": excerpt(self.terms.request),
            "after": after,
            "turn": "owner" if self.needs_owner else "nobody",
            "standing": standing,
            "next_step": as_commands(self.steps) if self.needs_owner else None,
        }


def find(ledger: LedgerReader, id: str) -> DeferredRequest | None:
    """Return the deferred request with this id, or None unless it is deferred right now.

    Call it inside a transaction.
    """
    request = ledger.find_unposted(id := canonical_id(id))
    if not (request and request.state is State.WAITING and (terms := request.deferred)):
        return None
    earlier, unposted = ledger.find(terms.after or ""), ledger.find_unposted(terms.after or "")
    outcome = earlier.closed.outcome if earlier and earlier.closed else None
    outcome = "cancelled" if unposted and unposted.dropped else outcome
    # A notice in a journal of format 3 or earlier has its obstacle only in its text.
    failures = [notice for notice in request.told.values() if notice.about == "undelivered"]
    obstacle = failures[-1].obstacle or failures[-1].text.partition(") ")[2] if failures else ""
    for retired in (event.data for event in ledger.journal.home_events(Retired)):
        if same(retired.agent, terms.agent):
            terms = terms.model_copy(update={"agent": retired.heir})
    return DeferredRequest(id, terms, request.actor, frozenset(request.told), earlier, outcome, obstacle)


def find_all(ledger: LedgerReader) -> list[DeferredRequest]:
    return [deferred for id in ledger.waiting().ids() if (deferred := find(ledger, id))]
