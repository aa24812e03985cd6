"""Recognising the owner's answer to a question in a plain message, and forwarding it to whoever asked."""

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK, OVERSEER, same
from coop_substrate.formats.text import one_line
from coop_substrate.protocol.grammar import tagged
from coop_substrate.rooms.stamp import new_nonce
from quartermaster.desk.brains.intents import parse_intent
from quartermaster.desk.brains.toolbox import BrainTurn
from quartermaster.journal.events import Handled, OwnerTold, QuestionAnswered, StoredMessage
from quartermaster.ledger import desk_queries, questions
from quartermaster.ledger.owner_inbox import list_needs
from quartermaster.ledger.questions import Question
from quartermaster.overseer import Overseer
from quartermaster.tools import follow_up
from quartermaster.tools.action import Context
from quartermaster.tools.arguments import validated
from quartermaster.tools.principal import RULES

_MAX_LINES_BACK = 20


def recognise_answer(overseer: Overseer, message: StoredMessage, seq: int) -> QuestionAnswered | None:
    """Match the owner's message to the open question that it answers, or return None.

    No model takes part in this, so none can approve anything. Raises Refusal for an answer that can't be accepted.
    """
    intent, journal = parse_intent(message.text, overseer.roster.agents), overseer.journal
    with overseer.ledger.reading():
        if intent.kind == "reply" and intent.id.startswith("q-"):
            return questions.get(journal, intent.id).answer(intent.text, message)
        if intent.kind == "reply" and (work := overseer.ledger.find(intent.id)):
            meant = questions.question_to_answer(journal, work)
            return meant.answer(intent.text, message) if meant and meant.seq < seq else None
        waiting = [need.id for need in list_needs(overseer) if need.kind in ("question", "blocked")]
        asked = [
            question
            for question in questions.select(journal, questions.OPEN)
            if question.seq < seq and question.id in waiting
        ]
        last_shown = _last_question_shown(overseer, seq)
    text = message.text.removeprefix(f"@{OVERSEER}").strip()
    if addressed := bool(intent.agent) and intent.kind in ("reply", "work", "remark"):
        text, asked = intent.text, [question for question in asked if same(question.asked.asker, intent.agent)]
    candidates = [
        question
        for question in asked
        if question.choose(text) is not None or (intent.kind == "reply" and not question.asked.options)
    ]
    for question in candidates:
        alone = (
            len(asked) == 1 and question.told > 0 if addressed else waiting == [question.id] and not question.asked.gate
        )
        # A bare "yes" opens a gate only straight after it was shown: it may have been meant for anything since.
        if alone or (
            question.id == last_shown and (not question.asked.gate or _is_shown_above(overseer, question, message))
        ):
            return question.answer(text, message)
    if candidates:
        last = candidates[-1]
        raise Refusal(
            "ambiguous_name",
            f'I took that as no answer. If it was one, say "{last.id} {text}". It asks: {last.wording()}',
        )
    return None


def _last_question_shown(overseer: Overseer, seq: int) -> str | None:
    """Return the id of the question that was the last thing said to the owner before event `seq`, if any."""
    for event in desk_queries.said_to_owner_before(overseer.journal, seq):
        if isinstance(event.data, OwnerTold):
            return event.data.key.partition(" ")[0] if event.data.about == "question" else None
        if isinstance(event.data, Handled) and event.data.reply:
            return event.data.asked
    return None


def _is_shown_above(overseer: Overseer, question: Question, message: StoredMessage) -> bool:
    """Return whether the overseer's last desk line before this message shows the question.

    After a crash or a restored backup, the desk has shown more than the journal records. A message in any other
    room passes.
    """
    if not same(message.room, DESK):
        return True
    for line in range(message.line - 1, max(0, message.line - _MAX_LINES_BACK), -1):
        if (above := overseer.rooms.fetch(DESK, line)) and above.proven and same(above.nick, OVERSEER):
            return question.wording() in above.text
    return False


def forward_to_agent(overseer: Overseer, question: Question, answered: QuestionAnswered) -> str:
    """Send the owner's answer to the agent that asked, and return any extra text for the reply.

    The answer cites the owner's own line, which the agent may check.
    """
    asked, where = question.asked, answered.message.place
    body = f'{answered.text}\n(the owner\'s answer to {question.id}, at {where}: "{one_line(asked.text, 200)}")'
    assert asked.message is not None
    with overseer.ledger.reading():
        work = overseer.ledger.find(asked.about or "")
    key = BrainTurn(answered.message.citation).follow_up_key()
    if work and not work.closed:
        # If the agent has gone on meanwhile, a plain follow-up would be a chase, which reruns no program.
        amend = work.turn(overseer.now()) != "owner"
        arguments = validated(follow_up.Arguments, {"id": work.id, "text": body, "amend": amend, "key": key})
        try:
            follow_up.send(Context(overseer, RULES), arguments, owners_answer=True)
        except Refusal as refusal:
            if refusal.code != "key_conflict":  # It went out before a crash, as an answer.
                raise
        return ""
    text = tagged(asked.asker, question.id, "answer", body)
    line = overseer.rooms.post(asked.message.room, OVERSEER, text, new_nonce(key))
    return f"Passed on to {asked.asker} ({asked.message.room}:{line})."
