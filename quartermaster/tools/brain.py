"""The actions that only a model brain has, beside the six tools: ask the owner, keep a note, and examine an agent."""

from typing import Any, Literal

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.text import excerpt
from quartermaster.journal.events import AgentNoted, QuestionAsked
from quartermaster.ledger import questions
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import Text, ToolArguments
from quartermaster.tools.principal import BRAINS, Role


class AskOwnerArguments(ToolArguments):
    text: Text = Field(min_length=1, max_length=1_000)
    options: list[Text] = Field([], max_length=6)


class NoteAgentArguments(ToolArguments):
    agent: Text
    job: Text | None = Field(None, max_length=500)
    normal_minutes: float | None = Field(None, gt=0, le=1e7, description="How long it is usually silent.")
    status: Literal["unverified", "confirmed"] = Field("unverified", description="Confirmed only if the owner said so.")


class DoctorArguments(ToolArguments):
    agent: Text


class AskOwnerResult(TypedDict):
    ok: Literal[True]
    id: str


class NoteAgentResult(TypedDict):
    ok: Literal[True]
    agent: str


class DoctorResult(TypedDict):
    ok: Literal[True]
    findings: list[dict[str, Any]]


def ask(context: Context, text: str, **terms: Any) -> questions.Question:
    """Put a question of the overseer's own to the owner. One that is already open is not asked again."""
    journal = context.journal
    with context.overseer.ledger.writing():
        for question in questions.select(journal, questions.OPEN):
            earlier = question.asked
            if (earlier.asker, earlier.text, earlier.message) == (OVERSEER, text, terms.get("message")):
                return question
        asked = QuestionAsked(id=questions.next_id(journal), asker=OVERSEER, text=text, **terms)
        context.record(None, asked)
        return questions.get(journal, asked.id)


@action(lambda context, arguments, result: f"Asked {result['id']}.", who=BRAINS)
def ask_owner(context: Context, arguments: AskOwnerArguments) -> AskOwnerResult:
    """Put a question to the owner. The answer comes in a later turn."""
    options = [excerpt(option, 80) for option in arguments.options if option.strip()]
    return {"ok": True, "id": ask(context, f"The model asks: {arguments.text}", options=options).id}


@action(lambda context, arguments, result: f"Kept a note on {result['agent']}.", who=frozenset({Role.BRAIN}))
def note_agent(context: Context, arguments: NoteAgentArguments) -> NoteAgentResult:
    """Keep a note on an agent for later turns. It replaces the last one."""
    nick = context.overseer.roster.agent(arguments.agent).nick
    with context.overseer.ledger.writing():
        context.record(None, AgentNoted(agent=nick, **arguments.model_dump(exclude={"agent"})))
    return {"ok": True, "agent": nick}


@action(
    lambda context, arguments, result: "\n".join(finding["text"] for finding in result["findings"]),
    who=frozenset({Role.BRAIN}),
    reads_only=True,
)
def doctor(context: Context, arguments: DoctorArguments) -> DoctorResult:
    """Why an agent may be quiet, with the end of its logs. Changes nothing."""
    from quartermaster.views.doctor import examine_agent

    findings = examine_agent(context.overseer, context.overseer.roster.agent(arguments.agent))
    return {"ok": True, "findings": [finding.as_json() for finding in findings]}
