"""The owner's actions on schedules, which repeat a delegation on a cron line."""

from datetime import datetime, tzinfo
from typing import Literal, NotRequired, cast

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.time_phrases import names_a_date
from coop_substrate.formats.times import iso, parse_future
from quartermaster.dispatch import remote_agents
from quartermaster.home.cron import parse_cron
from quartermaster.journal.events import ScheduleAdded, ScheduleRemoved
from quartermaster.ledger.status_text import local_time
from quartermaster.tick import schedules
from quartermaster.tools import delegate
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import Prose, Text, ToolArguments, validated
from quartermaster.views.schedules import ScheduleRow, next_time, schedule_rows

_TIMES_CHECKED = 200  # Enough for each hour of a day, or each day of a week, to come round.


class AddArguments(ToolArguments):
    cron: Text = Field(description="Five fields, in the owner's timezone. 0 and 7 are Sunday.")
    agent: Text
    request: Prose
    expect: delegate.Expect = None
    due: Text | None = Field(None, description="A deadline each time: 2h, 5pm or friday.")
    check: delegate.Check = None
    project: delegate.Project = None
    reviewer: delegate.Reviewer = None
    value: delegate.Value = None


class RemoveArguments(ToolArguments):
    id: Text = Field(description="A schedule, such as s-1.")


class AddResult(ScheduleRow):
    ok: Literal[True]
    next_due_at: str | None
    note: NotRequired[str]


class RemoveResult(TypedDict):
    ok: Literal[True]
    id: str


def _describe_schedule(context: Context, arguments: AddArguments, result: AddResult) -> str:
    overseer, whom, due_at = context.overseer, result["agent"] or result["room"], result["next_due_at"]
    due = f" That one is due {local_time(due_at, overseer.now(), overseer.config.timezone)}." if due_at else ""
    return f"{result['id']}: {whom} is next asked at {next_time(overseer, result)}.{due}"


def _deadline(due: str, asked_at: datetime, zone: tzinfo) -> str:
    """Return the deadline of one of a schedule's requests. Refuses one that could not be met each time."""
    if names_a_date(due):
        raise Refusal(
            "bad_time",
            f'"{due[:60]}" is one date. Write a deadline that repeats: 2h, 5pm or friday. Nothing was added.',
        )
    try:
        return iso(parse_future(due, asked_at, zone))
    except Refusal as refusal:
        first = f"It counts from each request, such as that at {asked_at.astimezone(zone):%Y-%m-%d %H:%M}."
        raise Refusal(refusal.code, f"{refusal.reason} {first} Nothing was added.") from None


@action(_describe_schedule)
def schedule_add(context: Context, arguments: AddArguments) -> AddResult:
    """Ask for something again and again. A time is skipped while the last one is open."""
    overseer, cron, due = context.overseer, arguments.cron, arguments.due
    zone = overseer.config.timezone
    try:
        times = parse_cron(cron).next_times(overseer.now(), zone, 1 if due is None else _TIMES_CHECKED)
    except ValueError as error:
        raise Refusal("bad_argument", f"{error} Nothing was added.") from None
    deadlines = [] if due is None else [_deadline(due, time, zone) for time in times or [overseer.now()]]
    terms = delegate.terms_for(overseer, validated(delegate.Arguments, arguments.model_dump(exclude={"cron", "due"})))
    with overseer.ledger.writing():
        id = schedules.next_id(overseer)
        added = ScheduleAdded.model_validate(terms.model_dump() | {"schedule": id, "id": id, "cron": cron, "due": due})
        context.record(None, added)
        row = next(row for row in schedule_rows(overseer) if row["id"] == id)
    result = cast(AddResult, {"ok": True, **row, "next_due_at": next(iter(deadlines), None)})
    idle = "" if overseer.home.up_holder() else "qm up is not running. Without it, each `qm tick` asks what is due."
    if note := f"{remote_agents.remote_check_warning(overseer, terms.check, terms.agent, terms.room)} {idle}".strip():
        result["note"] = note
    return result


@action(lambda context, arguments, result: f"Removed {result['id']}.")
def schedule_remove(context: Context, arguments: RemoveArguments) -> RemoveResult:
    """End a schedule. What it has asked for stays open."""
    overseer, id = context.overseer, arguments.id.strip().lower()
    with overseer.ledger.writing():
        if id not in (known := [schedule.terms.id for schedule in schedules.active_schedules(overseer)]):
            raise Refusal("unknown_id", f'There is no schedule "{id[:40]}". There are: {", ".join(known) or "none"}.')
        context.record(None, ScheduleRemoved(id=id))
    return {"ok": True, "id": id}
