"""The events of a schedule."""

from quartermaster.journal.events.base import Payload
from quartermaster.journal.events.work import Terms


class ScheduleAdded(Terms, kind="schedule_added"):
    id: str
    cron: str


class ScheduleRemoved(Payload, kind="schedule_removed"):
    id: str


class ScheduleSkipped(Payload, kind="schedule_skipped"):
    id: str
    why: str
