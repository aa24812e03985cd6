"""Delegations that repeat on a cron line. Missed times become one, and none is stacked on an open one."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from coop_substrate.errors import Refusal
from coop_substrate.names import OVERSEER
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.times import iso
from quartermaster.cron import parse_cron
from quartermaster.journal.events import ScheduleAdded, ScheduleRemoved, ScheduleSkipped
from quartermaster.ledger import OPEN, PENDING
from quartermaster.overseer import Overseer
from quartermaster.results import TickResult
from quartermaster.tick import asking


@dataclass(frozen=True)
class Repeating:
    terms: ScheduleAdded
    actor: str
    added_at: str
    next_at: datetime | None
    still_open: list[str]


def schedules(overseer: Overseer) -> list[Repeating]:
    """Inside a transaction."""
    journal, found = overseer.journal, []
    removed = {one.data.id for one in journal.home_events(ScheduleRemoved)}
    for event in list(journal.home_events(ScheduleAdded)):
        if (terms := event.data).id not in removed:
            last = datetime.fromisoformat(journal.mark(f"schedule {terms.id}") or event.at)
            trigger = parse_cron(terms.cron).trigger(overseer.config.timezone)
            next_at = trigger.get_next_fire_time(None, last + timedelta(milliseconds=1))
            still_open = overseer.ledger.ids(f"schedule = ? AND (({OPEN}) OR ({PENDING}))", terms.id)
            found.append(Repeating(terms, event.actor, event.at, next_at, still_open))
    return found


def next_id(overseer: Overseer) -> str:
    return f"s-{sum(1 for _ in overseer.journal.home_events(ScheduleAdded)) + 1}"


def fire(overseer: Overseer, result: TickResult) -> None:
    with overseer.ledger.reading():
        due = [one for one in schedules(overseer) if one.next_at and one.next_at <= overseer.now()]
    for one in due:
        why_not = _ask(overseer, one, result)
        with overseer.ledger.writing():
            overseer.journal.set_mark(f"schedule {one.terms.id}", iso(overseer.now()))
            # The same reason again is no news.
            if why_not and why_not != overseer.journal.mark(f"skipped {one.terms.id}"):
                overseer.ledger.record(None, OVERSEER, ScheduleSkipped(id=one.terms.id, why=why_not))
            overseer.journal.set_mark(f"skipped {one.terms.id}", why_not)


def _ask(overseer: Overseer, one: Repeating, result: TickResult) -> str:
    """Why nothing was asked. Empty if something was, now or just before a crash."""
    assert one.next_at is not None
    nonce = new_nonce(f"schedule {one.terms.id} {one.added_at} {iso(one.next_at)}")
    with overseer.ledger.reading():
        if earlier := set(one.still_open) - set(overseer.ledger.ids("nonce = ?", nonce)):
            return f"{', '.join(sorted(earlier))} from an earlier time is still open."
    try:
        assignment, repeated = asking.ask(overseer, one.terms, nonce, one.actor, due=one.terms.due)
    except Refusal as refusal:
        if refusal.is_the_machines or refusal.code == "unknown_outcome":
            raise
        return refusal.reason
    result["asked"] += [] if repeated else [assignment.id]
    return ""
