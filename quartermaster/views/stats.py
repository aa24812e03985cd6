"""Each agent's pace, outcomes and spend."""

import statistics
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from coop_substrate.members import Member
from coop_substrate.times import iso
from quartermaster import wording
from quartermaster.fold import Assignment
from quartermaster.normals import expectation
from quartermaster.overseer import Overseer

LATEST = 200


def stats(overseer: Overseer, agent: str | None = None, latest: int = LATEST) -> dict[str, Any]:
    """Over each agent's `latest` assignments; `usage` is for all time. Times are in seconds, oldest first."""
    members = [overseer.roster.agent(agent)] if agent else overseer.roster.agents.values()
    with overseer.ledger.reading():
        rows = [_row(overseer, member, latest) for member in members]
    result = {"ok": True, "checked_at": iso(overseer.now()), "agents": rows}
    if not any(row["assignments"] for row in rows):
        result["note"] = f"Nothing has been asked of {agent or 'any agent'} yet."
    elif any(row["assignments"] > row["counted"] for row in rows):
        result["note"] = f"Each agent's latest {latest:,} assignments are counted."
    return result


def _row(overseer: Overseer, member: Member, latest: int) -> dict[str, Any]:
    asked = "agent = ? AND opened_seq"
    work = overseer.ledger.where(asked, member.nick, order=f"number DESC LIMIT {latest}")[::-1]
    done = [one for one in work if one.closed and one.closed.outcome == "done"]
    normal = expectation(overseer, member)
    return {
        "nick": member.nick,
        "assignments": overseer.ledger.count(asked, member.nick),
        "counted": len(work),
        "outcomes": dict(Counter(one.closed.outcome if one.closed else "open" for one in work)),
        "checked": sum(bool(one.closed and one.closed.checked) for one in work),
        "chases": sum(one.chases for one in work),
        "pick_up": _times((one, one.picked_up_at) for one in work),
        "first_word": _times((one, one.waits[0].until if one.waits else one.heard_at) for one in work),
        "done": _times((one, datetime.fromisoformat(one.closed.message.at)) for one in done if one.closed),
        "replies": _summary(
            [(wait.until - wait.since).total_seconds() for one in work for wait in one.waits][-latest:]
        ),
        "normal": {**normal.model_dump(), "wording": wording.normal_in_words(normal)},
        "usage": overseer.ledger.usage(f"@{member.nick}"),
    }


def _times(moments: Iterable[tuple[Assignment, datetime | None]]) -> dict[str, Any] | None:
    return _summary([max(0, (at - work.opened_at).total_seconds()) for work, at in moments if at])


def _summary(seconds: list[float]) -> dict[str, Any] | None:
    """None with no samples."""
    if not seconds:
        return None
    high = sorted(seconds)[-1 - len(seconds) // 10]
    return {
        "median": round(statistics.median(seconds), 1),
        "p90": round(high, 1),
        "seconds": [round(one, 1) for one in seconds],
    }
