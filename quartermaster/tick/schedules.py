"""Schedules: delegations that repeat on a cron line.

Several missed times cause one request, and none is made while the schedule's previous one is open.
"""

from dataclasses import dataclass
from datetime import datetime

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.times import iso
from coop_substrate.rooms.stamp import new_nonce
from quartermaster.dispatch import request
from quartermaster.home.cron import parse_cron
from quartermaster.journal.events import ScheduleAdded, ScheduleRemoved, ScheduleSkipped
from quartermaster.overseer import Overseer
from quartermaster.results import TickResult


@dataclass(frozen=True)
class ActiveSchedule:
    """A schedule that has not been removed, with its next time and its open assignments."""

    terms: ScheduleAdded
    actor: str
    added_at: str
    next_at: datetime | None
    still_open: list[str]


def active_schedules(overseer: Overseer) -> list[ActiveSchedule]:
    """List the active schedules. Call it inside a transaction."""
    journal, found = overseer.journal, []
    removed = {event.data.id for event in journal.home_events(ScheduleRemoved)}
    for event in list(journal.home_events(ScheduleAdded)):
        if (terms := event.data).id not in removed:
            last = datetime.fromisoformat(journal.mark(f"schedule {terms.id}") or event.at)
            next_at = parse_cron(terms.cron).next_after(last, overseer.config.timezone)
            still_open = overseer.ledger.unfinished_from(terms.id).ids()
            found.append(ActiveSchedule(terms, event.actor, event.at, next_at, still_open))
    return found


def next_id(overseer: Overseer) -> str:
    return f"s-{sum(1 for _ in overseer.journal.home_events(ScheduleAdded)) + 1}"


def run_due_schedules(overseer: Overseer, result: TickResult) -> None:
    """Post the request of each schedule that is due, or record why it was skipped."""
    with overseer.ledger.reading():
        due = [
            schedule
            for schedule in active_schedules(overseer)
            if schedule.next_at and schedule.next_at <= overseer.now()
        ]
    for schedule in due:
        why_not = _post_request(overseer, schedule, result)
        with overseer.ledger.writing():
            overseer.journal.set_mark(f"schedule {schedule.terms.id}", iso(overseer.now()))
            # Record a skip only when its reason changes.
            if why_not and why_not != overseer.journal.mark(f"skipped {schedule.terms.id}"):
                overseer.ledger.record(None, OVERSEER, ScheduleSkipped(id=schedule.terms.id, why=why_not))
            overseer.journal.set_mark(f"skipped {schedule.terms.id}", why_not)


def _post_request(overseer: Overseer, schedule: ActiveSchedule, result: TickResult) -> str:
    """Post a schedule's request, or return why not. Empty if it was posted, now or just before a crash."""
    assert schedule.next_at is not None
    nonce = new_nonce(f"schedule {schedule.terms.id} {schedule.added_at} {iso(schedule.next_at)}")
    with overseer.ledger.reading():
        if earlier := set(schedule.still_open) - {overseer.ledger.id_with_nonce(nonce)}:
            return f"{', '.join(sorted(earlier))} from an earlier time is still open."
    try:
        assignment, repeated = request.send_request(
            overseer, schedule.terms, nonce, schedule.actor, due=schedule.terms.due
        )
    except Refusal as refusal:
        if refusal.is_environment_error or refusal.code == "unknown_outcome":
            raise
        return refusal.reason
    result["asked"] += [] if repeated else [assignment.id]
    return ""
