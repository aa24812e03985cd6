"""The `propose_plan` tool, which only a model brain has: put a plan to the owner, whose yes starts it as a goal."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field
from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.protocol.priority import Priority
from quartermaster.ledger import goals
from quartermaster.plans.plan import MOST_DOLLARS, Plan, Step, step_mistake, too_large
from quartermaster.tools import proposals
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import Only, Text, ToolArguments, validated
from quartermaster.tools.principal import Role

DESCRIPTION = (
    "Propose work of several steps. The owner sees the whole plan, and one yes starts it. Each step is then asked "
    "by itself once all in its `after` are accepted, and is given their results."
)
# The owner reads all of it in one reply.
MOST_STEPS = 30
MOST_CHARACTERS = 12_000


class PlannedStep(ToolArguments):
    name: Text = Field(description="Short, and unique in the plan.")
    agent: Text = Field(description="An agent's exact nick, or a team's room.")
    request: Text = Field(description="All that the agent needs.")
    after: list[Text] = Field([], max_length=100, description="Names of steps, or ids of assignments.")
    reviewer: Text | None = Field(None, description="Who must approve it. A review is not a step of its own.")
    priority: Priority = "normal"
    due: Text | None = Field(None, description="A deadline: 2h, 5pm, friday or an ISO time.")


def _checked_steps(given: Any) -> Any:
    """Validate each step by itself, so that a mistake is refused with the step's name or number."""
    if not isinstance(given, list):
        return given
    if len(given) > MOST_STEPS:
        raise too_large(f"{MOST_STEPS} steps")
    steps = []
    for number, step in enumerate(given, 1):
        if not isinstance(step, dict):
            raise step_mistake(str(number), "a step is an object with a name, an agent and a request.")
        with proposals.naming(name if isinstance(name := step.get("name"), str) else str(number)):
            steps.append(validated(PlannedStep, step))
    return steps


class Arguments(ToolArguments):
    title: Text = Field(max_length=120)
    steps: Annotated[list[PlannedStep], BeforeValidator(_checked_steps)]
    budget: float | None = Field(None, gt=0, le=MOST_DOLLARS, description="US dollars, if the owner gave a limit.")
    replaces: Annotated[Text | None, Only(who=frozenset({Role.BRAIN}))] = Field(
        None, description="A proposed goal that this revises, such as g-1."
    )


class Result(TypedDict):
    ok: Literal[True]
    id: str
    question: str | None
    note: str


@action(
    lambda context, arguments, result: f"Proposed {result['id']}.",
    description=DESCRIPTION,
    who=frozenset({Role.BRAIN, Role.BRAIN_FOR_GOAL}),
)
def propose_plan(context: Context, arguments: Arguments) -> Result:
    if sum(len(step.request) for step in arguments.steps) > MOST_CHARACTERS:
        raise too_large(f"{MOST_CHARACTERS:,} characters of requests")
    with context.overseer.ledger.reading():
        earlier = goals.get(context.journal, arguments.replaces) if arguments.replaces else None
    if earlier and earlier.phase not in ("proposed", "cancelled"):
        raise Refusal("bad_plan", f"{earlier.id} has been approved, so it can't be replaced. No goal was added.")
    steps = tuple(Step(**step.model_dump()) for step in arguments.steps)
    plan = Plan(title=arguments.title, steps=steps, budget=arguments.budget)
    proposal = proposals.propose(context, plan, replaces=earlier.id if earlier and earlier.is_proposed else None)
    if proposal.repeated:
        raise Refusal("already_proposed", proposals.describe_repeat(proposal.goal), id=proposal.goal.id)
    note = "The owner is shown the plan. Nothing starts before the yes, so delegate none of it."
    return {"ok": True, "id": proposal.goal.id, "question": proposal.goal.question, "note": note}
