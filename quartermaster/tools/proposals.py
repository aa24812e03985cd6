"""Turn a `Plan` into a proposed goal: check it whole, leave out what is in a goal already, and ask the owner."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.text import one_line
from coop_substrate.formats.times import parse_duration
from coop_substrate.rooms.stamp import check_text, new_nonce
from quartermaster.dispatch.request import parse_deadline
from quartermaster.ingest.goal_copies import new_goal_id
from quartermaster.journal.events import Deferred, GoalProposed, GoalReplaced, QuestionAsked, StoredMessage, Terms
from quartermaster.journal.store import Journal
from quartermaster.ledger import goals, questions
from quartermaster.ledger.acceptance import STUCK, acceptance_of
from quartermaster.ledger.goals import Goal
from quartermaster.notify import next_step, notices
from quartermaster.overseer import Overseer
from quartermaster.plans.plan import MOST_BYTES, Plan, Step, check_graph, fingerprint, mistake, step_mistake, too_large
from quartermaster.tools import delegate
from quartermaster.tools.action import Context
from quartermaster.tools.arguments import validated
from quartermaster.tools.principal import ON_HOST, Role
from quartermaster.views.goal_text import question_text

_MOST_TITLE_CHARACTERS = 120


class Proposal(NamedTuple):
    """What came of proposing a plan."""

    goal: Goal
    repeated: bool  # The goal was there already, and nothing was recorded.
    skipped: list[str]  # What is not in the new goal, and why.
    replaced: list[str]  # The earlier proposals that had some of the same steps, and are withdrawn.


def propose(
    context: Context,
    plan: Plan,
    *,
    agent: str | None = None,
    message: StoredMessage | None = None,
    replaces: str | None = None,
    otherwise: Mapping[str, dict[str, Any]] | None = None,
) -> Proposal:
    """Record a plan as a proposed goal, with a question whose answer "yes" starts it. Any caller may propose.

    `agent` is for the steps that name none, and `message` is the owner's line that led to the plan. The caller shows
    the question: in its reply at the desk, or else with `tell_of`. A plan with a mistake raises Refusal.
    `replaces` is a proposal to withdraw. `otherwise` has further options, each with what it does in place of the goal.
    """
    overseer, journal = context.overseer, context.journal
    check_graph(plan)
    if sum(len(step.request) for step in plan.steps) > 2 * MOST_BYTES:  # Quoting lengthens what was in a file.
        raise too_large(f"{2 * MOST_BYTES // 10**6} MB of requests")
    context.catch_up()
    digest = fingerprint(plan.model_dump(include={"title", "steps", "budget"}), agent)
    with overseer.home.lock("goals"):
        with overseer.ledger.reading():
            same_plan = goals.with_digest(journal, digest)
            known = {step.name: found for step in plan.steps if (found := goals.step_with_key(journal, step.key or ""))}
            started = {name: id for name, (_, id) in known.items() if id}
            skipped = [*plan.skipped, *(f"{name} is {id} in {known[name][0]}" for name, id in started.items())]
            new = [step for step in plan.steps if step.name not in started]
            if same_plan or not new:
                return Proposal(same_plan or _goal_made_from(journal, plan), True, skipped, [])
        requests = _checked_requests(context, new, agent, started)
        title = one_line(plan.title.strip() or new[0].request, _MOST_TITLE_CHARACTERS)
        proposal = GoalProposed(id="", title=title, budget=plan.budget, digest=digest, nonce=new_nonce())
        proposal = proposal.model_copy(update={"steps": requests, "keys": tuple(step.key for step in new)})
        replaced = sorted({goal_id for goal_id, id in known.values() if not id} | ({replaces} if replaces else set()))
        return Proposal(_record(context, proposal, replaced, message, otherwise or {}), False, skipped, replaced)


def describe_repeat(goal: Goal) -> str:
    """Say, for the desk, that a plan was not proposed again."""
    how = f'waits for the answer "{goal.question} yes"' if goal.phase == "proposed" else "is under way"
    return f"That plan is {goal.id} already, which {how}. Nothing was sent."


def _goal_made_from(journal: Journal, plan: Plan) -> Goal:
    """Return the latest started goal with a step of this plan, which has no new step. Refuse if there is none."""
    found = (
        goals.step_with_key(journal, key or "") for key in (*(step.key for step in plan.steps), *plan.skipped_keys)
    )
    if ids := {goal_id for goal_id, id in filter(None, found) if id}:
        return max(goals.get(journal, id) for id in ids)
    why = f"all that it has is skipped ({'; '.join(plan.skipped[:3])})." if plan.skipped else "it has no steps."
    raise mistake("The plan", why, "empty_plan")


def _record(
    context: Context,
    proposal: GoalProposed,
    replaced: list[str],
    message: StoredMessage | None,
    otherwise: Mapping[str, dict[str, Any]],
) -> Goal:
    overseer, journal = context.overseer, context.journal
    with overseer.ledger.writing():
        if started := [id for id in replaced if goals.get(journal, id).phase == "started"]:
            raise Refusal("busy", f"{started[0]} has just started with some of these steps. Add the plan again.")
        id, question = new_goal_id(overseer), questions.next_id(journal)
        for earlier in replaced:
            context.record(None, GoalReplaced(id=earlier, by=id))
        steps = tuple(
            step.model_copy(update={"goal": id, "nonce": new_nonce(f"{proposal.nonce} {step.step}")})
            for step in proposal.steps
        )
        context.record(None, proposal := proposal.model_copy(update={"id": id, "question": question, "steps": steps}))
        choices: list[dict[str, Any]]
        choices = [{"kind": "calls", "calls": [{"action": "goal_start", "arguments": {"id": id}}]}, {"kind": "nothing"}]
        text, options = question_text(overseer, proposal), ["yes", "no", *otherwise]
        choices += otherwise.values()
        asked = QuestionAsked(id=question, asker=OVERSEER, text=text, options=options, choices=choices, about=id)
        context.record(None, asked.model_copy(update={"message": message}))
        return goals.get(journal, id)


def tell_of(overseer: Overseer, goal: Goal) -> None:
    """Post a proposal's question at the desk, and so to the phone, unless that has been done. Raises Refusal."""
    with overseer.ledger.reading():
        question = questions.get(overseer.journal, goal.question or "")
    if not question.told:
        text = f"{question.id}: {question.wording()} -> {next_step.how_to_answer(overseer, question)}"
        notices.tell_of_question(overseer, question, 0, text, urgent=False)


@contextmanager
def naming(step_name: str) -> Iterator[None]:
    """Turn a refusal of one step's terms into that of the whole plan."""
    try:
        yield
    except Refusal as refusal:
        if refusal.is_environment_error:
            raise
        reason = refusal.finding.replace(" Nothing was sent.", "").replace(" Nothing was done.", "")
        raise step_mistake(step_name, reason, refusal.code, refusal.command_hint) from None


def _checked_requests(
    context: Context, steps: list[Step], default_agent: str | None, started: dict[str, str]
) -> tuple[Deferred, ...]:
    """Build each step's request, with the checks of `delegate`. `started` has the ids of steps in earlier goals."""
    overseer, names = context.overseer, {step.name for step in steps}

    @cache  # Each call reads the rooms, and most steps of a long plan share these.
    def shared_terms(
        agent: str, reviewer: str | None, check: str | None, project: str | None, has_value: bool
    ) -> Terms:
        given = {"agent": agent, "request": "-", "reviewer": reviewer, "check": check, "value": int(has_value) or None}
        return delegate.terms_for(overseer, validated(delegate.Arguments, given | {"project": project}))

    requests = []
    for step in steps:
        with naming(step.name):
            if not (agent := step.agent or default_agent):
                raise Refusal(
                    "bad_plan", "it names no agent.", command_hint="Name one, or give --agent NICK for all such steps."
                )
            after = tuple(
                name if name in names else started.get(name) or _outside(overseer, name) for name in step.after
            )
            shared = shared_terms(agent, step.reviewer, step.check, step.project, bool(step.value))
            requests.append(_request(overseer, step, shared, after))
    return tuple(_with_files(context, step, request) for step, request in zip(steps, requests, strict=True))


def _outside(overseer: Overseer, id: str) -> str:
    """Return the id of work outside the plan that a step waits for. Refuse if it is unknown, or has ended badly."""
    ledger = overseer.ledger
    with ledger.reading():
        if not ((waiting := ledger.find_unposted(id := id.lower())) and waiting.deferred):
            ledger.get(id)
        if (stage := acceptance_of(ledger, id).stage) in STUCK:
            raise Refusal("already_closed", f"it waits for {id}, which ended {stage}, and so will never be done.")
    return id


def _request(overseer: Overseer, step: Step, shared: Terms, after: tuple[str, ...]) -> Deferred:
    check_text(step.request, "request")
    after = tuple(dict.fromkeys(after))
    minutes = None if step.expect is None else parse_duration(step.expect).total_seconds() / 60
    own = {
        "step": step.name,
        "request": step.request,
        "after": after[0] if after else None,
        "after_all": after if len(after) > 1 else None,
        "priority": None if step.priority == "normal" else step.priority,
        "expect_minutes": minutes,
        "expect_source": "delegation" if minutes else None,
        "due": step.due,
        "due_at": parse_deadline(overseer, step.due),  # So that a late yes means the moment that was shown.
        "value": step.value,
    }
    return Deferred.model_validate(shared.model_dump() | own | {"nonce": ""})


def _with_files(context: Context, step: Step, request: Deferred) -> Deferred:
    """Copy a step's files into its room now, so that what the owner approves can't change."""
    if not step.file:
        return request
    with naming(step.name):
        if context.principal.role is not Role.OWNER or context.principal.via not in ON_HOST:
            raise Refusal("host_only", "file names a path, which only the owner may give, on the host.")
        given = {"agent": request.agent or request.room, "request": request.request, "files": step.file}
        return request.model_copy(
            update={"request": delegate.attach_files(context, validated(delegate.Arguments, given))}
        )
