"""Work out whether work is accepted, which is what `--after` and a goal wait for.

Work is accepted once it has closed `done`, which its check must pass for, its reviewer has approved, and its change has
landed: each only if it has one. Once it is taken up again, by a rework or by the owner's redo, the latest assignment
stands in for it.
"""

from enum import StrEnum
from typing import NamedTuple

from quartermaster.fold import Assignment
from quartermaster.journal.events import StoredMessage
from quartermaster.journal.review_projections import order_nonce
from quartermaster.ledger.assignments import LedgerReader
from quartermaster.ledger.steps import NextStep, land_step

MOST_ROUNDS = 3  # Of review, before the owner is asked.
MOST_FAILED_LANDINGS = 2  # That go back to the author, before the owner is asked.


class Stage(StrEnum):
    """How far work has come towards being accepted."""

    UNDER_WAY = "under_way"  # It is open, or not asked yet.
    NEEDS_REVIEW = "needs_review"  # The next tick asks its reviewer.
    IN_REVIEW = "in_review"
    NEEDS_REWORK = "needs_rework"  # The next tick sends it back to its author.
    TO_LAND = "to_land"  # Its change waits for the owner's approval, or is in the landing queue.
    PUSHED = "pushed"
    ACCEPTED = "accepted"
    SKIPPED = "skipped"  # The owner has let what waits for it go ahead without it.
    # From these, only the owner can move it on.
    FAILED = "failed"
    DECLINED = "declined"
    CANCELLED = "cancelled"
    REJECTED = "rejected"
    UNREVIEWED = "unreviewed"  # Its review ended with no verdict.
    UNLANDED = "unlanded"  # Its change has failed to land too often.


PASSED = (Stage.ACCEPTED, Stage.SKIPPED)
STUCK = (Stage.FAILED, Stage.DECLINED, Stage.CANCELLED, Stage.REJECTED, Stage.UNREVIEWED, Stage.UNLANDED)
IMPASSES = (Stage.REJECTED, Stage.UNREVIEWED, Stage.UNLANDED)  # Done, but stuck. They are kinds of inbox item too.
_BY_RULING = {"approve": Stage.ACCEPTED, "skip": Stage.SKIPPED, "cancel": Stage.CANCELLED, "discard": Stage.CANCELLED}


class Acceptance(NamedTuple):
    stage: Stage
    id: str  # Of the assignment that stands for the work now.
    work: Assignment | None = None  # That assignment, once it has been asked.
    review: Assignment | None = None  # Its latest review.

    @property
    def is_rejected(self) -> bool:
        """Whether the owner or the reviewer has rejected this attempt."""
        if self.work and self.work.ruling:
            return self.work.ruling.ruling == "reject"
        return bool(self.review and self.review.closed and self.review.closed.verdict == "reject")

    @property
    def next_steps(self) -> tuple[NextStep, ...]:
        """The owner's choices once the work is stuck, the usual one first."""
        approve, review, skip = NextStep("overrule", self.id), NextStep("review", self.id), NextStep("skip", self.id)
        discard = [NextStep("discard", self.id)] if self.work and self.work.terms.makes_change else []
        if self.stage is Stage.UNLANDED and self.work:
            return NextStep("redo", self.id, "TEXT"), land_step(self.work), *discard, skip
        if self.stage is Stage.UNREVIEWED:
            return review, approve, *discard, skip
        if self.stage is Stage.REJECTED:
            return NextStep("redo", self.id, "TEXT"), approve, *([review] if self.review else []), *discard, skip
        return NextStep("redo", self.id), NextStep("redo_by", self.id), skip


def acceptance_of(ledger: LedgerReader, id: str) -> Acceptance:
    """Return how the work with this id stands. A review stands as what it reviews. Call it inside a transaction."""
    asked = ledger.find(id)
    id = stand_in(ledger, (asked and asked.terms.review_of) or id)
    if not (work := ledger.find(id)):
        request = ledger.find_unposted(id)
        if request and request.dropped and request.ruling:
            return Acceptance(_BY_RULING.get(request.ruling.ruling, Stage.CANCELLED), id)
        return Acceptance(Stage.CANCELLED if request and request.dropped else Stage.UNDER_WAY, id)
    work = _preferred_by_owner(ledger, work) or work
    is_superseded = work.review_order and not _is_carried_out(ledger, work.review_order.message)
    review = None if is_superseded else next(iter(ledger.reviews_of(work.id).load(1)), None)
    return Acceptance(_stage(work, review), work.id, work, review)


def _preferred_by_owner(ledger: LedgerReader, rework: Assignment) -> Assignment | None:
    """Return the work before a rework that did not end done, if the owner has ruled on that work instead."""
    if not (rework.terms.redo_of and rework.closed and rework.closed.outcome != "done"):
        return None
    earlier = ledger.find(rework.terms.redo_of)
    return earlier if earlier and earlier.ruling and earlier.ruling.cancels == rework.id else None


def _is_carried_out(ledger: LedgerReader, order: StoredMessage) -> bool:
    """Return whether the review or the rework that a line of the owner's calls for has been asked."""
    return ledger.find(ledger.id_with_nonce(order_nonce(order))) is not None


def stand_in(ledger: LedgerReader, id: str) -> str:
    """Return the id of the latest assignment that takes this one up again, or else its own."""
    seen = {id}
    while (later := "".join(ledger.redos_of(id).ids(1))) and later not in seen:
        seen.add(id := later)
    return id


def _stage(work: Assignment, review: Assignment | None) -> Stage:
    if work.landing.landed:  # Whatever was ruled meanwhile, it is on the target.
        return Stage.ACCEPTED
    stage = _stage_before_landing(work, review)
    if not (stage is Stage.ACCEPTED and work.closed and work.closed.has_changes):
        return stage
    if work.landing.failed:
        return Stage.NEEDS_REWORK if (work.terms.failed_landings or 0) < MOST_FAILED_LANDINGS else Stage.UNLANDED
    return Stage.PUSHED if work.landing.pushed else Stage.TO_LAND


def _stage_before_landing(work: Assignment, review: Assignment | None) -> Stage:
    if not work.closed:
        return Stage.UNDER_WAY
    if work.ruling and work.ruling.ruling in _BY_RULING:
        return _BY_RULING[work.ruling.ruling]
    if work.closed.outcome != "done":
        return Stage(work.closed.outcome)
    if work.ruling:
        return Stage.NEEDS_REWORK
    if work.closed.verdict == "reject":  # Its own agent said so, and not in a review: there is nothing to send back.
        return Stage.REJECTED
    if not review:
        return Stage.NEEDS_REVIEW if work.reviewer else Stage.ACCEPTED
    if not review.closed:
        return Stage.IN_REVIEW
    if review.closed.verdict == "reject":
        return Stage.NEEDS_REWORK if (work.terms.round or 1) < MOST_ROUNDS else Stage.REJECTED
    return Stage.ACCEPTED if review.closed.verdict else Stage.UNREVIEWED
