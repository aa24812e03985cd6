"""Short summaries of the ledger, the owner inbox and the fleet, for chat replies."""

from coop_substrate.formats.text import counted, one_line
from quartermaster.ingest.catch_up import catch_up
from quartermaster.ledger.owner_inbox import dedupe_needs, list_needs
from quartermaster.ledger.rows import assignment_row
from quartermaster.overseer import Overseer
from quartermaster.results import AssignmentRow
from quartermaster.tools import registry

MAX_LINES = 12


def _line(row: AssignmentRow) -> str:
    unseen = "" if row["observed"] or row["outcome"] else " (on record only: its room could not be read)"
    return f'{row["id"]} {row["agent"] or row["room"]}, "{one_line(row["request"], 50)}": {row["standing"]}{unseen}'


def _listing(heading: str, lines: list[str], empty: str, command: str) -> str:
    """Join a heading and the first lines, naming the `command` that shows the rest. With no lines, return `empty`."""
    more = [f"… and {len(lines) - MAX_LINES} more; `{command}` has them all."] if len(lines) > MAX_LINES else []
    return "\n".join([heading, *lines[:MAX_LINES], *more]) if lines else empty


def of_work(overseer: Overseer, kind: str, agent: str = "") -> str:
    """Summarise the open, late or finished assignments. `kind` is status, late or finished."""
    given = {"agent": agent or None} | ({"include_closed": True, "limit": 200} if kind == "finished" else {})
    ledger, whose = registry.read(overseer, "assignments", **given), f" for {agent}" if agent else ""
    if kind == "finished":
        said = _listing(
            "Finished, newest first:",
            list(map(_line, ledger["closed"])),
            f"Nothing has finished{whose}.",
            "qm assignments --all",
        )
    elif kind == "late":
        late = [_line(row) for row in ledger["open"] if row["overdue"] or row["past_due"]]
        unknown = sum(row["expect_minutes"] is None for row in ledger["open"])
        nothing = f"Nothing is late{whose}; {ledger['total_open']} open" + (
            f", {unknown} with no normal to be late against." if unknown else "."
        )
        said = _listing(f"{len(late)} late{whose}:", late, nothing, "qm assignments")
    else:
        lines = list(map(_line, ledger["open"]))
        said = _listing(f"{len(lines)} open{whose}:", lines, ledger["bound"]["note"], "qm assignments")
        said += "".join(f"\n{row['id']}: {row['standing']}" for row in ledger["waiting"][:MAX_LINES])
    unread = ", ".join(problem["room"] for problem in ledger["unreachable"])
    return said + (f"\nI could not read: {unread}." if unread else "")


def of_assignment(overseer: Overseer, id: str) -> str:
    observation = catch_up(overseer)
    with overseer.ledger.reading():
        assignment = overseer.ledger.get(id)
    return _line(assignment_row(overseer, assignment, observation.at, observed=observation.saw(assignment.room)))


def of_inbox(overseer: Overseer) -> str:
    with overseer.ledger.reading():
        lines = [f"{need.id} {need.agent}: {need.text}" for need in dedupe_needs(list_needs(overseer))]
    return _listing(f"{counted(len(lines), 'thing')} for you:", lines, "Nothing needs you.", "qm inbox")


def of_fleet(overseer: Overseer) -> str:
    fleet = registry.read(overseer, "fleet")
    lines = [
        f"{agent['nick']}: {agent['open_assignments']} open"
        + (f"; owns {', '.join(agent['owns'])}" if agent["owns"] else "")
        for agent in fleet["agents"]
    ]
    return _listing(f"{counted(len(lines), 'agent')}:", lines, fleet.get("note", ""), "qm fleet")
