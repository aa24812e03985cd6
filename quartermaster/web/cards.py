"""An item of the owner inbox as the page shows it: a card, with all that the owner needs to decide it."""

from typing import NotRequired, cast

from typing_extensions import TypedDict

from coop_substrate.formats.text import excerpt, spelled_out
from quartermaster.fold import Assignment
from quartermaster.ledger import deferred, goals, permission_text, permissions, questions, versions
from quartermaster.ledger.owner_inbox import Need
from quartermaster.ledger.replies import discussed_words
from quartermaster.ledger.steps import NextStep, StepAction
from quartermaster.overseer import Overseer
from quartermaster.views.goal_text import describe_terms
from quartermaster.web.markdown import headline

MAX_PLAN_STEPS = 8
_MAX_CHARACTERS = 4_000


class Step(TypedDict):
    action: StepAction
    subject: str
    text: str
    command: str
    version: str | None  # Of its subject, which need not be the card's own id.


class HeldCall(TypedDict):
    id: str
    agent: str
    about: list[str]
    tool: str
    detail: str
    tool_note: str
    rules: list[str]
    until: str


class Remark(TypedDict):
    nick: str
    text: str


class PlannedStep(TypedDict):
    name: str
    party: str
    terms: list[str]
    request: str


class Plan(TypedDict):
    """A proposed goal, with its first steps."""

    id: str
    step_count: int
    budget: float | None
    steps: list[PlannedStep]


class NeedCard(TypedDict):
    id: str
    key: str
    kind: str
    agent: str | None
    text: str
    command: str
    steps: list[Step]
    version: str | None
    permission: NotRequired[HeldCall]
    # Of a question.
    question: NotRequired[str]
    options: NotRequired[list[str]]
    gate: NotRequired[str | None]
    discussion: NotRequired[list[Remark]]
    # Of a goal.
    goal: NotRequired[str]  # Its title.
    plan: NotRequired[Plan]
    # Of work.
    about: NotRequired[str]
    request: NotRequired[str]
    team: NotRequired[str]
    change: NotRequired[str]  # If the work has left a commit to review.


def step_row(overseer: Overseer, step: NextStep) -> Step:
    """Describe one of the owner's choices. Call it inside a transaction."""
    action, subject, text = step
    version = versions.current(overseer.ledger, subject)
    return {"action": action, "subject": subject, "text": text, "command": step.command, "version": version}


def need_card(overseer: Overseer, need: Need) -> NeedCard:
    """Describe an owner-inbox item, with its question's full text and options if it has one.

    Call it inside a transaction.
    """
    steps, version = [step_row(overseer, step) for step in need.steps], versions.current(overseer.ledger, need.id)
    card = cast(NeedCard, need.as_json() | {"steps": steps, "version": version})
    work = overseer.ledger.find(need.id)
    if need.kind == "permission":
        permission = permissions.get(overseer, need.id)
        rules = list(map(spelled_out, permission.asked.rules))
        card["permission"] = cast(HeldCall, permission_text.as_json(overseer, permission) | {"rules": rules})
        work = overseer.ledger.find("".join(permission.asked.about[:1]))
    if need.kind == "question":
        question: questions.Question | None = questions.get(overseer.journal, need.id)
    else:  # A question that has expired leaves its work blocked, and can still be answered.
        behind = questions.behind_hold(overseer.journal, work) if work and need.kind == "blocked" else []
        question = behind[-1] if behind else None
    if question:
        _add_question(overseer, card, question, work)
        work = work or overseer.ledger.find(question.asked.about or "")
    elif work and work.hold and need.kind == "blocked":
        card["text"] = "\n\n".join(excerpt(text, _MAX_CHARACTERS) for text in work.hold.texts) or need.text
    if goal := goals.find(overseer.journal, (question and question.asked.about) or need.id):
        card["goal"] = goal.title
        if question and goal.question == question.id:
            card["plan"] = _plan(overseer, goal)
    if work and work.closed and work.closed.commit and work.terms.change:
        card["change"] = work.terms.change
    if about := work or deferred.find(overseer.ledger, need.id):
        card["about"], card["request"] = about.id, headline(about.terms.request)
        if not (work or about.terms).agent:
            card["agent"], card["team"] = None, (work or about.terms).room
    return card


def _add_question(overseer: Overseer, card: NeedCard, question: questions.Question, work: Assignment | None) -> None:
    asked, journal = question.asked, overseer.journal
    card["question"], card["options"], card["gate"] = asked.id, asked.options, asked.gate
    card["discussion"] = [
        {"nick": said.nick, "text": excerpt(discussed_words(said), _MAX_CHARACTERS)}
        for said in questions.discussion(journal, question)
    ]
    card["text"] = "\n\n".join([*(questions.plain_questions(journal, work) if work else ()), asked.text])


def _plan(overseer: Overseer, goal: goals.Goal) -> Plan:
    steps: list[PlannedStep] = [
        {
            "name": step.step or "",
            "party": step.party,
            "terms": describe_terms(overseer, step),
            "request": excerpt(step.request, _MAX_CHARACTERS),
        }
        for step in goals.proposal_of(overseer.journal, goal).steps[:MAX_PLAN_STEPS]
    ]
    return {"id": goal.id, "step_count": goal.steps, "budget": goal.budget, "steps": steps}
