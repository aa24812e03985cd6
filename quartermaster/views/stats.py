"""Statistics for each agent: response times, outcomes and spend."""

import statistics
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.times import iso
from coop_substrate.roster.members import Member
from quartermaster.fold import Assignment
from quartermaster.ledger import status_text
from quartermaster.ledger.normals import expectation_for
from quartermaster.overseer import Overseer

LATEST = 200


def stats(overseer: Overseer, agent: str | None = None, latest: int = LATEST) -> dict[str, Any]:
    """Compute statistics over each agent's `latest` assignments.

    `usage` is for all time, as is `brain_usage`, the overseer's own. Times are in seconds, oldest first.
    """
    members = [overseer.roster.agent(agent)] if agent else overseer.roster.agents.values()
    with overseer.ledger.reading():
        rows = [_row(overseer, member, latest) for member in members]
        brain = None if agent else overseer.ledger.usage(f"@{OVERSEER}")
    result = {"ok": True, "checked_at": iso(overseer.now()), "agents": rows, "brain_usage": brain}
    if not any(row["assignments"] for row in rows):
        result["note"] = f"Nothing has been asked of {agent or 'any agent'} yet."
    elif any(row["assignments"] > row["counted"] for row in rows):
        result["note"] = f"Each agent's latest {latest:,} assignments are counted."
    return result


def _row(overseer: Overseer, member: Member, latest: int) -> dict[str, Any]:
    asked = overseer.ledger.opened(agent=member.nick)
    assignments = asked.load(latest)[::-1]
    done = [assignment for assignment in assignments if assignment.closed and assignment.closed.outcome == "done"]
    normal = expectation_for(overseer, member)
    return {
        "nick": member.nick,
        "assignments": asked.total(),
        "counted": len(assignments),
        "outcomes": dict(
            Counter(assignment.closed.outcome if assignment.closed else "open" for assignment in assignments)
        ),
        "checked": sum(bool(assignment.closed and assignment.closed.checked) for assignment in assignments),
        "chases": sum(assignment.chases - assignment.earlier_chases for assignment in assignments),
        "pick_up": _times_since_opening((assignment, assignment.picked_up_at) for assignment in assignments),
        "first_word": _times_since_opening(
            (assignment, assignment.waits[0].until if assignment.waits else assignment.heard_at)
            for assignment in assignments
        ),
        "done": _times_since_opening(
            (assignment, datetime.fromisoformat(assignment.closed.message.at))
            for assignment in done
            if assignment.closed
        ),
        "replies": _summary(
            [(wait.until - wait.since).total_seconds() for assignment in assignments for wait in assignment.waits][
                -latest:
            ]
        ),
        "normal": {**normal.model_dump(), "wording": status_text.describe_normal(normal)},
        "usage": overseer.ledger.usage(f"@{member.nick}"),
    }


def _times_since_opening(moments: Iterable[tuple[Assignment, datetime | None]]) -> dict[str, Any] | None:
    """Summarise the time from each assignment's opening to the moment paired with it."""
    return _summary([max(0, (at - work.opened_at).total_seconds()) for work, at in moments if at])


def _summary(seconds: list[float]) -> dict[str, Any] | None:
    """Return the median, the 90th percentile and the samples, or None if there are no samples."""
    if not seconds:
        return None
    p90 = sorted(seconds)[-1 - len(seconds) // 10]
    return {
        "median": round(statistics.median(seconds), 1),
        "p90": round(p90, 1),
        "seconds": [round(sample, 1) for sample in seconds],
    }
