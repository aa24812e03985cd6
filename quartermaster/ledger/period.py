"""Query what the journal has recorded in a recent period. None of these reads what came before it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import takewhile
from typing import NamedTuple

from typing_extensions import TypedDict

from coop_substrate.formats.times import iso
from quartermaster.journal.events import (
    Closed,
    Dropped,
    Landed,
    LandingFailed,
    Ruled,
    StoredMessage,
    UsageReported,
    WithMessage,
)
from quartermaster.journal.store import Journal
from quartermaster.ledger.acceptance import PASSED, STUCK, Acceptance, Stage, acceptance_of
from quartermaster.ledger.assignments import LedgerReader


class Ending(NamedTuple):
    """Work that has been accepted or skipped, or has got stuck, and the message that decided it."""

    acceptance: Acceptance
    message: StoredMessage
    at: str


class Spend(TypedDict):
    turns: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None  # None unless some turn reported a cost.
    turns_without_cost: int


def seq_before(journal: Journal, moment: datetime) -> int:
    """Return the seq of the last event recorded before a moment, or 0. It searches back from the newest."""
    row = journal.db.execute("SELECT seq FROM events WHERE at < ? ORDER BY seq DESC LIMIT 1", (iso(moment),)).fetchone()
    return int(row[0]) if row else 0


def endings(ledger: LedgerReader, after_seq: int) -> list[Ending]:
    """List the work that has ended since an event, and still stands so, oldest first.

    Work counts once, as its latest attempt, however many reviews and reworks it took. Call it inside a transaction.
    """
    kinds = Closed.kind, Ruled.kind, Dropped.kind, Landed.kind, LandingFailed.kind
    found: dict[str, Ending] = {}
    for event in list(ledger.journal.select("seq > ? AND +kind IN (?, ?, ?, ?, ?)", after_seq, *kinds)):
        acceptance = acceptance_of(ledger, event.stream or "")
        if acceptance.stage in (*PASSED, *STUCK) and (decision := _decided_by(ledger, acceptance)):
            if event.data == (_landing_of(acceptance) or decision):
                at = event.at if _landing_of(acceptance) else decision.message.at
                found[acceptance.id] = Ending(acceptance, decision.message, at)
    return list(found.values())


def _landing_of(acceptance: Acceptance) -> Landed | LandingFailed | None:
    """Return how a change's landing has ended, if that is what brought it to its stage."""
    if not (work := acceptance.work):
        return None
    return work.landing.failed if acceptance.stage is Stage.UNLANDED else work.landing.landed


def _decided_by(ledger: LedgerReader, acceptance: Acceptance) -> WithMessage | None:
    """Return the ruling, the close or the withdrawal that brought ended work to its stage."""
    _, id, work, review = acceptance
    if work:
        return work.ruling or (review and review.closed) or work.closed
    request = ledger.find_unposted(id)
    return (request.ruling or request.dropped) if request else None


def turns(journal: Journal, after_seq: int) -> list[UsageReported]:
    """Return the usage of each turn that has been reported since an event, the brain's too."""
    return [event.data for event in journal.home_events(UsageReported, after_seq)]


def costs_since(journal: Journal, moment: datetime) -> Iterator[tuple[datetime, str, float]]:
    """Yield when each cost was reported since a moment, by whom, and its dollars. The newest comes first."""
    fields = "at, json_extract(data, '$.agent'), json_extract(data, '$.cost_usd')"
    query, first = f"SELECT {fields} FROM events WHERE stream IS NULL AND kind = ? ORDER BY seq DESC", iso(moment)
    for at, agent, dollars in takewhile(lambda row: row[0] >= first, journal.db.execute(query, (UsageReported.kind,))):
        if dollars:
            yield datetime.fromisoformat(at), agent, dollars


def spend_of(reported: list[UsageReported]) -> Spend:
    costs = [turn.cost_usd for turn in reported if turn.cost_usd is not None]
    return {
        "turns": len(reported),
        "input_tokens": sum(turn.input_tokens for turn in reported),
        "output_tokens": sum(turn.output_tokens for turn in reported),
        "cost_usd": round(sum(costs), 6) if costs else None,
        "turns_without_cost": len(reported) - len(costs),
    }


def spend_by_agent(reported: Iterable[UsageReported]) -> dict[str, Spend]:
    by_agent = defaultdict(list)
    for turn in reported:
        by_agent[turn.agent].append(turn)
    return {agent: spend_of(own) for agent, own in by_agent.items()}
