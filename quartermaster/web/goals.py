"""The page's view of one goal: its steps in the order in which its graph is drawn."""

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.text import excerpt
from quartermaster.ingest.catch_up import catch_up_to_show
from quartermaster.ledger import goal_status, goals
from quartermaster.ledger.acceptance import STUCK
from quartermaster.ledger.goal_status import FINISHED, GoalState, StepStatus
from quartermaster.overseer import Overseer
from quartermaster.results import Unreachable
from quartermaster.tools.arguments import Text, ToolArguments
from quartermaster.views import goal_text
from quartermaster.web.cards import NeedCard, need_card

MAX_CARDS = 20


class GoalArguments(ToolArguments):
    id: Text
    step: Text = Field("", description="The step whose request is wanted whole.")


class GraphStep(TypedDict):
    name: str
    id: str | None  # Its own, or that of the rework which stands in for it.
    state: str
    is_finished: bool
    is_stuck: bool
    party: str
    after: list[str]
    terms: list[str]
    request: str


class GoalPage(TypedDict):
    id: str
    title: str
    state: GoalState
    budget: float | None
    cost_usd: float | None
    steps: list[GraphStep]
    critical_path: list[str]
    finish_at: str | None
    without_pace: list[str]
    needs: list[NeedCard]
    total_needs: int
    unreachable: list[Unreachable]


def goal(overseer: Overseer, arguments: GoalArguments) -> GoalPage:
    """Return a goal with its steps, its outlook, and what it needs from the owner."""
    observation = catch_up_to_show(overseer)
    with overseer.ledger.reading():
        status = goal_status.status_of(overseer, found := goals.get(overseer.journal, arguments.id))
        outlook = goal_text.outlook(overseer, status)
        return {
            "id": found.id,
            "title": found.title,
            "state": status.state,
            "budget": found.budget,
            "cost_usd": found.spent,
            "steps": [_step(overseer, step, step.name == arguments.step) for step in _in_drawing_order(status.steps)],
            "critical_path": outlook.critical_path,
            "finish_at": outlook.finish_at,
            "without_pace": outlook.without_pace,
            "needs": [need_card(overseer, need) for need in status.needs[:MAX_CARDS]],
            "total_needs": len(status.needs),
            "unreachable": observation.unreachable,
        }


def _in_drawing_order(steps: list[StepStatus]) -> list[StepStatus]:
    """Keep the plan's order, but for putting each step after all that it waits for."""
    by_name, stack = {step.name: step for step in steps}, steps[::-1]
    placed: dict[str, StepStatus] = {}
    while stack:
        if missing := [name for name in stack[-1].planned.forerunners if name in by_name and name not in placed]:
            stack += [by_name[name] for name in reversed(missing)]
        else:
            placed.setdefault(stack[-1].name, stack.pop())
    return list(placed.values())


def _step(overseer: Overseer, step: StepStatus, is_whole: bool) -> GraphStep:
    planned, work = step.planned, step.acceptance.work if step.acceptance else None
    return {
        "name": step.name,
        "id": step.acceptance.id if step.acceptance else None,
        "state": step.state,
        "is_finished": step.state in FINISHED,
        "is_stuck": step.state in STUCK,
        "party": work.party if work else planned.party,
        "after": list(planned.forerunners),
        "terms": goal_text.describe_terms(overseer, planned),
        "request": planned.request if is_whole else excerpt(planned.request, 160),
    }
