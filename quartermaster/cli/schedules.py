"""`qm schedule`: adding, listing and removing recurring requests."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from coop_substrate.cli.arguments import text_argument
from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import excerpt, one_line
from coop_substrate.formats.times import iso
from quartermaster.cli.completion import complete_schedule
from quartermaster.cli.display import catch_up_with_progress
from quartermaster.cli.frame import Call, command, group, minutes
from quartermaster.cli.output import Cell, table
from quartermaster.cli.work import Agent, Check, Expect, Request, Value

if TYPE_CHECKING:
    from quartermaster.overseer import Overseer

app = group("Repeat a delegation on a cron line.")


def _rows(overseer: "Overseer") -> list[dict[str, Any]]:
    from quartermaster.tick.schedules import active_schedules

    with overseer.ledger.reading():
        return [
            {
                **schedule.terms.model_dump(include={"id", "cron", "room", "expect_minutes", "due", "check", "value"}),
                "agent": overseer.roster.current(schedule.terms.agent) or None,
                "request": excerpt(schedule.terms.request),
                "next_at": schedule.next_at and iso(schedule.next_at),
                "open": schedule.still_open,
            }
            for schedule in active_schedules(overseer)
        ]


def _next_time(overseer: "Overseer", row: dict[str, Any]) -> str:
    from quartermaster.ledger.status_text import local_time

    return local_time(row["next_at"], overseer.now(), overseer.config.timezone) if row["next_at"] else "never"


@command(app, "add", 'qm schedule add "0 9 * * 1-5" librarian "file the receipts" --due 2h')
def add(
    call: Call,
    cron: Annotated[str, typer.Argument(metavar="CRON", help="Five fields, in your timezone. 0 and 7 are Sunday.")],
    agent: Agent,
    request: Request,
    expect: Expect = None,
    due: Annotated[str | None, typer.Option(metavar="D|TIME", help="A deadline each time: 2h or 17:00.")] = None,
    check: Check = None,
    value: Value = None,
) -> None:
    """Ask for something again and again. A time is skipped while the last one is open."""
    from quartermaster.dispatch import remote_agents
    from quartermaster.dispatch import request as dispatch_request
    from quartermaster.home.cron import parse_cron
    from quartermaster.journal.events import ScheduleAdded
    from quartermaster.tick import schedules
    from quartermaster.tools import delegate
    from quartermaster.tools.arguments import validated

    overseer = call.as_owner()
    try:
        parse_cron(cron)
    except ValueError as error:
        raise Refusal("bad_argument", f"{error} Nothing was added.") from None
    if due and "-" in due:
        raise Refusal("bad_time", "A deadline that repeats is a duration or a time of day. Nothing was added.")
    dispatch_request.parse_deadline(overseer, due)
    given = {"agent": agent, "request": text_argument(request, keep_line_break=True), "expect_minutes": minutes(expect)}
    terms = delegate.terms_for(
        overseer, validated(delegate.Arguments, given), delegate.OwnersTerms(check=check, value=value)
    )
    with overseer.ledger.writing():
        id = schedules.next_id(overseer)
        added = ScheduleAdded.model_validate(terms.model_dump() | {"schedule": id, "id": id, "cron": cron, "due": due})
        overseer.ledger.record(None, overseer.actor, added)
    row = next(row for row in _rows(overseer) if row["id"] == id)
    idle = "" if overseer.home.up_holder() else "qm up is not running. Without it, each `qm tick` asks what is due."
    note = (
        {"note": text}
        if (text := f"{remote_agents.remote_check_warning(overseer, check, terms.agent, terms.room)} {idle}".strip())
        else {}
    )
    call.answer(
        {"ok": True, **row, **note},
        f"{id}: {row['agent'] or row['room']} is next asked at {_next_time(overseer, row)}.",
    )


@command(app, "list", "qm schedule list")
def list_(call: Call) -> None:
    """List the schedules, and when each is next due."""
    overseer = call.overseer()
    catch_up_with_progress(overseer)

    def cells(row: dict[str, Any]) -> tuple[str, str, str, str, Cell]:
        skipping = f"skipped while {', '.join(row['open'])} is open" if row["open"] else ""
        request = Cell(one_line(row["request"], 100), more=skipping)
        return row["id"], row["cron"], _next_time(overseer, row), row["agent"] or f"({row['room']})", request

    rows = _rows(overseer)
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
    from quartermaster.journal.events import ScheduleRemoved
    from quartermaster.tick.schedules import active_schedules

    overseer, id = call.as_owner(), id.strip().lower()
    with overseer.ledger.writing():
        if id not in (known := [schedule.terms.id for schedule in active_schedules(overseer)]):
            raise Refusal("unknown_id", f'There is no schedule "{id[:40]}". There are: {", ".join(known) or "none"}.')
        overseer.ledger.record(None, overseer.actor, ScheduleRemoved(id=id))
    call.answer({"ok": True, "id": id}, f"Removed {id}.")
