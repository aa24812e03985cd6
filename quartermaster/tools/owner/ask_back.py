"""The owner's `ask_back`: put a question to the agent that asked one, without answering it."""

from typing import Annotated, Literal

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.text import one_line
from coop_substrate.protocol.grammar import tagged
from coop_substrate.rooms.stamp import check_text, new_nonce
from quartermaster.dispatch.follow_up import check_in_room, find_room
from quartermaster.ledger import questions
from quartermaster.ledger.assignments import canonical_id
from quartermaster.ledger.questions import Question
from quartermaster.ledger.replies import NOT_AN_ANSWER
from quartermaster.overseer import Overseer
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import IfVersion, Key, Prose, Text, ToolArguments


class Arguments(ToolArguments):
    id: Annotated[Text, Field(description="A question, or the assignment that waits on it.")]
    text: Prose
    key: Key = None
    if_version: IfVersion = None


class AskBackResult(TypedDict):
    ok: Literal[True]
    id: str
    agent: str
    message: str


def _describe(context: Context, arguments: Arguments, result: AskBackResult) -> str:
    return (
        f'Asked {result["agent"]} about {result["id"]}: "{one_line(arguments.text, 200)}" ({result["message"]}). '
        f"{result['id']} is still unanswered."
    )


@action(_describe)
def ask_back(context: Context, arguments: Arguments) -> AskBackResult:
    """Ask an agent about its question. The question stays unanswered, and a gate stays shut."""
    overseer = context.overseer
    check_text(arguments.text, "question")
    context.catch_up()
    with overseer.ledger.reading():
        question = _unanswered_question(overseer, canonical_id(arguments.id))
        work = overseer.ledger.find(question.asked.about or "")
    member = overseer.roster.agent(overseer.roster.current(question.asked.asker))
    if member.runtime == "command":
        raise Refusal(
            "not_asking",
            f"{member.nick} is a program, so it can't be asked back. Nothing was sent. Answer it: {question.command}",
        )
    room = find_room(overseer, work, member.nick) if work else check_in_room(overseer, member.room, member.nick)
    how = f"Reply in prose. If you reply with a command, use: coop say {room} '[{question.id}] ...'"
    body = (
        f"{arguments.text}{NOT_AN_ANSWER}{question.id}, and approves nothing. {how}. "
        f'Give no status, and go on waiting. You asked: "{one_line(question.asked.text, 200)}")'
    )
    nonce = new_nonce(arguments.key and f"ask back {question.id} {arguments.key}")
    line = overseer.rooms.post(room, overseer.config.owner, tagged(member.nick, question.id, "", body), nonce)
    context.catch_up()
    return {"ok": True, "id": question.id, "agent": member.nick, "message": f"{room}:{line}"}


def _unanswered_question(overseer: Overseer, id: str) -> Question:
    """Return the agent's question that `id` names or waits on, or raise Refusal."""
    journal = overseer.journal
    is_a_question = id.startswith("q-")
    question = (
        questions.get(journal, id)
        if is_a_question
        else questions.question_to_answer(journal, overseer.ledger.get_open(id))
    )
    if question is None:
        raise Refusal("not_asking", f"{id} waits at no gate, so just say it: qm follow-up {id} TEXT")
    if question.state not in questions.UNANSWERED:
        raise Refusal("already_closed", f"{question.id} no longer waits for an answer. Nothing was sent.")
    if question.asked.asker == OVERSEER:
        raise Refusal("not_asking", f"No agent asked {question.id}, so nothing was sent. It asks: {question.wording()}")
    return question
