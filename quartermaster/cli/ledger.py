"""Commands that show how things stand."""

import sys
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta, tzinfo
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coop_substrate import clock
from coop_substrate.errors import Refusal
from coop_substrate.rooms.grammar import short_form
from coop_substrate.text import one_line, printable
from coop_substrate.times import parse_moment, spoken
from quartermaster.cli.completion import Id, complete_nick
from quartermaster.cli.frame import Call, command, group
from quartermaster.cli.output import Cell, heading, progress, table, wrapped

if TYPE_CHECKING:
    from quartermaster.overseer import Overseer
    from quartermaster.results import AgentRow, AssignmentRow, AssignmentsResult, FleetResult, RoomRow, WaitingRow
    from quartermaster.tick.listen import Observation

app = group("")


def caught_up(overseer: "Overseer") -> "Observation":
    """Catch up, with a progress bar if a room has a long backlog."""
    from quartermaster.tick.listen import catch_up

    with progress("Reading the rooms") as update:
        return catch_up(overseer, progress=lambda room, line: update(line))


def ago(moment: str | None) -> str:
    return f"{spoken(clock.now() - datetime.fromisoformat(moment))} ago" if moment else "never"


def show_unreachable(result: Mapping[str, Any]) -> None:
    if result["unreachable"]:
        heading("Could not be read")
        table((), [(one["room"], one["reason"]) for one in result["unreachable"]])


def presence_in_words(agent: "AgentRow") -> str:
    seen = agent["presence"]
    shown = [f"{seen['status']}, {spoken(timedelta(seconds=seen['age_seconds']))} ago"] if seen else []
    return "; ".join(["paused"] * agent["paused"] + (["no runner"] if agent["runner"] == "stopped" else shown)) or "-"


def show_agents(agents: Sequence["AgentRow"]) -> None:
    from quartermaster.wording import usage_in_words

    def about(agent: "AgentRow") -> Cell:
        facts = [f"retired; {agent['heir']} carries on"] if agent["heir"] else []
        facts += [f"owns {', '.join(agent['owns'])}"] if agent["owns"] else []
        facts += [f"normal {spoken(timedelta(minutes=agent['expect_minutes']))}"] if agent["expect_minutes"] else []
        facts += [usage_in_words(agent["usage"])] if agent["usage"] else []
        return Cell(agent["role"], more="; ".join(facts))

    def seen(agent: "AgentRow") -> Cell:
        return Cell(presence_in_words(agent), "yellow" if agent["paused"] or agent["runner"] == "stopped" else "")

    rows = [(one["nick"], one["runtime"], seen(one), str(one["open_assignments"]), about(one)) for one in agents]
    table(("Agent", "Runs as", "Seen", "Open", "About"), rows)


def show_rooms(rooms: Sequence["RoomRow"]) -> None:
    rows = [
        (
            room["name"],
            str(room["open_assignments"]),
            ago(room["last_heard"]),
            Cell(", ".join(room["members"]), more=room["note"] or ""),
        )
        for room in rooms
    ]
    table(("Room", "Open", "Last heard", "Members"), rows)


@command(app, "fleet", "qm fleet")
def fleet(call: Call) -> None:
    """List the agents and rooms as they are right now."""
    from quartermaster.tools import registry

    def show(result: "FleetResult") -> None:
        show_agents(result["agents"])
        print(end="\n" if result["agents"] else "")
        show_rooms(result["rooms"])
        print(end="\n" if result["mesh"] else "")
        table(("Mesh edge", "Turn"), [(f"{one['topology']}/{one['edge']}", one["standing"]) for one in result["mesh"]])
        show_unreachable(result)

    overseer = call.overseer()
    if sys.stderr.isatty():
        caught_up(overseer)
    call.answer(registry.call(overseer, "fleet", {}), show)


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
        str | None, typer.Option(metavar="TIME", help="As recorded then: 09:00, 2h or 2027-01-31T09:00.")
    ] = None,
) -> None:
    """List what is open, overdue first."""
    from quartermaster.tools import assignments as tool
    from quartermaster.tools.arguments import validated

    overseer = call.overseer()
    moment = parse_moment(as_of, overseer.now(), overseer.config.timezone, ahead=False) if as_of is not None else None
    if sys.stderr.isatty() and not moment:
        caught_up(overseer)
    arguments = validated(tool.Arguments, {"include_closed": all, "agent": agent, "window": window, "limit": limit})
    call.answer(
        tool.run(overseer, arguments, moment),
        lambda result: _show_assignments(result, overseer.config.timezone),
    )


def _state(row: "AssignmentRow") -> Cell:
    if row["outcome"]:
        return Cell(row["outcome"], "green" if row["outcome"] == "done" else "")
    if row["overdue"] or row["past_due"]:
        return Cell("overdue" if row["overdue"] else "past due", "red")
    return Cell(row["state"].replace("_", " "), "yellow" if row["turn"] == "owner" else "")


def _waiting_cells(row: "WaitingRow") -> tuple[str, str, Cell, Cell]:
    request = Cell(one_line(row["request"], 100), more="\n".join(filter(None, [row["standing"], row["next_step"]])))
    return row["id"], row["agent"] or f"({row['room']})", Cell("waiting", "yellow" * (row["turn"] == "owner")), request


def _show_assignments(result: "AssignmentsResult", zone: tzinfo) -> None:
    def details(row: "AssignmentRow") -> str:
        unseen = "" if row["observed"] or row["outcome"] or "as_of" in result else " (on record only)"
        return row["standing"] + unseen + (f"\n{row['next_step']}" if row["turn"] == "owner" else "")

    rows = [
        (
            row["id"],
            row["agent"] or f"({row['room']})",
            _state(row),
            Cell(one_line(row["request"], 100), more=details(row)),
        )
        for row in result["open"] + result["closed"]
    ]
    rows[len(result["open"]) : len(result["open"])] = map(_waiting_cells, result["waiting"])
    table(("ID", "Agent", "State", "Request"), rows)
    if result["unattributed"]:
        heading("Unattributed (qm heard ID --message ROOM:LINE)")
        table(
            (),
            [(short_form(one["message"]), one["agent"], one_line(one["text"], 120)) for one in result["unattributed"]],
        )
    show_unreachable(result)
    moment = datetime.fromisoformat(result.get("as_of", result["checked_at"])).astimezone(zone)
    when = f"as of {moment:%Y-%m-%d %H:%M:%S}" if "as_of" in result else f"checked at {moment:%H:%M:%S}"
    totals = f"{result['total_open']:,} open, {len(result['overdue']):,} overdue"
    short = "" if result["bound"]["complete"] else "This list is incomplete. "
    print(end="\n" if rows else "")
    print(wrapped(f"{totals}, {when}. {short}{result['bound']['note']}"))


def show_steps(steps: Sequence[Mapping[str, Any]], zone: tzinfo, *, with_ids: bool) -> None:
    rows = []
    for step in steps:
        at = datetime.fromisoformat(step["said_at"] or step["at"]).astimezone(zone)
        when = f"{at:%H:%M:%S}" if at.date() == clock.now().astimezone(zone).date() else f"{at:%Y-%m-%d %H:%M}"
        place = short_form(step["message"] or "")
        ids = (str(step["seq"]), step["id"] or "-") if with_ids else ()
        rows.append((*ids, when, place or "-", Cell(step["what"], more=one_line(step["text"], 300))))
    table((*(("Seq", "ID") if with_ids else ()), "When", "Message", "What"), rows)


@command(app, "show", "qm show a-7")
def show(call: Call, id: Id) -> None:
    """Show one assignment's timeline, with the message behind each step."""
    from quartermaster import waiting, wording
    from quartermaster.audit.timeline import step
    from quartermaster.views.story import timeline
    from quartermaster.views.team import task_of

    overseer = call.overseer()
    observation, zone = caught_up(overseer), overseer.config.timezone
    with overseer.ledger.reading():
        if held := waiting.find(overseer.ledger, id):
            steps = [step(event) for event in overseer.ledger.events_of(held.id)]
            found = {"ok": True, **held.row(), "request": held.terms.request, "state": "waiting", "timeline": steps}
            call.answer(found, lambda _: table(("ID", "Agent", "State", "Request"), [_waiting_cells(held.row())]))
            return
        assignment = overseer.ledger.get(id)
        steps = timeline(overseer, assignment)
        usage = overseer.ledger.usage(assignment.id)
        remade = overseer.bookmarks.get(assignment.terms.message.room).reading != assignment.terms.message.reading
    row = wording.row(assignment, observation.at, zone, observed=observation.saw(assignment.room))
    result = {
        "ok": True,
        **row,
        "request": assignment.terms.request,
        "usage": usage,
        "task": task_of(overseer, assignment.agent, assignment.id),
        "timeline": steps,
    }
    if not row["observed"]:
        result["note"] = f"The room {assignment.room} could not be read just now, so this is only what is on record."
    elif remade:
        result["note"] = "The room has been read afresh since this was asked, so earlier line numbers may have moved."

    def show_it(result: dict[str, Any]) -> None:
        heading(
            f"{row['id']}  {assignment.party}  {_state(row).text}"
            + (f"  (redoes {row['redo_of']})" if row["redo_of"] else "")
        )
        facts = {"Request": row["request"], "Stands": row["standing"], "Next": row["next_step"]}
        facts["Usage"] = wording.usage_in_words(usage) if usage else None
        facts["Task"] = result["task"] and f"coop/{result['task']['path']}"
        table((), [(name, fact) for name, fact in facts.items() if fact])
        print()
        show_steps([one for one in result["timeline"] if one["kind"] != "intended"], zone, with_ids=False)

    call.answer(result, show_it)


@command(app, "result", "qm result a-7 --raw > report.txt")
def result(
    call: Call,
    id: Id,
    raw: Annotated[bool, typer.Option("--raw", help="Leave control characters as they are.")] = False,
) -> None:
    """Print the words that closed an assignment, whole."""
    from quartermaster import wording

    overseer = call.overseer()
    observation = caught_up(overseer)
    with overseer.ledger.reading():
        assignment = overseer.ledger.get(id)
    if not (closed := assignment.closed):
        how = wording.standing(assignment, observation.at, overseer.config.timezone)
        raise Refusal(
            "still_open", f"{assignment.id} has no result yet: {how}. To wait for it: qm wait {assignment.id}"
        )
    text = wording.result_of(assignment)
    found = {
        "ok": True,
        "id": assignment.id,
        "agent": assignment.agent,
        "outcome": closed.outcome,
        "evidence": closed.message.citation,
    }
    if closed.outcome != "done":
        found["note"] = (
            f"{assignment.id} ended {closed.outcome}, on {closed.message.nick}'s word at {closed.message.place}."
        )
    call.answer(found | {"result": text}, lambda _: print(text if raw else printable(text)))
