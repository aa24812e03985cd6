"""The team view: every agent's own task queue."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

from coop_substrate.formats.errors import refusal_for
from coop_substrate.formats.times import iso, read_iso
from coop_substrate.mail import letters, tasks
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
    live = [row for row in rows if row["state"] != "done"]
    with overseer.ledger.reading():
        for row in live:
            work = overseer.ledger.find(row["assignment"] or "")
            row["assignment_outcome"] = work.closed.outcome if work and work.closed else None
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


def task_of(overseer: Overseer, agent: str, assignment_id: str) -> dict[str, object] | None:
    """Return the agent's own task for this assignment, or None if it has none."""
    with suppress(OSError):
        for task in tasks.read_queue(overseer.home.coop, agent) if agent else ():
            if task.document.get("assignment").lower() == assignment_id:
                return task.as_json()
    return None
