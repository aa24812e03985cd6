"""The team view: every agent's own task queue."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

from coop_substrate.formats.errors import refusal_for
from coop_substrate.formats.names import same
from coop_substrate.formats.text import one_line
from coop_substrate.formats.times import iso, read_iso
from coop_substrate.mail import letters, tasks
from coop_substrate.protocol.lifecycle import State
from quartermaster.fold import Assignment, body_of
from quartermaster.overseer import Overseer

THIS_WEEK = timedelta(days=7)


def team(overseer: Overseer) -> dict[str, Any]:
    """Return all agents' tasks, grouped by state, with the count of undelivered mail.

    `urgent` repeats rows of `open` and `blocked`. `finished` is the last seven days, newest first.
    """
    root, now = overseer.home.coop, overseer.now()
    rows: list[dict[str, Any]] = []
    unreadable = []
    for nick in tasks.agents_with_folders(root):
        try:
            member = overseer.roster.find(nick)
            rows += [
                task.as_json() | {"agent": member.nick if member else nick} for task in tasks.read_queue(root, nick)
            ]
        except OSError as error:
            unreadable.append({"agent": nick, "reason": refusal_for(error).reason})
    # An agent may have had an assignment twice, and then only its later task stands for it.
    latest = {(row["agent"], row["assignment"]): row for row in sorted(rows, key=lambda row: row["number"] or 0)}
    with overseer.ledger.reading():
        still_open = set(overseer.ledger.open().ids())
        for row in rows:
            if row["state"] != "done" or (
                row["assignment"] in still_open and latest[row["agent"], row["assignment"]] is row
            ):
                _follow_ledger(overseer, row)
    live = [row for row in rows if row["state"] != "done"]
    done = [(read_iso(row["closed"]) or now, row) for row in rows if row["state"] == "done"]
    result = {
        "ok": True,
        "checked_at": iso(now),
        "urgent": [row for row in live if row["priority"] == "urgent"],
        "blocked": [row for row in live if row["state"] == "blocked"],
        "open": [row for row in live if row["state"] == "open"],
        "finished": [row for at, row in sorted(done, key=lambda pair: pair[0], reverse=True) if now - at <= THIS_WEEK],
        "mail_in_transit": {
            nick: count for nick in letters.addressable(root) if (count := letters.in_transit(root, nick))
        },
        "unreadable": unreadable,
    }
    if not (live or result["finished"] or unreadable):
        empty = "Every queue was read: nothing is open, and nothing finished this week."
        result["note"] = (
            empty if rows else "No agent has opened a task yet. `coop reply ID ack` or `coop task open` does."
        )
    return result


def _follow_ledger(overseer: Overseer, row: dict[str, Any]) -> None:
    """Correct a task's row by its assignment. The file is behind until its agent next reads its rooms."""
    work = overseer.ledger.find(row["assignment"] or "")
    row["assignment_outcome"] = work.closed.outcome if work and work.closed else None
    if not work or not any(same(row["agent"], nick) for nick in _agents_of(overseer, work)):
        return  # A task that merely mentions somebody else's assignment is its agent's own affair.
    if work.closed or not same(overseer.roster.current(row["agent"]), overseer.roster.current(work.agent)):
        if row["state"] != "done":
            is_its = work.closed and same(overseer.roster.current(row["agent"]), overseer.roster.current(work.agent))
            outcome = "handover" if not (work.closed and is_its) else work.closed.outcome.replace("cancelled", "cancel")
            row |= {"state": "done", "outcome": outcome, "blocked_on": None}
            row["closed"] = iso(work.closed_at) if work.closed_at and is_its else work.asked.at
    elif work.phase is State.BLOCKED and work.hold:
        row |= {
            "state": "blocked",
            "blocked_on": one_line(body_of(work.hold.message), 300),
            "closed": None,
            "outcome": None,
        }
    elif row["state"] == "done" or work.worked_on_by or any(sent.verb in ("answer", "amend") for sent in work.sent):
        row |= {"state": "open", "blocked_on": None, "closed": None, "outcome": None}


def _agents_of(overseer: Overseer, work: Assignment) -> list[str]:
    """List the agents that have had an assignment, and whoever carries on for each."""
    nicks = [work.terms.agent, work.agent, *work.forebears, *work.worked_on_by, *work.declined]
    return [*nicks, *map(overseer.roster.current, nicks)]


def task_of(overseer: Overseer, agent: str, assignment_id: str) -> dict[str, object] | None:
    """Return the agent's own task for this assignment, or None if it has none."""
    with suppress(OSError):
        for task in tasks.read_queue(overseer.home.coop, agent) if agent else ():
            if task.document.get("assignment").lower() == assignment_id:
                return task.as_json()
    return None
