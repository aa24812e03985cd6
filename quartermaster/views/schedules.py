"""The active schedules, as rows."""

from typing_extensions import TypedDict

from coop_substrate.formats.text import excerpt
from coop_substrate.formats.times import iso
from quartermaster.ledger.status_text import local_time
from quartermaster.overseer import Overseer
from quartermaster.tick.schedules import active_schedules


class ScheduleRow(TypedDict):
    expect_minutes: float | None
    room: str
    check: str | None
    reviewer: str | None
    value: int | None
    id: str
    cron: str
    due: str | None
    agent: str | None
    request: str
    next_at: str | None
    open: list[str]


def schedule_rows(overseer: Overseer) -> list[ScheduleRow]:
    """List the schedules, each with its next time and its open assignments."""
    with overseer.ledger.reading():
        return [
            {
                "expect_minutes": schedule.terms.expect_minutes,
                "room": schedule.terms.room,
                "check": schedule.terms.check,
                "reviewer": schedule.terms.reviewer,
                "value": schedule.terms.value,
                "id": schedule.terms.id,
                "cron": schedule.terms.cron,
                "due": schedule.terms.due,
                "agent": overseer.roster.current(schedule.terms.agent) or None,
                "request": excerpt(schedule.terms.request),
                "next_at": iso(schedule.next_at) if schedule.next_at else None,
                "open": schedule.still_open,
            }
            for schedule in active_schedules(overseer)
        ]


def next_time(overseer: Overseer, row: ScheduleRow) -> str:
    """Format when a schedule is next due, in the owner's timezone."""
    return local_time(row["next_at"], overseer.now(), overseer.config.timezone) if row["next_at"] else "never"
