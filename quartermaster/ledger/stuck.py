"""Find the forerunners that only the owner can move on, and the work that each holds up. Use it in a transaction."""

from dataclasses import dataclass
from typing import NamedTuple

from coop_substrate.formats.text import counted
from quartermaster.journal.events import StoredMessage
from quartermaster.journal.projections import number_of
from quartermaster.ledger import deferred, graph, landing_text
from quartermaster.ledger.acceptance import STUCK, Acceptance, Stage, acceptance_of
from quartermaster.ledger.assignments import LedgerReader
from quartermaster.ledger.deferred import MOST_NAMED, DeferredRequest, how_it_stands
from quartermaster.ledger.status_text import quoted
from quartermaster.ledger.steps import NextStep

KIND = "stranded"
_MOST_OFFERED = 3  # Stuck forerunners of one request for which its item spells out the commands.


class Cause(NamedTuple):
    """Stuck work that requests wait for."""

    acceptance: Acceptance
    awaited_as: tuple[str, ...]  # The ids by which they name it: its own, a review's, or one that it stands in for.

    @property
    def occasion(self) -> str:
        """The id of what ended last. It is another each time that the work gets stuck anew."""
        return self.acceptance.review.id if self.acceptance.review else self.acceptance.id


@dataclass(frozen=True)
class Holdup:
    """One item of the owner inbox: stuck work, and all that waits behind it.

    It goes by the stuck work's id, unless just one request waits for that directly. Then it goes by that request's, and
    is also the item for any other stuck work that only that request waits for.
    """

    causes: tuple[Cause, ...]
    only_waiter: DeferredRequest | None

    @property
    def id(self) -> str:
        return self.only_waiter.id if self.only_waiter else self.causes[0].acceptance.id

    def notice_key(self, cause: Cause) -> str:
        is_plain_chain = self.only_waiter and self.only_waiter.terms.forerunners == (cause.occasion,)
        return KIND if is_plain_chain else f"{KIND} {cause.occasion}"  # The first is as stored by earlier releases.

    @property
    def key(self) -> str:
        return f"{self.id} {self.notice_key(self.causes[0])}"

    def was_told(self, ledger: LedgerReader) -> bool:
        """Return whether the owner has had a notice of it, under either id."""
        return any(
            f"{KIND} {cause.occasion}" in _record_of(ledger, cause.acceptance.id)[1]
            or (self.only_waiter and self.notice_key(cause) in self.only_waiter.told)
            for cause in self.causes
        )

    def party(self, ledger: LedgerReader) -> str:
        """Return whose work the item's id names."""
        return _record_of(ledger, self.id)[0]

    def describe(self, ledger: LedgerReader) -> tuple[str, tuple[NextStep, ...]]:
        """Return the item's text, and the owner's choices."""
        behind = graph.all_behind(ledger, [id for cause in self.causes for id in cause.awaited_as])
        first = self.causes[0].acceptance
        steps = [step for cause in self.causes[:_MOST_OFFERED] for step in cause.acceptance.next_steps]
        drop = NextStep("drop", first.id, str(len(behind)))
        remarks = "".join(_remarks(cause.acceptance) for cause in self.causes[:_MOST_OFFERED])
        if not (waiter := self.only_waiter):
            text = f"{how_it_stands(first.stage)}, and holds up {describe_all(ledger, behind)}"
            return text + remarks, (*steps, drop)
        steps = list(dict.fromkeys([*waiter.steps, *steps]))
        if others := [id for id in behind if id != waiter.id]:
            return f"{waiter.standing}; it holds up {describe_all(ledger, others)}{remarks}", (*steps, drop)
        return waiter.standing + remarks, tuple(steps)


def _record_of(ledger: LedgerReader, id: str) -> tuple[str, set[str]]:
    """Return whose work this is, asked or not, and the keys of the notices about it."""
    if work := ledger.find(id):
        return work.party, work.told
    request = ledger.find_unposted(id)
    assert request and request.deferred
    terms = waiting.terms if (waiting := deferred.find(ledger, id)) else request.deferred
    return terms.party, set(request.told)


def _remarks(acceptance: Acceptance) -> str:
    """Quote the rejection or the failed landing that work is stuck on, which no other notice does. Else ""."""
    if acceptance.stage is Stage.UNLANDED and acceptance.work and (failed := acceptance.work.landing.failed):
        return f"; {acceptance.id} {landing_text.describe_failure(failed)}"
    judge = acceptance.review or acceptance.work
    if not (acceptance.stage is Stage.REJECTED and judge and judge.closed):
        return ""
    return f"; {judge.closed.message.nick} said{quoted(judge.closed.message, 300)}"


def describe_all(ledger: LedgerReader, ids: list[str]) -> str:
    """Return "2 requests: a-2 (ann), a-3 (bob)", naming only the first few."""
    more = f" and {len(ids) - MOST_NAMED:,} more" if ids[MOST_NAMED:] else ""
    return f"{counted(len(ids), 'request')}: {', '.join(graph.label(ledger, id) for id in ids[:MOST_NAMED])}{more}"


def _awaited_in_doubt(ledger: LedgerReader) -> dict[str, Cause]:
    """Return all awaited work that may be stuck, by the id that stands for it."""
    found: dict[str, Cause] = {}
    for id in graph.in_doubt(ledger):
        acceptance = acceptance_of(ledger, id)
        others = found[acceptance.id].awaited_as if acceptance.id in found else ()
        found[acceptance.id] = Cause(acceptance, (*others, id))
    return found


def causes(ledger: LedgerReader) -> dict[str, Cause]:
    """Return the stuck work that something waits for, by the id that stands for it."""
    return {id: cause for id, cause in _awaited_in_doubt(ledger).items() if cause.acceptance.stage in STUCK}


def holdups(ledger: LedgerReader) -> list[Holdup]:
    by_item: dict[str, list[Cause]] = {}
    for id, cause in sorted(causes(ledger).items(), key=lambda item: number_of(item[0])):
        waiters = graph.first_waiters(ledger, cause.awaited_as, 2)
        by_item.setdefault(id if waiters[1:] else waiters[0], []).append(cause)
    return [Holdup(tuple(shared), deferred.find(ledger, id)) for id, shared in by_item.items()]


def held_up_by(ledger: LedgerReader, id: str) -> list[str]:
    """Return every request that waits for this work, by whichever of its ids, directly or not."""
    cause = _awaited_in_doubt(ledger).get(acceptance_of(ledger, id).id)
    return graph.all_behind(ledger, [id, *(cause.awaited_as if cause else ())])


def covered_by(ledger: LedgerReader, id: str) -> list[str]:
    """Return what else the item with this id is about: what waits for it, and stuck work that it waits for."""
    waiter = deferred.find(ledger, id)
    return [*held_up_by(ledger, id), *(earlier.acceptance.id for earlier in (waiter.stuck if waiter else ()))]


def ending_of(ledger: LedgerReader, id: str) -> StoredMessage | None:
    """Return the message on which work was closed or dropped, if it was."""
    work, request = ledger.find(id), ledger.find_unposted(id)
    ending = work.closed if work else request.dropped if request else None
    return ending.message if ending else None
