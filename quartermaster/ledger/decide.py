"""Decide what the tick should do about one assignment at a given time. Pure."""

from datetime import datetime, timedelta
from typing import NamedTuple

from coop_substrate.formats.times import iso
from coop_substrate.protocol.lifecycle import OWNERS_TURN
from quartermaster.fold import Assignment

GRACE = timedelta(minutes=2)
MOST_CHASES = 2
LONG_PAUSE = timedelta(hours=6)  # A subscription's five-hour limit is routine. Its weekly one is news.
MOST_NORMALS_WITH_NO_WORD = 10
_ABOUT_SILENCE = ("chase", "late", "no_word", "unclaimed")


class ListeningGap(NamedTuple):
    """A period in which no tick ran, so nobody was listening."""

    since: datetime
    until: datetime


class Action(NamedTuple):
    what: str  # "chase", "cancel", "send_back", "ask_verdict", or what to tell the owner about.
    key: str  # The same until it has been done, so that doing it again after a crash does not double it.


def _has_passed(deadline: datetime, now: datetime, gap: ListeningGap | None) -> bool:
    """Return whether a deadline has passed. One that fell in a gap gets `GRACE` after the gap ends."""
    if gap and gap.since <= deadline < gap.until and gap.until <= now < gap.until + GRACE:
        return False
    return now > deadline


def next_escalation_at(assignment: Assignment, normal: timedelta) -> datetime:
    """Return when the next chase, or the notice that follows the last one, is due.

    That is one, two and three normals after `quiet_from()`, but never within half a normal of the last chase.
    """
    scheduled = assignment.quiet_from() + normal * (min(assignment.overdue_chases, MOST_CHASES) + 1)
    return (
        max(scheduled, assignment.last_overdue_chase_at + normal / 2) if assignment.last_overdue_chase_at else scheduled
    )


def actions_for_owner(assignment: Assignment, now: datetime, gap: ListeningGap | None = None) -> list[Action]:
    """List what about this open assignment needs the owner, whether or not the owner has been told."""
    actions = []
    if (hold := assignment.active_hold(now)) and hold.state in OWNERS_TURN:
        actions.append(Action(hold.state.value, f"{hold.state} {hold.seq}"))
    if assignment.state(now) == "unclaimed" and _has_passed(assignment.claim_by(), now, gap):
        actions.append(Action("unclaimed", f"unclaimed {assignment.clock_seq}"))
    if assignment.due_at and not assignment.closed and _has_passed(assignment.due_at, now, gap):
        actions.append(Action("past_due", "past_due"))
    if assignment.overdue_chases >= MOST_CHASES and (
        f"late {assignment.clock_seq}" in assignment.told or _escalation_is_due(assignment, now, gap)
    ):
        actions += [Action("late", f"late {assignment.clock_seq}")] if assignment.late_by(now) is not None else []
    if assignment.normal and assignment.is_active(now):
        if _has_passed(assignment.late_from() + assignment.normal * MOST_NORMALS_WITH_NO_WORD, now, gap):
            actions.append(Action("no_word", f"no_word {assignment.clock_seq}"))
    return [action for action in actions if not (assignment.held_for and action.what in _ABOUT_SILENCE)]


def long_pause(assignment: Assignment, now: datetime) -> Action | None:
    """Return the notice of a pause that was longer than `LONG_PAUSE` as it began, whether or not it has been told.

    All the work of an agent that is paused until the same time has the same key.
    """
    hold = assignment.active_hold(now)
    if hold and hold.until and hold.until - datetime.fromisoformat(hold.message.at) > LONG_PAUSE:
        return Action("paused", f"paused {assignment.agent} {iso(hold.until)}")
    return None


def _escalation_is_due(assignment: Assignment, now: datetime, gap: ListeningGap | None) -> bool:
    normal = assignment.normal
    return (
        normal is not None
        and bool(assignment.agent)
        and not assignment.held_for
        and assignment.turn(now) == "agent"
        and _has_passed(next_escalation_at(assignment, normal), now, gap)
    )


def decide(assignment: Assignment, now: datetime, gap: ListeningGap | None, *, room_was_read: bool) -> list[Action]:
    """List the actions that are due for an assignment.

    Nothing here closes, stops or reassigns: time can only lead to a question or a notice.
    """
    actions = actions_for_owner(assignment, now, gap)
    if closed := assignment.closed:
        actions.append(Action("cancel", "cancel") if closed.outcome == "cancelled" else Action("closed", "closed"))
    elif assignment.state(now) == "checking" and assignment.check_result():
        actions.append(Action("send_back", "send_back"))
    elif assignment.state(now) == "checking" and assignment.terms.review_of:
        actions.append(Action("ask_verdict", "ask_verdict"))
    elif assignment.said_to_us:
        actions.append(Action("said", f"said {assignment.said_to_us.citation}"))
    if assignment.overdue_chases < MOST_CHASES and _escalation_is_due(assignment, now, gap):
        actions.append(Action("chase", f"chase {assignment.chases}"))
    # If the room could not be read, the agent may have spoken, so it is not treated as silent.
    return [
        action
        for action in actions
        if action.key not in assignment.told and (room_was_read or action.what not in _ABOUT_SILENCE)
    ]
