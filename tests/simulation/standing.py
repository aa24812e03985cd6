"""Whether work is accepted, by the manual's rules and the true order of the rooms' lines. No product code is used."""

from typing import NamedTuple

from simulation.record import Line

PASSED = ("accepted", "skipped")
STUCK = ("failed", "declined", "cancelled", "rejected", "unreviewed", "lost")
MOST_ROUNDS = 3


class Standing(NamedTuple):
    stage: str
    id: str  # Of the attempt that stands for the work.
    review: str | None = None


class Decision(NamedTuple):
    """A line of the owner's about one attempt."""

    line: Line
    word: str  # approve, reject, skip, cancel or reviewer.
    reviewer: str | None = None


def standing_of(record, id):
    """Return how work stands, from the lines that the journal has read. A review stands as what it reviews."""
    if id in record.work and id in record.derived:
        id = record.derived[id].review_of or id
    while later := _taking_up(record, id, "redo_of"):
        decision, has_failed = last_decision(record, id), record.outcome_of(later[-1]) not in (None, "done")
        is_last = not _taking_up(record, later[-1], "redo_of")
        is_ruled_since = decision and decision.word in ("approve", "reject") and _follows(record, decision, later[-1])
        if has_failed and is_last and is_ruled_since:
            break
        id = later[-1]
    order = last_decision(record, id, "reviewer")
    reviews = [review for review in _taking_up(record, id, "review_of") if not _follows(record, order, review)]
    review = reviews[-1] if reviews else None
    return Standing(_stage(record, id, record.work.get(review)), id, review)


def _stage(record, id, review):
    work, decision = record.work.get(id), last_decision(record, id)
    if not (work or id in record.held):
        return "lost"
    if not (work.outcome if work else id in record.dropped):
        return "under way"
    by_decision = {"approve": "accepted", "skip": "skipped", "cancel": "cancelled", "reject": "needs rework"}
    if decision and decision.word in by_decision:
        return by_decision[decision.word]
    if not work or work.outcome != "done":
        return work.outcome if work else "cancelled"
    if work.verdict == "reject":
        return "rejected"
    if not review:
        return "needs review" if reviewer_of(record, id) else "accepted"
    if not review.outcome:
        return "in review"
    if review.verdict == "reject":
        return "needs rework" if work.wish.round < MOST_ROUNDS else "rejected"
    return "accepted" if review.verdict else "unreviewed"


def _taking_up(record, id, link):
    """Return the ids of the reviews, or of the reworks, that an attempt has had, oldest first."""
    linked = [other for other, wish in record.derived.items() if getattr(wish, link) == id]
    return [other for other in linked if other in record.work or other in record.waiting()]


def _follows(record, decision, id):
    """Return whether the owner's line came after this review or rework was first attempted."""
    return bool(decision) and decision.line.order >= record.derived[id].lines_before


def last_decision(record, id, word=None):
    decisions = [decision for decision in record.decisions.get(id, ()) if word in (None, decision.word)]
    return max(decisions, key=lambda decision: decision.line.order, default=None)


def reviewer_of(record, id):
    order = last_decision(record, id, "reviewer")
    return order.reviewer if order else record.wish_for(id).reviewer


def attempts(record, id):
    """Return an attempt's id, and those of the attempts that it takes up again."""
    earlier = record.derived[id].redo_of if id in record.derived else None
    return [id, *(attempts(record, earlier) if earlier else ())]


def waits_for(record, waiter, id):
    """Return whether a held request waits for this attempt, directly or not. Dropped requests still count."""
    for earlier in record.wish_for(waiter).forerunners():
        latest = standing_of(record, earlier).id
        if id in (earlier, latest) or (latest in record.held.keys() - record.work and waits_for(record, latest, id)):
            return True
    return False
