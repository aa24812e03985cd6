"""`qm assignments`, `qm show` and `qm result`: reading the ledger."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from datetime import datetime, tzinfo
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import excerpt, one_line, printable
from coop_substrate.formats.times import parse_moment
from coop_substrate.protocol.grammar import short_form
from coop_substrate.protocol.priority import NORMAL
from quartermaster.cli.completion import Id, complete_nick
from quartermaster.cli.display import catch_up_with_progress, show_steps, show_unreachable
from quartermaster.cli.frame import Call, command, group, print_note
from quartermaster.cli.output import Cell, heading, long_table, print_json, table, wrapped

if TYPE_CHECKING:
    from quartermaster.ledger.changes import Change
    from quartermaster.results import AssignmentRow, AssignmentsResult, RoundRow, WaitingRow

app = group("")


@command(app, "assignments", "qm assignments --all --agent librarian")
def assignments(
    call: Call,
    all: Annotated[bool, typer.Option("--all", "-a", help="Closed ones too.")] = False,
    agent: Annotated[
        str | None, typer.Option(metavar="A", help="Only this agent's.", autocompletion=complete_nick)
    ] = None,
    window: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Fold only the newest N assignment events.")
    ] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", min=0, help="At most N rows.")] = None,
    as_of: Annotated[
        str | None, typer.Option(metavar="TIME", help="As recorded then: 2h, 9am, yesterday or 2027-01-31T09:00.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only what has changed since then, closed ones too.")
    ] = None,
    id: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="One, with its whole result and thread; or a goal's steps.")
    ] = None,
    page: Annotated[int | None, typer.Option(metavar="N", min=1, help="With --id, this page of it.")] = None,
) -> None:
    """List what is open, overdue first."""
    from quartermaster.ledger.closed_rows import ClosedRows
    from quartermaster.tools import assignments as tool
    from quartermaster.tools.arguments import validated

    overseer = call.overseer()
    moment = parse_moment(as_of, overseer.now(), overseer.config.timezone, ahead=False) if as_of is not None else None
    if sys.stderr.isatty() and not moment:
        catch_up_with_progress(overseer)
    given = {"include_closed": all, "agent": agent, "window": window, "limit": limit}
    arguments = validated(tool.Arguments, given | {"since": since, "id": id, "page": page})
    with closing(ClosedRows()) as closed:
        result = tool.list_assignments(overseer, arguments, moment, take_closed=closed.add)
        if call.as_json:
            print_json({**result, "closed": chain(result["closed"], closed)})
        else:
            _show_assignments(result, closed, overseer.config.timezone)


def _state_cell(row: "AssignmentRow") -> Cell:
    if row["verdict"]:
        return Cell("approved", "green") if row["verdict"] == "approve" else Cell("rejected", "")
    if row["outcome"] == "done" and not row["accepted"]:
        return Cell("done", "yellow" if row["turn"] == "owner" else "")
    if row["outcome"]:
        return Cell(row["outcome"], "green" if row["outcome"] == "done" else "")
    if row["overdue"] or row["past_due"]:
        return Cell("overdue" if row["overdue"] else "past due", "red")
    return Cell(row["state"].replace("_", " "), "yellow" if row["turn"] == "owner" else "")


def _priority_text(row: "AssignmentRow | WaitingRow") -> str:
    return "" if row["priority"] == NORMAL or row.get("outcome") else f"{row['priority']} priority; "


def _waiting_cells(row: "WaitingRow") -> tuple[str, str, Cell, Cell]:
    more = "\n".join(filter(None, [_priority_text(row) + row["standing"], row["next_step"]]))
    request = Cell(one_line(row["request"], 100), more=more)
    return row["id"], row["agent"] or f"({row['room']})", Cell("waiting", "yellow" * (row["turn"] == "owner")), request


def _show_assignments(result: "AssignmentsResult", more_closed: Iterable["AssignmentRow"], zone: tzinfo) -> None:
    def details(row: "AssignmentRow") -> str:
        unseen = "" if row["observed"] or row["outcome"] or "as_of" in result else " (on record only)"
        return (
            _priority_text(row) + row["standing"] + unseen + (f"\n{row['next_step']}" if row["turn"] == "owner" else "")
        )

    def cells(row: "AssignmentRow") -> tuple[str, str, Cell, Cell]:
        request = Cell(one_line(row["request"], 100), more=details(row))
        return row["id"], row["agent"] or f"({row['room']})", _state_cell(row), request

    def rows() -> Iterator[tuple[str, str, Cell, Cell]]:
        yield from map(cells, result["open"])
        yield from map(_waiting_cells, result["waiting"])
        yield from map(cells, chain(result["closed"], more_closed))

    long_table(("ID", "Agent", "State", "Request"), rows)
    if "page" in result:
        from quartermaster.tools.one_assignment import describe

        print(printable("\n".join(["", *describe(result)])))
    if result["unattributed"]:
        heading("Unattributed (qm heard ID --message ROOM:LINE)")
        table(
            (),
            [
                (short_form(line["message"]), line["agent"], one_line(line["text"], 120))
                for line in result["unattributed"]
            ],
        )
    show_unreachable(result)
    moment = datetime.fromisoformat(result.get("as_of", result["checked_at"])).astimezone(zone)
    when = f"as of {moment:%Y-%m-%d %H:%M:%S}" if "as_of" in result else f"checked at {moment:%H:%M:%S}"
    totals = f"{result['total_open']:,} open, {len(result['overdue']):,} overdue"
    short = "" if result["bound"]["complete"] else "This list is incomplete. "
    print(end="\n" if any(rows()) else "")
    print(wrapped(f"{totals}, {when}. {short}{result['bound']['note']}"))


@command(app, "show", "qm show a-7")
def show(call: Call, id: Id) -> None:
    """Show one assignment's timeline, or a permission request whole."""
    from quartermaster.cli.permissions import show_permission
    from quartermaster.ledger import changes, permissions, reviews, senders, status_text
    from quartermaster.ledger.rows import assignment_row
    from quartermaster.views.result_files import list_files
    from quartermaster.views.team import task_of
    from quartermaster.views.timeline import describe_deferred, timeline

    overseer = call.overseer()
    observation, zone = catch_up_with_progress(overseer), overseer.config.timezone
    if permissions.is_id(id):
        show_permission(call, overseer, id)
        return
    with overseer.ledger.reading():
        if deferred := describe_deferred(overseer, id):
            whose = deferred["agent"] or f"team {deferred['room']}"
            title = f"{deferred['id']}  {whose}  {deferred.get('outcome', 'waiting')}"
            call.answer({"ok": True, **deferred}, lambda _: _show_timeline(title, deferred, {}, zone))
            return
        assignment = overseer.ledger.get(id)
        steps = timeline(overseer, assignment)
        usage = overseer.ledger.usage(assignment.id)
        rounds = reviews.rounds_of(overseer.ledger, assignment)
        children = overseer.ledger.children_of(assignment.id).load()
        change = changes.find(overseer, assignment.id)
        remade = overseer.bookmarks.get(assignment.terms.message.room).reading != assignment.terms.message.reading
    row = assignment_row(overseer, assignment, observation.at, observed=observation.saw(assignment.room))
    task = task_of(overseer, assignment.agent, assignment.id)
    result = {"ok": True, **row, "request": assignment.terms.request, "usage": usage, "task": task, "timeline": steps}
    result["rounds"] = rounds
    result["sender"] = sender = senders.sender_of(assignment.closed.message) if assignment.closed else None
    result["children"] = [child.id for child in children]
    if not row["observed"]:
        result["note"] = f"The room {assignment.room} could not be read just now, so this is only what is on record."
    elif remade:
        result["note"] = (
            "The room has been read again from its start since this was asked, so earlier line numbers may have moved."
        )

    title = f"{row['id']}  {assignment.party}  {_state_cell(row).text}" + f"  (redoes {row['redo_of']})" * bool(
        row["redo_of"]
    )
    result["files"] = files = list_files(assignment)
    more = {
        "Change": change and _describe_change(change),
        "Sender": sender and sender["text"],
        "Parent": row["parent"] and f"{row['parent']}, for {row['requester']}",
        "Children": "\n".join(
            f"{child.id} ({child.party}): {child.closed.outcome if child.closed else 'open'}" for child in children
        ),
        "Reviewer": row["reviewer"],
        "Rounds": "; ".join(map(_describe_round, rounds)),
        "Files": ", ".join(file["name"] for file in files),
        "Usage": usage and status_text.describe_usage(usage),
        "Task": task and f"coop/{task['path']}",
    }
    call.answer(result, lambda _: _show_timeline(title, result, more, zone))


def _describe_change(change: "Change") -> str:
    """Name a change and its state, with the command that shows it."""
    said = f"{change.id} in {change.project}, {change.state.replace('_', ' ')}"
    return said if change.state == "unchanged" else f"{said}: qm diff {change.id}"


def _describe_round(part: "RoundRow") -> str:
    role = f"review of {part['review_of']}" if part["review_of"] else f"round {part['round']}"
    return f"{part['id']} ({part['agent']}), {role}: {part['ending'] or 'open'}"


def _show_timeline(title: str, details: Mapping[str, Any], more: Mapping[str, object], zone: tzinfo) -> None:
    """Print an assignment's request, status and timeline. `more` holds extra labelled facts."""
    heading(title)
    facts = {
        "Request": excerpt(details["request"]),
        "Priority": details.get("priority") != NORMAL and details.get("priority"),
        "Status": details["standing"],
        "Next": details["next_step"],
        **more,
    }
    table((), [(name, str(fact)) for name, fact in facts.items() if fact])
    print()
    show_steps([step for step in details["timeline"] if step["kind"] != "intended"], zone, with_ids=False)


@command(app, "result", "qm result a-7 --raw > report.txt")
def result(
    call: Call,
    id: Id,
    raw: Annotated[bool, typer.Option("--raw", help="Leave control characters as they are.")] = False,
    files: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save its files in this folder, checking each one's digest.")
    ] = None,
) -> None:
    """Print the words that closed an assignment, whole, and list or save its files."""
    from quartermaster.ledger import changes, senders, status_text
    from quartermaster.views import result_files

    overseer = call.overseer()
    observation = catch_up_with_progress(overseer)
    with overseer.ledger.reading():
        assignment = overseer.ledger.get(id)
        change = changes.find(overseer, assignment.id)
    if not (closed := assignment.closed):
        how = status_text.standing(assignment, observation.at, overseer.config.timezone)
        raise Refusal(
            "still_open", f"{assignment.id} has no result yet: {how}. To wait for it: qm wait {assignment.id}"
        )
    text, sender = status_text.result_of(assignment), senders.sender_of(closed.message)
    rows = (
        result_files.list_files(assignment)
        if files is None
        else result_files.save_files(overseer.home.coop, assignment, files)
    )
    found: dict[str, object] = {
        "ok": True,
        "id": assignment.id,
        "agent": assignment.agent,
        "outcome": closed.outcome,
        "evidence": closed.message.citation,
        "sender": sender,
        "result": text,
        "details": status_text.details_of(assignment) or None,
        "files": rows,
        "change": assignment.terms.change,
    }
    notes = [f"Saved {row['path']}" for row in rows if "path" in row]
    if rows and files is None:
        notes = [result_files.describe_files(assignment.id, rows)]
    notes += [f"Change: {_describe_change(change)}"] if change else []
    if closed.outcome != "done":
        found["note"] = (
            f"{assignment.id} ended {closed.outcome}, on {closed.message.nick}'s word at {closed.message.place}."
        )
    if failed := [row for row in rows if "code" in row]:
        found |= {"ok": False, "code": failed[0]["code"], "reason": " ".join(row["reason"] for row in failed)}

    def show(_: object) -> None:
        print(text if raw else printable(text))
        for note in (*notes, *(f"Not saved: {row['reason']}" for row in failed)):
            print_note(note)
        print_note(f"Sender: {sender['text']}.")

    call.answer(found, show)
    if failed:
        raise typer.Exit(1)
