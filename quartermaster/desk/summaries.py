"""Short summaries of the ledger, the owner inbox and the fleet, for chat replies."""

from collections import Counter
from datetime import datetime
from itertools import takewhile

from coop_substrate.formats.names import same
from coop_substrate.formats.text import counted, one_line
from coop_substrate.formats.times import iso
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import UsageReported
from quartermaster.ledger import deferred, status_text, versions
from quartermaster.ledger.owner_inbox import dedupe_needs, list_needs
from quartermaster.ledger.rows import assignment_row
from quartermaster.overseer import Overseer
from quartermaster.results import AssignmentRow, AssignmentsResult
from quartermaster.tools import registry
from quartermaster.views.schedules import next_time, schedule_rows

MAX_LINES = 12
_MOST_CLOSED = 200
_RESULT_CHARS = 600

ShownVersions = dict[str, str]  # A summary adds to this the version of each item that it shows, by id.


def _lines(rows: list[AssignmentRow], shown: ShownVersions) -> list[str]:
    shown.update((row["id"], row["version"]) for row in rows[:MAX_LINES])
    return [
        f'{row["id"]} {row["agent"] or row["room"]}, "{one_line(row["request"], 50)}": {row["standing"]}'
        + ("" if row["observed"] or row["outcome"] else " (on record only: its room could not be read)")
        for row in rows
    ]


def _listing(heading: str, lines: list[str], empty: str, command: str) -> str:
    """Join a heading and the first lines, naming the `command` that shows the rest. With no lines, return `empty`."""
    more = [f"… and {len(lines) - MAX_LINES} more; `{command}` has them all."] if len(lines) > MAX_LINES else []
    return "\n".join(filter(None, [heading, *lines[:MAX_LINES], *more])) if lines else empty


def _read(overseer: Overseer, agent: str, **more: object) -> tuple[AssignmentsResult, str, str]:
    """Read the ledger. Return it, the words that say whose it is, and a last line for any room that was not read."""
    ledger = registry.read(overseer, "assignments", agent=agent or None, **more)
    unread = ", ".join(problem["room"] for problem in ledger["unreachable"])
    return ledger, f" for {agent}" if agent else "", f"\nI could not read: {unread}." if unread else ""


def _period(overseer: Overseer, word: str, moment: datetime | None) -> str:
    return f" {word} {status_text.local_time(moment, overseer.now(), overseer.config.timezone)}" if moment else ""


def of_open(overseer: Overseer, agent: str, shown: ShownVersions) -> str:
    ledger, whose, unread = _read(overseer, agent)
    lines = _lines(ledger["open"], shown)
    said = _listing(f"{len(lines)} open{whose}:", lines, ledger["bound"]["note"], "qm assignments")
    return said + "".join(f"\n{row['id']}: {row['standing']}" for row in ledger["waiting"][:MAX_LINES]) + unread


def of_late(overseer: Overseer, agent: str, shown: ShownVersions) -> str:
    ledger, whose, unread = _read(overseer, agent)
    late = _lines([row for row in ledger["open"] if row["overdue"] or row["past_due"]], shown)
    unknown = sum(row["expect_minutes"] is None for row in ledger["open"])
    nothing = f"Nothing is late{whose}; {ledger['total_open']} open" + (
        f", {unknown} with no normal to be late against." if unknown else "."
    )
    return _listing(f"{len(late)} late{whose}:", late, nothing, "qm assignments") + unread


def of_deadlines(overseer: Overseer, agent: str, until: datetime | None, shown: ShownVersions) -> str:
    """Summarise the open work that has a deadline, or one no later than `until`, the soonest first."""
    ledger, whose, unread = _read(overseer, agent)
    due = [row for row in ledger["open"] if row["due_at"] and (not until or row["due_at"] <= iso(until))]
    lines, which = (
        _lines(sorted(due, key=lambda row: row["due_at"] or ""), shown),
        _period(overseer, "by", until) + whose,
    )
    nothing = f"Nothing is due{which}; {ledger['total_open']} open."
    return _listing(f"{len(lines)} due{which}:", lines, nothing, "qm assignments") + unread


def of_closed(overseer: Overseer, agent: str, since: datetime | None, shown: ShownVersions, *, failed: bool) -> str:
    """Summarise the latest closed work or, with `failed`, that which failed or was declined and that which is stuck."""
    ledger, whose, unread = _read(overseer, agent, include_closed=True, limit=_MOST_CLOSED)
    rows = [row for row in ledger["closed"] if not since or (row["closed_at"] or "") >= iso(since)]
    is_cut = ledger["bound"]["rows_omitted"] and len(rows) == len(ledger["closed"])
    which = _period(overseer, "since", since) + whose + (f", of the last {len(rows)} to close" if is_cut else "")
    if failed:
        stuck = [row for row in ledger["open"] if row["state"] in ("stalled", "check_failed")]
        rows = stuck + [row for row in rows if row["outcome"] in ("failed", "declined")]
    heading = f"{'Failed, declined or stalled' if failed else 'Finished'}{which}, newest first:"
    nothing = f"Nothing has {'failed' if failed else 'finished'}{which}."
    return _listing(heading, _lines(rows, shown), nothing, "qm assignments --all") + unread


def of_assignments(overseer: Overseer, ids: list[str], shown: ShownVersions) -> str:
    """Say how some assignments stand. If it is just one and that has closed, give more of its result."""
    observation, ledger = catch_up(overseer), overseer.ledger
    with ledger.reading():
        if waiting := deferred.find(ledger, ids[0]):
            return f"{waiting.id}: {waiting.row()['standing']}."
        work = [ledger.get(id) for id in ids]
    rows = [assignment_row(overseer, one, observation.at, observed=observation.saw(one.room)) for one in work]
    said = _listing("", _lines(rows, shown), "", "qm search")
    result = one_line(status_text.result_of(work[0]), _RESULT_CHARS) if len(work) == 1 and work[0].closed else ""
    return said if result in said or rows[0]["outcome"] == "cancelled" else f"{said}\nIts result: {result}"


def of_inbox(overseer: Overseer, shown: ShownVersions | None = None) -> str:
    with overseer.ledger.reading():
        needs = dedupe_needs(list_needs(overseer))
        if shown is not None:
            shown.update(versions.by_id(overseer.ledger, (need.id for need in needs[:MAX_LINES])))
    lines = [f"{need.id} {need.agent}: {need.text}" for need in needs]
    return _listing(f"{counted(len(lines), 'thing')} for you:", lines, "Nothing needs you.", "qm inbox")


def of_spend(overseer: Overseer, agent: str, id: str, since: datetime | None) -> str:
    """Summarise what the agents' runners have reported of their cost: for one assignment, or by agent."""
    catch_up(overseer)
    dollars: dict[str, float] = {}
    turns: Counter[str] = Counter()
    unpriced = 0
    with overseer.ledger.reading():
        if id:
            usage = overseer.ledger.usage(overseer.ledger.get(id).id)
            return f"{id}: {status_text.describe_usage(usage) if usage else 'no usage has been reported'}."
        reports = overseer.journal.home_events(UsageReported, newest_first=True)
        for event in takewhile(lambda event: not since or event.at >= iso(since), reports):
            if same(nick := event.data.agent, agent or nick):
                dollars[nick] = dollars.get(nick, 0) + (event.data.cost_usd or 0)
                turns[nick] += 1
                unpriced += event.data.cost_usd is None
    which = (_period(overseer, "since", since) or " in all") + (f" for {agent}" if agent else "")
    lines = [
        f"{nick}: ${dollars[nick]:.2f}, {counted(turns[nick], 'turn')}"
        for nick in sorted(dollars, key=lambda nick: -dollars[nick])
    ]
    heading = f"${sum(dollars.values()):.2f}{which}" + (
        f", and {counted(unpriced, 'turn')} with no cost reported:" if unpriced else ":"
    )
    return _listing(heading, lines, f"No usage has been reported{which}.", "qm stats")


def of_schedules(overseer: Overseer) -> str:
    with overseer.ledger.reading():
        lines = [
            f'{row["id"]} {row["agent"] or row["room"]}, "{one_line(row["request"], 50)}": '
            f"next at {next_time(overseer, row)}"
            for row in schedule_rows(overseer)
        ]
    return _listing(f"{counted(len(lines), 'schedule')}:", lines, "Nothing is scheduled.", "qm schedule list")


def of_fleet(overseer: Overseer) -> str:
    fleet = registry.read(overseer, "fleet")
    lines = [
        f"{agent['nick']}: {agent['open_assignments']} open"
        + ("; paused" if agent["paused"] else "")
        + (f"; owns {', '.join(agent['owns'])}" if agent["owns"] else "")
        for agent in fleet["agents"]
    ]
    return _listing(f"{counted(len(lines), 'agent')}:", lines, fleet.get("note", ""), "qm fleet")
