"""The owner's actions on goals: add, start, cancel, list and show them, and set a budget."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, cast

from pydantic import BeforeValidator, Field
from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed
from coop_substrate.formats.text import counted
from quartermaster.ingest.goal_lines import read_budget
from quartermaster.ledger import goal_status, goals, questions
from quartermaster.ledger.goal_status import GoalState
from quartermaster.ledger.goals import Goal, dollars
from quartermaster.overseer import Overseer
from quartermaster.plans.plan import MOST_BYTES
from quartermaster.plans.reading import read_plan, text_of
from quartermaster.tick import goals as goal_duties
from quartermaster.tick.tick import advance, tick
from quartermaster.tools import proposals
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import HOST_ONLY, FilePath, InLine, Text, ToolArguments
from quartermaster.tools.owner.orders import post_order
from quartermaster.tools.principal import READERS, Via
from quartermaster.views import goal_text

_MOST_SKIPS_SAID = 10

GoalId = Annotated[Text, Field(description="Such as g-1.")]
Amount = Annotated[
    Text,
    BeforeValidator(lambda value: str(value) if type(value) in (int, float) else value),
    Field(description="US dollars, or none."),
]


class AddArguments(ToolArguments):
    # A path could name any file that the owner can read.
    file: Annotated[FilePath | None, HOST_ONLY, InLine.WORD] = Field(None, description="The plan's file.")
    text: Text | None = Field(None, description="The plan itself: TOML, a Markdown checklist or issues in JSON.")
    name: Text = Field("", description="The name of the file that the text is from.")
    agent: Text | None = Field(None, description="The agent for the steps that name none.")
    budget: Amount | None = None
    yes: bool = Field(False, description="Start it without asking.")
    notify: bool = Field(True, description="Post its question at the desk, and so to the phone.")


class GoalArguments(ToolArguments):
    id: GoalId


class ShowArguments(GoalArguments):
    all: bool = Field(False, description="Draw every step, with its whole request.")


class BudgetArguments(GoalArguments):
    amount: Amount


class StepRow(TypedDict):
    name: str
    id: str | None
    state: str
    agent: str | None
    room: str
    after: list[str]
    current_id: str | None  # The step's own, or that of the rework which stands in for it.


class GoalRow(TypedDict):
    id: str
    title: str
    state: GoalState
    step_count: int
    budget: float | None
    cost_usd: float | None


class GoalResult(GoalRow):
    ok: Literal[True]
    steps: list[StepRow]
    question: str | None  # While it is proposed.
    needs_you: list[dict[str, Any]]
    critical_path: list[str]
    finish_at: str | None
    repeated: NotRequired[bool]
    skipped: NotRequired[list[str]]
    replaced: NotRequired[list[str]]
    note: NotRequired[str]


class GoalsResult(TypedDict):
    ok: Literal[True]
    goals: list[GoalRow]
    note: NotRequired[str]


def _row(goal: Goal, state: GoalState) -> GoalRow:
    cost = None if goal.spent is None else round(goal.spent, 6)
    return {
        "id": goal.id,
        "title": goal.title,
        "state": state,
        "step_count": goal.steps,
        "budget": goal.budget,
        "cost_usd": cost,
    }


def _step_row(step: goal_status.StepStatus) -> StepRow:
    work = step.acceptance.work if step.acceptance else None
    return {
        "name": step.name,
        "id": step.id,
        "state": step.state,
        "agent": (work.agent if work else step.planned.agent) or None,
        "room": work.room if work else step.planned.room,
        "after": list(step.planned.forerunners),
        "current_id": step.acceptance.id if step.acceptance else None,
    }


def goal_result(overseer: Overseer, id: str) -> GoalResult:
    """Return a goal with its steps, as every action on one does. Raises Refusal for an unknown id."""
    with overseer.ledger.reading():
        status = goal_status.status_of(overseer, goal := goals.get(overseer.journal, id))
        outlook = goal_text.outlook(overseer, status)
    result = {
        "ok": True,
        **_row(goal, status.state),
        "steps": list(map(_step_row, status.steps)),
        "question": goal.question if goal.phase == "proposed" else None,
        "needs_you": [need.as_json() for need in status.needs],
        "critical_path": outlook.critical_path,
        "finish_at": outlook.finish_at,
    }
    return cast(GoalResult, result)


def _drawn(context: Context, arguments: object, result: GoalResult) -> str:
    overseer, whole = context.overseer, isinstance(arguments, ShowArguments) and arguments.all
    with overseer.ledger.reading():
        status = goal_status.status_of(overseer, goals.get(overseer.journal, result["id"]))
        return goal_text.draw(overseer, status, goal_text.outlook(overseer, status), whole=whole)


def _is_in_chat(context: Context) -> bool:
    return context.principal.via in (Via.HOST_CHAT, Via.ROOM)


def _describe_added(context: Context, arguments: AddArguments, result: GoalResult) -> str:
    id, skipped = result["id"], [] if result["repeated"] else result["skipped"]
    lines = [f"Skipped: {why}." for why in skipped[:_MOST_SKIPS_SAID]]
    lines += [f"Skipped {len(skipped) - _MOST_SKIPS_SAID:,} more."] if skipped[_MOST_SKIPS_SAID:] else []
    lines += [f"This replaces the proposal {listed(result['replaced'])}."] if result["replaced"] else []
    lines += [f"Nothing new was added: this plan is {id} already."] if result["repeated"] else []
    if not (result["question"] and _is_in_chat(context)):
        return "\n".join([*lines, _drawn(context, arguments, result)])
    with context.overseer.ledger.reading():
        question = questions.get(context.journal, result["question"])
    return "\n".join([*lines, f"{question.id}: {question.wording()}"])


def read_file(path: str) -> str:
    """Read a plan's file, but no further than the limit on its size. Raises Refusal."""
    try:
        with Path(path).open("rb") as source:
            return text_of(source.read(MOST_BYTES + 1))
    except OSError as error:
        raise Refusal("bad_file", f"Could not read {path}: {error.strerror}. No goal was added.") from None


@action(_describe_added)
def goal_add(context: Context, arguments: AddArguments) -> GoalResult:
    """Propose a goal from a plan, a checklist or a list of issues. It starts once you say yes."""
    overseer, file = context.overseer, arguments.file
    if (file is None) == (arguments.text is None):
        raise Refusal("bad_argument", "Give the plan's file or its text, and not both. No goal was added.")
    plan = (
        read_plan(read_file(context.path(file)), file.name) if file else read_plan(arguments.text or "", arguments.name)
    )
    if arguments.budget is not None:
        plan = plan.model_copy(update={"budget": read_budget(arguments.budget)})
    goal, repeated, skipped, replaced = proposals.propose(context, plan, agent=arguments.agent)
    notes = []
    if repeated and plan.budget not in (None, goal.budget):
        notes.append(f"Its budget was not changed. To change it: qm goal budget {goal.id} AMOUNT")
    if goal.is_proposed and arguments.yes:
        notes.append(_start(overseer, goal.id))
    elif goal.phase == "proposed" and not _is_in_chat(context):
        notes.append(f"Nothing has started. To start it: qm goal start {goal.id}")
        if arguments.notify:
            with suppress(Refusal):  # It is in the inbox all the same.
                proposals.tell_of(overseer, goal)
    result = goal_result(overseer, goal.id)
    result["repeated"], result["skipped"], result["replaced"] = repeated, skipped, replaced
    return _noted(result, " ".join(notes))


def _noted(result: GoalResult, note: str) -> GoalResult:
    if note.strip():
        result["note"] = note.strip()
    return result


def _start(overseer: Overseer, id: str) -> str:
    """Start a goal and post its first steps. Return a note if nothing is running that would post the rest."""
    goal_duties.start(overseer, id)
    advance(overseer)
    return "" if overseer.home.up_holder() else f"`qm up` is not running, so nothing moves {id} on until it is."


def _describe_started(context: Context, arguments: object, result: GoalResult) -> str:
    asked = [
        f"{step['id']} ({step['agent'] or step['room']})" for step in result["steps"] if step["state"] == "working"
    ]
    under_way = f", with {listed(asked)} under way" if asked else ""
    return f"{result['id']} has started: {counted(result['step_count'], 'step')}{under_way}."


@action(_describe_started)
def goal_start(context: Context, arguments: GoalArguments) -> GoalResult:
    """Start a proposed goal."""
    goal = _current(context, arguments.id)
    note = _start(context.overseer, goal.id)
    return _noted(goal_result(context.overseer, goal.id), note)


def _current(context: Context, id: str) -> Goal:
    context.catch_up()
    with context.overseer.ledger.reading():
        return goals.get(context.journal, id)


def describe_cancel(id: str) -> str:
    return f"{id}: cancelled, with all its open and waiting work."


@action(lambda context, arguments, result: describe_cancel(result["id"]), destructive=True)
def goal_cancel(context: Context, arguments: GoalArguments) -> GoalResult:
    """Cancel a goal, with all its open and waiting work.

    That is one `/cancel` line of the owner's at the desk, on which all of it closes.
    """
    overseer, goal = context.overseer, _current(context, arguments.id)
    with overseer.ledger.reading():
        if goal_status.state_of(overseer.ledger, goal, {}) == "done":
            raise Refusal("already_closed", f"{goal.id} is done, so there is nothing to cancel.")
    if goal.phase != "cancelled":
        post_order(overseer, goal.id, f"/cancel {goal.id}")
        tick(overseer)
    return goal_result(overseer, goal.id)


def describe_budget(id: str, budget: float | None) -> str:
    return f"{id} now has {f'a budget of {dollars(budget)}' if budget else 'no budget'}."


@action(lambda context, arguments, result: describe_budget(result["id"], result["budget"]))
def goal_budget(context: Context, arguments: BudgetArguments) -> GoalResult:
    """Set the reported cost at which a goal's work is held."""
    overseer, budget, goal = context.overseer, read_budget(arguments.amount), _current(context, arguments.id)
    if goal.phase == "cancelled":
        raise Refusal("already_closed", f"{goal.id} is cancelled. Nothing was changed.")
    post_order(overseer, goal.id, f"/budget {goal.id} {arguments.amount.strip()}")
    tick(overseer)
    result = goal_result(overseer, goal.id)
    is_spent = budget is not None and (result["cost_usd"] or 0) >= budget
    return _noted(result, f"It has spent {dollars(result['cost_usd'] or 0)} already." if is_spent else "")


@action(_drawn, who=READERS, reads_only=True)
def goal_show(context: Context, arguments: ShowArguments) -> GoalResult:
    """Show a goal's steps, how each stands, its critical path and when it may finish."""
    return goal_result(context.overseer, _current(context, arguments.id).id)


def _describe_list(context: Context, arguments: object, result: GoalsResult) -> str:
    return "\n".join(f'{row["id"]} "{row["title"]}": {row["state"].replace("_", " ")}' for row in result["goals"][-20:])


@action(_describe_list, who=READERS, reads_only=True)
def goal_list(context: Context, arguments: ToolArguments) -> GoalsResult:
    """List the goals, oldest first."""
    overseer = context.overseer
    context.catch_up()
    with overseer.ledger.reading():
        needs = goal_status.needs_by_goal(overseer)
        rows = [
            _row(goal, goal_status.state_of(overseer.ledger, goal, needs)) for goal in goals.every(overseer.journal)
        ]
    if not rows:
        return {"ok": True, "goals": [], "note": "There is no goal. `qm goal add FILE` proposes one."}
    return {"ok": True, "goals": rows}
