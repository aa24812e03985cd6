"""`qm schedule`: adding, listing and removing recurring requests."""

from typing import TYPE_CHECKING, Annotated

import typer

from coop_substrate.cli.arguments import text_argument
from coop_substrate.formats.text import one_line
from quartermaster.cli.completion import complete_schedule
from quartermaster.cli.display import catch_up_with_progress
from quartermaster.cli.frame import Call, command, group
from quartermaster.cli.output import Cell, table
from quartermaster.cli.work import Agent, Check, Expect, Project, Request, Reviewer, Value

if TYPE_CHECKING:
    from quartermaster.views.schedules import ScheduleRow

app = group("Repeat a delegation on a cron line.")


@command(app, "add", 'qm schedule add "0 9 * * 1-5" librarian "file the receipts" --due 2h')
def add(
    call: Call,
    cron: Annotated[str, typer.Argument(metavar="CRON", help="Five fields, in your timezone. 0 and 7 are Sunday.")],
    agent: Agent,
    request: Request,
    expect: Expect = None,
    due: Annotated[str | None, typer.Option(metavar="D|TIME", help="A deadline each time: 2h, 5pm or friday.")] = None,
    check: Check = None,
    reviewer: Reviewer = None,
    project: Project = None,
    value: Value = None,
) -> None:
    """Ask for something again and again. A time is skipped while the last one is open."""
    text = text_argument(request, keep_line_break=True)
    terms = {"expect": expect, "due": due, "check": check, "reviewer": reviewer, "value": value, "project": project}
    call.perform("schedule_add", cron=cron, agent=agent, request=text, **terms)


@command(app, "list", "qm schedule list")
def list_(call: Call) -> None:
    """List the schedules, and when each is next due."""
    from quartermaster.views.schedules import next_time, schedule_rows

    overseer = call.overseer()
    catch_up_with_progress(overseer)

    def cells(row: "ScheduleRow") -> tuple[str, str, str, str, Cell]:
        skipping = f"skipped while {', '.join(row['open'])} is open" if row["open"] else ""
        request = Cell(one_line(row["request"], 100), more=skipping)
        return row["id"], row["cron"], next_time(overseer, row), row["agent"] or f"({row['room']})", request

    rows = schedule_rows(overseer)
    note = {} if rows else {"note": "There is no schedule. `qm schedule add` makes one."}
    call.answer(
        {"ok": True, "schedules": rows, **note},
        lambda _: table(("ID", "Cron", "Next", "Agent", "Request"), list(map(cells, rows))),
    )


@command(app, "remove", "qm schedule remove s-1")
def remove(
    call: Call,
    id: Annotated[str, typer.Argument(metavar="ID", help="A schedule, such as s-1.", autocompletion=complete_schedule)],
) -> None:
    """End a schedule. What it has asked for stays open."""
    call.perform("schedule_remove", id=id)
