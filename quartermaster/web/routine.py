"""The page's views of what recurs: the schedules, and the reports of earlier sweeps."""

from itertools import islice

from pydantic import Field
from typing_extensions import TypedDict

from quartermaster.journal.events import Event, Swept
from quartermaster.overseer import Overseer
from quartermaster.tools.arguments import ToolArguments
from quartermaster.views.schedules import ScheduleRow, schedule_rows

PAGE_REPORTS = 10
MAX_ITEMS = 50
_SECTIONS = ("goals", "needs_you", "late", "finished", "open", "unattributed", "unreachable", "notes")


class Schedules(TypedDict):
    schedules: list[ScheduleRow]


class ReportsArguments(ToolArguments):
    before: int = Field(1 << 62, ge=1, le=1 << 62, description="The seq of a report.")


class ReportLine(TypedDict):
    id: str | None
    agent: str | None
    text: str


class ReportSection(TypedDict):
    name: str
    lines: list[ReportLine]
    total: int


class Report(TypedDict):
    seq: int
    at: str
    sections: list[ReportSection]


class Reports(TypedDict):
    reports: list[Report]  # The newest first.
    has_older: bool


def schedules(overseer: Overseer) -> Schedules:
    return {"schedules": schedule_rows(overseer)}


def reports(overseer: Overseer, arguments: ReportsArguments) -> Reports:
    """Return a page of the sweeps that had news."""
    with overseer.journal.reading():
        found = list(islice(overseer.journal.home_events_before(Swept, arguments.before), PAGE_REPORTS + 1))
    return {"reports": list(map(_report, found[:PAGE_REPORTS])), "has_older": len(found) > PAGE_REPORTS}


def _report(event: Event[Swept]) -> Report:
    sections: list[ReportSection] = [
        {
            "name": name,
            "lines": [{"id": item.id, "agent": item.agent, "text": item.text} for item in items[:MAX_ITEMS]],
            "total": event.data.total(name),
        }
        for name in _SECTIONS
        if (items := getattr(event.data, name))
    ]
    return {"seq": event.seq, "at": event.at, "sections": sections}
