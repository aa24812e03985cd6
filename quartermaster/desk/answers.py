"""Recognising the owner's answer to a question in a plain message, and forwarding it to whoever asked."""

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK, OVERSEER, same
from coop_substrate.formats.text import one_line
from coop_substrate.protocol.grammar import tagged
from coop_substrate.rooms.stamp import new_nonce
from quartermaster.desk.brains.in_context import question_named
from quartermaster.desk.brains.intents import Intent, yes_or_no
from quartermaster.desk.brains.toolbox import BrainTurn
from quartermaster.desk.owner_view import OwnerView
from quartermaster.journal.desk_projections import voids_questions
from quartermaster.journal.events import Handled, OwnerTold, QuestionAnswered
from quartermaster.ledger import questions, versions
from quartermaster.ledger.moved_on import check_version, moved_on
from quartermaster.ledger.owner_inbox import list_needs
from quartermaster.ledger.questions import Question
from quartermaster.overseer import Overseer
from quartermaster.tools import follow_up
from quartermaster.tools.action import Context
from quartermaster.tools.arguments import validated
from quartermaster.tools.principal import RULES

_MOST_LISTED = 9


def recognise_answer(overseer: Overseer, view: OwnerView, intent: Intent, seq: int) -> QuestionAnswered | None:
    """Match the owner's message to the open question that it answers, or return None. Call it inside a transaction.

    No model takes part in this, so none can approve anything. Raises Refusal for an answer that can't be accepted.
    """
    if intent.kind == "reply" and intent.id:
        check_version(overseer, intent.id, intent.version or None, intent.text)
        if not (meant := question_named(overseer, intent)):
            return None
        if not intent.version and (work := overseer.ledger.find(intent.id)):
            check_version(overseer, work.id, view.version_to_answer(work, intent.text), intent.text)
            if meant.asked.gate and not (
                versions.last_shown(overseer.ledger, meant) or meant.told or view.has_shown(work)
            ):
                raise moved_on(overseer, work.id, intent.text, "waits at a gate that you have not been shown")
        if meant.seq > seq:
            raise moved_on(overseer, meant.id, intent.text, "was asked only after you wrote")
        text = (
            yes_or_no(intent.text)
            if intent.id == meant.id and not view.is_reply and meant.asked.options and meant.choose(intent.text) is None
            else ""
        )
        return _answer(overseer, view, meant, text or intent.text, intent.version)
    return None if intent.explicit or intent.id else _recognise_bare_answer(overseer, view, intent, seq)


def _answer(overseer: Overseer, view: OwnerView, question: Question, text: str, version: str = "") -> QuestionAnswered:
    """Build the answer. If the message gave no version, the question must stand as the desk last showed it."""
    answered = question.answer(_as_an_option(question, text), view.message)
    check_version(overseer, question.id, None if version else versions.last_shown(overseer.ledger, question), text)
    return answered


def _as_an_option(question: Question, text: str) -> str:
    """Read "yes please" as the option "yes" of the overseer's own question. An agent's takes its options exactly."""
    is_loose = question.asked.asker == OVERSEER and question.choose(text) is None
    return (is_loose and yes_or_no(text)) or text


def _recognise_bare_answer(overseer: Overseer, view: OwnerView, intent: Intent, seq: int) -> QuestionAnswered | None:
    """Match words that name no id to the one question that they can only be meant for."""
    needs = [need for need in list_needs(overseer) if need.kind in ("question", "blocked")]
    text, last_shown = view.text.removeprefix(f"@{OVERSEER}").strip(), _last_question_shown(view)
    if addressed := bool(intent.agent) and intent.kind in ("reply", "work", "remark"):
        text, needs = intent.text, [need for need in needs if same(need.agent, intent.agent)]
    waiting = [need.id for need in needs]
    asked = [
        question
        for question in questions.select(overseer.journal, questions.OPEN)
        if question.seq < seq and question.id in waiting
    ]
    candidates = [
        question
        for question in asked
        if question.choose(_as_an_option(question, text) if question.id == last_shown else text) is not None
        or (intent.kind == "reply" and (not question.asked.options or question.id == last_shown))
    ]
    for question in candidates:
        if view.may_mean_another(question.id, names_its_agent=addressed):
            continue
        # A bare "yes" opens a gate or confirms an action only straight after it was shown: it may have been meant for
        # anything since.
        is_weighty = bool(question.asked.gate) or ("yes" in question.asked.options and bool(question.asked.choices))
        alone = waiting == [question.id] and (question.told > 0 if addressed else not is_weighty)
        if alone or (question.id == last_shown and (not question.asked.gate or _is_shown_above(question, view))):
            return _answer(overseer, view, question, text)
    if candidates:
        ways = [f'say "{one.id} {one_line(text)}" for: {one.wording(400)}' for one in candidates[-_MOST_LISTED:]]
        ways += [f'say "{need.id}: {one_line(text)}" for: {need.text}' for need in needs if need.kind == "blocked"]
        raise Refusal("ambiguous_name", "I took that as no answer. If it was one, " + "\nor ".join(ways[:_MOST_LISTED]))
    return None


def _last_question_shown(view: OwnerView) -> str | None:
    """Return the id of the question that was the last thing said to the owner before the message, if any."""
    for event in view.said_above():
        if isinstance(told := event.data, OwnerTold):
            if told.shown:
                return next(iter(told.shown.versions))
            return told.key.partition(" ")[0] if told.about == "question" else None
        if isinstance(event.data, Handled) and event.data.reply:
            return event.data.asked
    return None


def _is_shown_above(question: Question, view: OwnerView) -> bool:
    """Return whether the overseer's last desk line before this message shows the question.

    After a crash or a restored backup, the desk has shown more than the journal records. A message in any other
    room passes.
    """
    if not same(view.message.room, DESK):
        return True
    return (above := next(view.overseer_lines_above(), None)) is not None and question.wording() in above.text


def _has_left_its_asker(overseer: Overseer, question: Question) -> bool:
    since = (event for event in overseer.ledger.events_of(question.asked.about or "") if event.seq > question.seq)
    return any(voids_questions(event.data) for event in since)


def forward_to_agent(overseer: Overseer, question: Question, answered: QuestionAnswered) -> str:
    """Send the owner's answer to the agent that asked, and return any extra text for the reply.

    The answer cites the owner's own line, which the agent may check.
    """
    asked, where = question.asked, answered.message.place
    body = f'{answered.text}\n(the owner\'s answer to {question.id}, at {where}: "{one_line(asked.text, 200)}")'
    assert asked.message is not None
    with overseer.ledger.reading():
        work = overseer.ledger.find(asked.about or "")
        others = questions.plain_questions(overseer.journal, work) if work and not work.closed else []
        if work and _has_left_its_asker(overseer, question):
            return f"{asked.asker} has not been told, since {work.id} has just been cancelled or passed on."
    key = BrainTurn(answered.message.citation).follow_up_key()
    if work and not work.closed:
        # If the agent has gone on meanwhile, a plain follow-up would be a chase, which reruns no program.
        amend = work.turn(overseer.now()) != "owner"
        left_open = "; ".join(f'"{one_line(text, 200)}"' for text in others)
        body += f"\n(It does not answer {left_open}. Ask that again if you still need to.)" if others else ""
        arguments = validated(follow_up.Arguments, {"id": work.id, "text": body, "amend": amend, "key": key})
        try:
            follow_up.send(Context(overseer, RULES), arguments, owners_answer=True)
        except Refusal as refusal:
            if refusal.code != "key_conflict":  # It went out before a crash, as an answer.
                raise
        return f'{work.party} had also asked {left_open}. To answer that: "amend {work.id}: ...".' if others else ""
    text = tagged(asked.asker, question.id, "answer", body)
    line = overseer.rooms.post(asked.message.room, OVERSEER, text, new_nonce(key))
    return f"Passed on to {asked.asker} ({asked.message.room}:{line})."
