"""Say how done work stands until it is accepted, and find what only the owner can move on."""

from typing import NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import counted
from coop_substrate.rooms.stamp import new_nonce
from quartermaster.fold import Assignment
from quartermaster.journal.review_projections import order_nonce
from quartermaster.ledger import authorship, dead_ends, goals, landing_text, stuck
from quartermaster.ledger.acceptance import IMPASSES, Acceptance, Stage, acceptance_of, stand_in
from quartermaster.ledger.assignments import LedgerReader
from quartermaster.ledger.snapshot import Snapshot
from quartermaster.ledger.status_text import quoted
from quartermaster.ledger.steps import NextStep
from quartermaster.results import RoundRow

TO_POST = (Stage.NEEDS_REVIEW, Stage.NEEDS_REWORK)


class Impasse(NamedTuple):
    """Done work that is not accepted, and will not be unless the owner acts."""

    work: Assignment
    kind: str  # rejected, unreviewed or unlanded.
    key: str
    text: str
    steps: tuple[NextStep, ...]


def due(ledger: LedgerReader) -> list[Acceptance]:
    """List the done work that needs a review, a rework or the owner. Call it inside a transaction."""
    found = {id: acceptance_of(ledger, id) for id in ledger.awaiting_review_step().ids()}
    for change in ledger.live_changes(failed_only=True):
        failed = acceptance_of(ledger, ledger.attempts_in(change).ids()[-1])
        found[failed.id] = failed
    return [acceptance for id, acceptance in found.items() if acceptance.id == id and not _is_held(ledger, acceptance)]


def _is_held(ledger: LedgerReader, acceptance: Acceptance) -> bool:
    """Return whether the review or the rework that is due must wait for its goal's budget."""
    goal = acceptance.work.terms.goal if acceptance.work else None
    return acceptance.stage in TO_POST and goals.refusal_to_post(ledger.journal, goal) is not None


def next_nonce(acceptance: Acceptance) -> str:
    """Return the nonce of the review or the rework that is to be posted."""
    stage, _, work, review = acceptance
    assert work and work.closed
    if stage is Stage.NEEDS_REWORK and not acceptance.is_rejected:
        return new_nonce(f"failed landing {work.closed.message.citation}")
    if order := work.review_order if stage is Stage.NEEDS_REVIEW else work.ruling:
        return order_nonce(order.message)
    return new_nonce(f"{stage} {((review and review.closed) or work.closed).message.citation}")


def obstacle_key(acceptance: Acceptance) -> str:
    return f"{acceptance.id} unposted {next_nonce(acceptance)}"


def known_obstacle(snapshot: Snapshot, acceptance: Acceptance) -> str:
    """Say why the review or the rework can't be posted, as far as the roster shows. Empty if it may be."""
    work = acceptance.work
    assert work
    nick = work.reviewer or "" if acceptance.stage is Stage.NEEDS_REVIEW else work.agent
    if dead_end := dead_ends.removed_agent(snapshot, nick):
        return f"{dead_end.agent} has been removed."
    try:
        if acceptance.stage is Stage.NEEDS_REVIEW:
            authorship.check_not_author(snapshot, nick, work.id)
    except Refusal as refusal:
        return refusal.reason
    return ""


def impasse_of(snapshot: Snapshot, acceptance: Acceptance, obstacle: str | None = None) -> Impasse | None:
    """Return why done work needs the owner, if it does. Call it inside a transaction.

    `obstacle` is why its review or rework could not be posted just now.
    """
    stage, id, work, review = acceptance
    if not (work and work.closed):
        return None
    approve, review_again = NextStep("overrule", id), NextStep("review", id)
    if stage in TO_POST:
        key = obstacle_key(acceptance)
        if not (why := obstacle or known_obstacle(snapshot, acceptance) or work.obstacles.get(key)):
            return None
        if stage is Stage.NEEDS_REVIEW:
            text = f"done, but its review can't be asked. {why}"
            return Impasse(work, Stage.UNREVIEWED.value, key, text, (review_again, approve))
        text = f"{_rejection(acceptance)}, and it can't be sent back. {why}"
        kind, alternative = (
            (Stage.REJECTED, approve) if acceptance.is_rejected else (Stage.UNLANDED, NextStep("discard", id))
        )
        return Impasse(work, kind.value, key, text, (NextStep("redo_by", id, "TEXT"), alternative))
    if stage not in IMPASSES:
        return None
    key = f"{id} {stage} {review.id if review else ''}"
    if stage is Stage.UNLANDED and work.landing.order:  # Each new try that fails is news.
        key += f" {work.landing.order.message.citation}"
    return Impasse(work, stage.value, key, describe(work, acceptance), acceptance.next_steps)


def impasses(snapshot: Snapshot) -> list[Impasse]:
    """List the done work that waits for the owner's decision, unless it has an item for holding up other work.

    Call it inside a transaction.
    """
    found = [impasse for acceptance in due(snapshot.ledger) if (impasse := impasse_of(snapshot, acceptance))]
    holding_up = stuck.causes(snapshot.ledger) if found else {}
    return [impasse for impasse in found if impasse.work.id not in holding_up]


def describe(work: Assignment, acceptance: Acceptance) -> str:
    """Say how far done work has come towards being accepted."""
    assert work.closed
    stage, id, _, review = acceptance
    if id != work.id:
        ending = "is under way" if stage is Stage.UNDER_WAY else _ENDINGS.get(stage, f"is {stage}")
        return f"sent back as {id}, which {ending}"
    result, by = quoted(work.closed.message), f"{review.agent} ({review.id})" if review else ""
    match stage:
        case Stage.NEEDS_REVIEW:
            return f"done, to be reviewed by {work.reviewer}{result}"
        case Stage.IN_REVIEW:
            return f"done, in review by {by}{result}"
        case Stage.NEEDS_REWORK:
            return f"{_rejection(acceptance)}, to be sent back"
        case Stage.TO_LAND | Stage.PUSHED:
            return f"done, and {'pushed' if stage is Stage.PUSHED else 'in the landing queue'}{result}"
        case Stage.UNLANDED:
            return f"{_rejection(acceptance)}, after {counted(work.terms.failed_landings or 0, 'rework')}"
        case Stage.CANCELLED if work.ruling and work.ruling.ruling == "discard":
            return f"discarded by {work.ruling.message.nick}"
        case Stage.ACCEPTED if work.landing.landed:
            return f"{landing_text.describe_landed(work)}{result}"
        case Stage.ACCEPTED:
            return f"done, and approved by {work.ruling.message.nick if work.ruling else by}{result}"
        case Stage.REJECTED if review and review.closed:
            rounds = counted(work.terms.round or 1, "round")
            return f"{_rejection(acceptance)} after {rounds}{quoted(review.closed.message, 300)}"
        case Stage.UNREVIEWED if review and review.closed:
            return f"done, but its review by {by} ended {review.closed.outcome}, with no verdict that counts"
    return f"{stage}{result}"


_ENDINGS = {
    Stage.NEEDS_REVIEW: "is to be reviewed",
    Stage.IN_REVIEW: "is in review",
    Stage.NEEDS_REWORK: "is to be sent back too",
    Stage.TO_LAND: "has yet to land",
    Stage.UNLANDED: "failed to land",
    Stage.FAILED: "failed",
    Stage.UNREVIEWED: "got no verdict",
}


def _rejection(acceptance: Acceptance) -> str:
    _, _, work, review = acceptance
    if work and work.landing.failed and not acceptance.is_rejected:
        return f"done, but it {landing_text.describe_failure(work.landing.failed)}"
    if work and work.ruling:
        return f"rejected by {work.ruling.message.nick}"
    return f"rejected by {review.agent} ({review.id})" if review else "rejected"


def verdict_on(ledger: LedgerReader, work: Assignment) -> str | None:
    """Return the verdict that this very attempt has had: the owner's, or else its latest review's."""
    if work.ruling and work.ruling.is_verdict:
        return work.ruling.ruling
    if work.closed and work.closed.verdict == "reject":
        return work.closed.verdict
    return next((review.closed.verdict for review in ledger.reviews_of(work.id).load(1) if review.closed), None)


def as_news(ledger: LedgerReader, closed: Assignment) -> Assignment | None:
    """Return the work that has finished with this close, if any. Reviewed work finishes once, with its approval.

    A change finishes only once it has landed.
    """
    assert closed.closed
    if closed.closed.has_changes and closed.closed.verdict != "reject":
        return closed if closed.landing.landed else None
    if closed.terms.review_of:
        work = ledger.find(closed.terms.review_of) if closed.closed.verdict == "approve" else None
        return None if work and work.closed and work.closed.has_changes else work
    return None if closed.needs_acceptance and closed.reviewer else closed


def rounds_of(ledger: LedgerReader, work: Assignment) -> list[RoundRow]:
    """List every attempt at reviewed work, each followed by its reviews. Empty for plain work."""
    if not (work.reviewer or work.terms.review_of or (work.terms.change and work.terms.redo_of)):
        return []
    attempts = authorship.attempts(ledger, stand_in(ledger, work.terms.review_of or work.id))
    return [
        {
            "id": part.id,
            "agent": part.party,
            "round": part.terms.round or 1,
            "review_of": part.terms.review_of,
            "ending": (part.closed.verdict or part.closed.outcome) if part.closed else None,
        }
        for attempt in attempts
        for part in (attempt, *reversed(ledger.reviews_of(attempt.id).load()))
    ]
