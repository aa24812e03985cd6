"""The owner's actions at the desk: say something to the overseer, and answer, dismiss or snooze an inbox item."""

from datetime import datetime
from typing import Annotated, Literal, NotRequired, cast

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK
from coop_substrate.formats.text import indented
from coop_substrate.formats.times import iso, parse_wait
from quartermaster.journal.events import SetAside
from quartermaster.ledger import questions, versions
from quartermaster.ledger.assignments import canonical_id
from quartermaster.ledger.moved_on import check_version
from quartermaster.ledger.owner_inbox import list_needs
from quartermaster.ledger.questions import Question
from quartermaster.ledger.replies import with_version
from quartermaster.ledger.status_text import local_time
from quartermaster.overseer import Overseer
from quartermaster.results import FollowUpResult
from quartermaster.tools import follow_up
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import IfVersion, InLine, Key, Prose, Text, ToolArguments
from quartermaster.tools.principal import Via

_NOT_IN_CHAT = frozenset({Via.HOST, Via.HTTP})

ItemId = Annotated[Text, Field(description="An assignment, a question or another item of the inbox.")]


class SayArguments(ToolArguments):
    text: Text
    wait: bool = Field(True, description="Wait for the reply. Otherwise it comes at the desk.")
    key: Key = None


class AnswerArguments(ToolArguments):
    id: ItemId
    text: Prose
    if_version: IfVersion = None


class DismissArguments(ToolArguments):
    id: ItemId
    kind: Text | None = Field(None, description="Only the item of this kind, where the id has several.")
    if_version: IfVersion = None


class SnoozeArguments(DismissArguments):
    duration: Annotated[Text, InLine.REST] = Field("1h", description="How long, or until when: 2h, or tomorrow 9am.")


class SayResult(TypedDict):
    ok: Literal[True]
    id: NotRequired[str]  # The question that was answered.
    message: str
    reply: str
    did: list[str]


class SetAsideResult(TypedDict):
    ok: Literal[True]
    id: str
    until: str | None


@action(lambda context, arguments, result: indented(result["reply"], "  "), via=_NOT_IN_CHAT, uses_desk=True)
def say(context: Context, arguments: SayArguments) -> SayResult:
    """Say one thing to the overseer, and return its reply.

    A slash line whose action was not carried out is a refusal.
    """
    assert context.desk
    overseer, text = context.overseer, arguments.text
    # Only a line that was typed here may do what is closed to HTTP. Otherwise a token could just say it.
    typed_in = context.path(".") if context.principal.via is Via.HOST and "/" in text else None
    if not arguments.wait:
        line = context.desk.post(overseer, text, key=arguments.key, typed_in=typed_in)
        return {"ok": True, "message": f"{DESK}:{line}", "reply": "", "did": []}
    handled = context.desk.say(overseer, text, key=arguments.key, typed_in=typed_in)
    if context.desk.is_failed_slash_line(text, handled):
        raise Refusal("not_done", handled.reply, message=handled.citation)
    return {"ok": True, "message": handled.citation, "reply": handled.reply, "did": handled.did}


def _describe_answer(context: Context, arguments: AnswerArguments, result: SayResult | FollowUpResult) -> str:
    if "reply" in result:
        return indented(cast(SayResult, result)["reply"], "  ")
    return follow_up.describe_follow_up(context, arguments, result)


@action(_describe_answer, uses_desk=True)
def answer(context: Context, arguments: AnswerArguments) -> SayResult | FollowUpResult:
    """Answer a question, or an assignment that is waiting for the owner.

    For a question, returns the desk's `reply`. For an agent that asked in plain text, returns the result of
    `follow_up`. Raises Refusal if nothing is being asked.
    """
    assert context.desk  # At the desk itself, `/answer` is read as it stands and never comes here.
    overseer, id, text, seen = context.overseer, arguments.id, arguments.text, arguments.if_version
    with overseer.home.lock("answering"):  # Or two answers at once could both find it unanswered.
        context.catch_up()
        with overseer.ledger.reading():  # Again, now that no other answer can come between.
            check_version(overseer, id, seen, text)
        if not (question := _question_meant(overseer, canonical_id(id))):
            return follow_up.send(context, follow_up.Arguments(id=id, text=text, amend=False, if_version=seen))
        with overseer.ledger.reading():
            # A line with no version is held to the last that the desk showed, which this caller need not have seen.
            version = versions.of_question(overseer.ledger, question)
            is_implied = seen is None and versions.last_shown(overseer.ledger, question) in (version, None)
        question.check_answer(text)
        handled = context.desk.say(
            overseer, f"/answer {question.id} {text if is_implied else with_version(version, text)}"
        )
        with overseer.ledger.reading():
            check_version(overseer, question.id, version if _is_unanswered(overseer, question) else None, text)
    return {"ok": True, "id": question.id, "message": handled.citation, "reply": handled.reply, "did": handled.did}


def _is_unanswered(overseer: Overseer, question: Question) -> bool:
    return questions.get(overseer.journal, question.id).state != "answered"


def _question_meant(overseer: Overseer, id: str) -> Question | None:
    """Find the question that an answer to `id` is for. Return None if a plain follow-up is the answer."""
    with overseer.ledger.reading():
        if id.startswith("q-"):
            return questions.get(overseer.journal, id)
        if (work := overseer.ledger.get_open(id)).turn(overseer.now()) == "owner":
            return questions.question_to_answer(overseer.journal, work)
    raise Refusal(
        "not_asking", f"{work.party} has asked nothing on {id}. To chase or amend it: qm follow-up {id} TEXT [--amend]"
    )


def _describe_set_aside(context: Context, arguments: object, result: SetAsideResult) -> str:
    overseer, until = context.overseer, result["until"]
    when = local_time(until, overseer.now(), overseer.config.timezone) if until else "something new happens to it"
    return f"{result['id']} is hidden until {when}."


@action(_describe_set_aside)
def dismiss(context: Context, arguments: DismissArguments) -> SetAsideResult:
    """Hide an inbox item until something new happens to it."""
    return _set_aside(context, arguments, None)


@action(_describe_set_aside)
def snooze(context: Context, arguments: SnoozeArguments) -> SetAsideResult:
    """Hide an inbox item for a while."""
    overseer = context.overseer
    return _set_aside(context, arguments, parse_wait(arguments.duration, overseer.now(), overseer.config.timezone))


@action(lambda context, arguments, result: f"{result['id']} is in the inbox again.")
def unhide(context: Context, arguments: DismissArguments) -> SetAsideResult:
    """Bring back an inbox item that was dismissed or snoozed."""
    return _set_aside(context, arguments, context.overseer.now())


def _set_aside(context: Context, item: DismissArguments, end: datetime | None) -> SetAsideResult:
    """Hide every inbox item with this id, or only that of one kind: until `end`, or with None until it changes."""
    overseer, id = context.overseer, canonical_id(item.id)
    context.catch_up()
    with overseer.ledger.writing():
        listed = [need for need in list_needs(overseer, with_set_aside=True) if need.id == id]
        if not (keys := [need.key for need in listed if item.kind in (None, need.kind)]):
            raise Refusal("unknown_id", f'"{item.id[:40]}" is not in the inbox. `qm inbox` lists what is.')
        until = iso(end) if end else None
        context.record(None, SetAside(keys=keys, until=until))
    return {"ok": True, "id": id, "until": until}
