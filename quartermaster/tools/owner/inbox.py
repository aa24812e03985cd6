"""The owner's actions at the desk: say something to the overseer, and answer, dismiss or snooze an inbox item."""

from datetime import timedelta
from typing import Annotated, Literal, NotRequired, cast

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK
from coop_substrate.formats.text import indented
from coop_substrate.formats.times import iso, parse_duration
from quartermaster.journal.events import SetAside
from quartermaster.ledger import questions
from quartermaster.ledger.assignments import canonical_id
from quartermaster.ledger.owner_inbox import list_needs
from quartermaster.ledger.questions import Question
from quartermaster.ledger.status_text import local_time
from quartermaster.overseer import Overseer
from quartermaster.results import FollowUpResult
from quartermaster.tools import follow_up
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import InLine, Key, Only, Prose, Text, ToolArguments
from quartermaster.tools.principal import Via

_NOT_IN_CHAT = frozenset({Via.HOST, Via.HTTP})

ItemId = Annotated[Text, Field(description="An assignment, a question or another item of the inbox.")]
Shown = Annotated[
    Text | None,
    Only(via=_NOT_IN_CHAT),
    Field(description="The item's key when it was shown. If it has changed since, nothing is done."),
]


class SayArguments(ToolArguments):
    text: Text
    wait: bool = Field(True, description="Wait for the reply. Otherwise it comes at the desk.")
    key: Key = None


class AnswerArguments(ToolArguments):
    id: ItemId
    text: Prose
    shown: Shown = None


class DismissArguments(ToolArguments):
    id: ItemId
    shown: Shown = None


class SnoozeArguments(DismissArguments):
    duration: Annotated[Text, InLine.REST] = "1h"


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


def catch_up_with_item(context: Context, id: str, shown: str | None) -> None:
    """Catch up on the rooms, and raise Refusal if the inbox item no longer has the key `shown`.

    A page may be out of date, and a "yes" must not be applied to the next item.
    """
    context.catch_up()
    if shown is None:
        return
    with context.overseer.ledger.reading():
        if not any((need.id, need.key) == (id, shown) for need in list_needs(context.overseer, with_set_aside=True)):
            raise Refusal("not_asking", f"{id[:40]} has moved on since this was shown. Nothing was done.")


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
    overseer, id, text = context.overseer, arguments.id, arguments.text
    with overseer.home.lock("answering"):  # Or two answers at once could both find it unanswered.
        catch_up_with_item(context, id, arguments.shown)
        if not (question := _question_meant(overseer, canonical_id(id))):
            return follow_up.send(context, follow_up.Arguments(id=id, text=text, amend=False))
        question.check_answer(text)
        handled = context.desk.say(overseer, f"/answer {question.id} {text}")
    return {"ok": True, "id": question.id, "message": handled.citation, "reply": handled.reply, "did": handled.did}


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
    return _set_aside(context, arguments, parse_duration(arguments.duration))


def _set_aside(context: Context, item: DismissArguments, span: timedelta | None) -> SetAsideResult:
    """Hide every inbox item with this id, or only the one shown: for `span`, or with None until it changes."""
    overseer, id = context.overseer, canonical_id(item.id)
    catch_up_with_item(context, item.id, item.shown)
    with overseer.ledger.writing():
        listed = [need.key for need in list_needs(overseer, with_set_aside=True) if need.id == id]
        if not (keys := [key for key in listed if item.shown in (None, key)]):
            raise Refusal("unknown_id", f'"{item.id[:40]}" is not in the inbox. `qm inbox` lists what is.')
        until = iso(overseer.now() + span) if span else None
        context.record(None, SetAside(keys=keys, until=until))
    return {"ok": True, "id": id, "until": until}
