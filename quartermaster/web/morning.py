"""What Today opens with: the digest of the time since the last visit, and the spend of the last two weeks."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, time, timedelta
from typing import cast

from typing_extensions import TypedDict

from quartermaster.ledger import period
from quartermaster.ledger.goal_progress import Progress
from quartermaster.overseer import Overseer
from quartermaster.tools import registry
from quartermaster.tools.arguments import Text, ToolArguments
from quartermaster.views.digest import Cost, Digest, EndedRow
from quartermaster.web.markdown import headline, preview

DAYS = 14
MAX_ROWS = 50


class MorningArguments(ToolArguments):
    since: Text = "12h"


class Endings(TypedDict):
    rows: list[EndedRow]  # The latest, newest first.
    total: int


class DaySpend(TypedDict):
    day: str  # In the owner's timezone.
    agents: dict[str, float]  # Dollars, as reported.


class Morning(TypedDict):
    since: str
    checked_at: str
    goals: list[Progress]
    failed: Endings
    finished: Endings
    withdrawn: Endings
    cost: Cost
    notes: list[str]
    days: list[DaySpend]


def morning(overseer: Overseer, arguments: MorningArguments) -> Morning:
    """Return the digest, with the work of all goals in one set of lists, and the spend by day."""
    digest: Digest = registry.read(overseer, "digest", since=arguments.since)
    groups = [*digest["goals"], digest["outside_goals"]]
    return {
        "since": digest["since"],
        "checked_at": digest["checked_at"],
        "goals": [_progress(goal) for goal in digest["goals"]],
        "failed": _latest([row for group in groups for row in group["failed"]]),
        "finished": _latest([row for group in groups for row in group["finished"]]),
        "withdrawn": _latest([row for group in groups for row in group["withdrawn"]]),
        "cost": digest["cost"],
        "notes": digest["notes"],
        "days": _spend_by_day(overseer),
    }


def _progress(goal: Mapping[str, object]) -> Progress:
    return cast(Progress, {key: goal[key] for key in Progress.__annotations__})


def _latest(rows: list[EndedRow]) -> Endings:
    latest = sorted(rows, key=lambda row: row["at"])[::-1][:MAX_ROWS]
    shown: list[EndedRow] = [
        {**row, "request": headline(row["request"]), "text": preview(row["text"])} for row in latest
    ]
    return {"rows": shown, "total": len(rows)}


def _spend_by_day(overseer: Overseer) -> list[DaySpend]:
    zone = overseer.config.timezone
    first = overseer.now().astimezone(zone).date() - timedelta(days=DAYS - 1)
    spent = {first + timedelta(days=number): defaultdict[str, float](float) for number in range(DAYS)}
    with overseer.journal.reading():
        for at, agent, dollars in period.costs_since(overseer.journal, datetime.combine(first, time(), zone)):
            if (day := at.astimezone(zone).date()) in spent:
                spent[day][agent] += dollars
    return [
        {"day": day.isoformat(), "agents": {agent: round(dollars, 6) for agent, dollars in agents.items()}}
        for day, agents in spent.items()
    ]
