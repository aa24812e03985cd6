"""Handle one message to the overseer: act on it, post the reply, and record both.

Before anything is done for a message, the journal's head is noted. So after a crash or a failed model, the journal
shows whether anything was done: if so that is reported and nothing is run again, and if not it is handled afresh.
"""

import logging

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK, OVERSEER, same
from coop_substrate.formats.text import one_line
from coop_substrate.rooms.stamp import new_nonce
from quartermaster.desk import answers, permission_answers, slash_lines
from quartermaster.desk.brains import turn_summary
from quartermaster.desk.brains.in_context import read_in_context
from quartermaster.desk.brains.intents import Intent, parse_intent
from quartermaster.desk.brains.interface import CUT_SHORT, brain_of
from quartermaster.desk.brains.options import NOTHING, as_stored
from quartermaster.desk.brains.rules import RulesBrain
from quartermaster.desk.brains.toolbox import BrainTurn
from quartermaster.desk.owner_view import OwnerView
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import Event, Handled, OwnerSaid, QuestionAnswered, StoredMessage, WithMessage
from quartermaster.ledger import desk_queries, questions, versions
from quartermaster.ledger.owner_inbox import open_questions
from quartermaster.ledger.replies import without_reply_mark
from quartermaster.ledger.steps import NextStep
from quartermaster.notify import next_step
from quartermaster.overseer import Overseer
from quartermaster.tools.action import Context
from quartermaster.tools.brain import ask
from quartermaster.tools.principal import SCRIPT

log = logging.getLogger(__name__)


def handle(overseer: Overseer, event: Event) -> Handled:
    """Act on one message, post the reply and record it as handled. After a crash, repeat no action."""
    assert isinstance(event.data, WithMessage)
    message, journal = event.data.message, overseer.journal
    by_peer = not isinstance(event.data, OwnerSaid | QuestionAnswered)
    turn = BrainTurn(message.citation, message.nick if by_peer else "")
    with overseer.ledger.writing():
        began_at, again = desk_queries.begin_turn(journal, "desk_turn", message.citation)
    if again:
        catch_up(overseer)
    with overseer.ledger.reading():
        # A restored backup brings back messages that the room shows were answered long ago.
        replied = overseer.bookmarks.has_counted(message.room, OVERSEER, _reply_nonce(message))
    to_overseer = isinstance(event.data, OwnerSaid) and not event.data.to
    if to_overseer and (slash_line := slash_lines.recognise(message.text)):
        done, remarks = slash_lines.handle(overseer, message, slash_line, replied=replied)
    else:
        if replied:
            remarks = []
        elif again and turn_summary.actions_since(overseer, turn, began_at):
            remarks = [CUT_SHORT]
        else:
            remarks = _respond_or_give_up(overseer, event, turn, began_at)
        done = turn_summary.actions_since(overseer, turn, began_at) + turn.did
    reply = "" if by_peer else "\n".join(filter(None, [*done, *remarks]))
    room, line = _post_reply(overseer, message, reply) if reply else (message.room, 0)
    with overseer.ledger.writing():
        ours = [
            question.id
            for question in questions.select(journal, after_seq=began_at)
            if question.asked.asker == OVERSEER
        ]
        asked = ours[-1] if ours and same(message.room, DESK) else None
        showing = turn.shown | versions.by_id(overseer.ledger, ours)
        shown = versions.as_shown(overseer, room, line, _reply_nonce(message), showing) if reply else None
        handled = Handled(
            citation=message.citation, peer=turn.peer or None, did=done, reply=reply, asked=asked, shown=shown
        )
        overseer.ledger.record(None, OVERSEER, handled)
    return handled


def _reply_nonce(message: StoredMessage) -> str:
    return new_nonce(f"reply {message.citation}")


def _post_reply(overseer: Overseer, message: StoredMessage, reply: str) -> tuple[str, int]:
    """Post the reply where the owner spoke or, if that room can't be written, at the desk. Return its room and line."""
    text, nonce = f"@{overseer.config.owner} {reply}", _reply_nonce(message)
    try:
        return message.room, overseer.rooms.post(message.room, OVERSEER, text, nonce)
    except Refusal:
        return DESK, overseer.rooms.post(DESK, OVERSEER, text, nonce)


def _respond_or_give_up(overseer: Overseer, event: Event, turn: BrainTurn, began_at: int) -> list[str]:
    """Respond to a message. A fault in reading it would recur at each try, and hold up every message behind it."""
    try:
        return _respond(overseer, event, turn, began_at)
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        log.exception("Could not handle %s.", turn.citation)
        return [f"I failed on that message ({type(error).__name__}), so anything not listed here was not done."]


def _respond(overseer: Overseer, event: Event, turn: BrainTurn, began_at: int) -> list[str]:
    """Do what the message asks, and return the lines to add after the summary of actions."""
    data = event.data
    assert isinstance(data, WithMessage)
    if isinstance(data, OwnerSaid) and data.to:
        return [_offer_to_track(overseer, data.message, data.to)]
    if isinstance(data, OwnerSaid):
        view = OwnerView(overseer, data.message, event.seq)
        try:
            with overseer.ledger.reading():
                permit = permission_answers.recognise(overseer, view)
            if permit:
                outcome = slash_lines.run_calls(overseer, data.message, [permit])
                turn.did.extend(outcome.did)
                return outcome.remarks
            with overseer.ledger.reading():
                intent = read_in_context(overseer, view)
                answered = answers.recognise_answer(overseer, view, intent, event.seq)
        except Refusal as refusal:
            if refusal.is_environment_error:
                raise
            return [turn.note_refusal(refusal)]
        if not answered and (intent.kind == "ask_back" or (intent.kind == "reply" and intent.version)):
            return [RulesBrain(overseer, data.message, turn).act(intent)]  # There is nothing for a model to judge.
        if answered:
            with overseer.ledger.writing():
                questions.get(overseer.journal, answered.id).check_answer(answered.text)
                overseer.ledger.record(None, overseer.config.owner, answered)
            data = answered
    if isinstance(data, QuestionAnswered):
        return _act_on_answer(overseer, data, turn, began_at)
    return brain_of(overseer)(overseer, data.message, turn, began_at, "")


def _act_on_answer(overseer: Overseer, answered: QuestionAnswered, turn: BrainTurn, began_at: int) -> list[str]:
    """Act on an answered question: run the chosen option, or pass the answer to the agent or model."""
    with overseer.ledger.reading():
        question = questions.get(overseer.journal, answered.id)
    noted = f'{question.id} is answered "{one_line(answered.text)}": {one_line(question.asked.text)}'
    if question.asked.choices and answered.option is not None:
        return [RulesBrain(overseer, answered.message, turn).choose(question, answered.option)]
    if question.asked.asker != OVERSEER:
        try:
            return [noted, answers.forward_to_agent(overseer, question, answered)]
        except Refusal as refusal:
            asked = question.asked
            again = f"qm answer {asked.about}" if asked.about else f"qm room say {asked.message and asked.message.room}"
            return [noted, f"{asked.asker} has not been told: {refusal.reason} Then tell it: {again} TEXT"]
    context = f"You asked: {question.wording()}\nThe owner chose: {answered.text}"
    return [noted, *brain_of(overseer)(overseer, answered.message, turn, began_at, context)]


def _offer_to_track(overseer: Overseer, message: StoredMessage, nick: str) -> str:
    """Offer to open an assignment for what the owner asked an agent directly, and return the reply.

    If the message looks like an answer to that agent's open question, say how to answer it instead.
    """
    intent, member = parse_intent(without_reply_mark(message.text), overseer.roster.agents), overseer.roster.find(nick)
    with overseer.ledger.reading():
        for question in open_questions(overseer):
            if same(question.asked.asker, nick) and question.choose(intent.text) is not None:
                how = next_step.phrase_step(overseer, NextStep("answer", question.id, intent.text))
                return f"That does not answer {question.id} by itself. This does: {how}"
    if intent.kind != "work" or member is None:
        return ""
    # Any agent but a program has seen the line already, and must not take the request for a second job.
    seen = (
        ""
        if member.runtime == "command"
        else f"\n\n(The owner asked you this at {message.place}. It is the same job; give its status.)"
    )
    choices = [as_stored(Intent("delegate", member.nick, text=intent.text + seen, due=intent.due)), as_stored(NOTHING)]
    text = f"Track what you asked {member.nick} at {message.place}?"
    question = ask(Context(overseer, SCRIPT), text, options=["yes", "no"], choices=choices, message=message, offer=True)
    how = next_step.phrase_step(overseer, NextStep("answer", question.id, "yes"))
    return f"That is not on the ledger. Shall I track it? {how}"


def answer_order(overseer: Overseer, nonce: str, after_seq: int) -> None:
    """Reply to the owner's line with this nonce, if it has been recorded as an order about an assignment."""
    catch_up(overseer)
    with overseer.ledger.reading():
        recorded = list(overseer.journal.events_after(after_seq))
    for event in recorded:
        if isinstance(event.data, WithMessage) and (message := event.data.message).nonce == nonce:
            if outcome := slash_lines.finish_order(overseer, event):
                reply = "\n".join(filter(None, [*outcome.did, *outcome.remarks]))
                _post_reply(overseer, message, reply)
                with overseer.ledger.writing():
                    overseer.ledger.record(
                        None, OVERSEER, Handled(citation=message.citation, did=outcome.did, reply=reply)
                    )
                return  # The line that cancels a goal closes all its work too, and has one reply.
