"""The owner's answer to a question: recognising one in plain words, and carrying it to whoever asked."""

from coop_substrate.errors import Refusal
from coop_substrate.names import DESK, OVERSEER, same
from coop_substrate.rooms.grammar import tagged
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.text import one_line
from quartermaster import questions
from quartermaster.desk.language import understand
from quartermaster.desk.toolbox import Turn
from quartermaster.journal.events import Cited, Handled, OwnerTold, QuestionAnswered
from quartermaster.overseer import Overseer
from quartermaster.questions import Question
from quartermaster.tick.needs import needs
from quartermaster.tools import follow_up
from quartermaster.tools.arguments import validated

_MOST_LINES_BACK = 20


def recognise(overseer: Overseer, message: Cited, seq: int) -> QuestionAnswered | None:
    """No model takes part in this, so none can approve anything. Raises Refusal for an answer that can't be taken."""
    intent, journal = understand(message.text, overseer.roster.agents), overseer.journal
    with overseer.ledger.reading():
        if intent.kind == "reply" and intent.id.startswith("q-"):
            return questions.get(journal, intent.id).answer(intent.text, message)
        if intent.kind == "reply" and (work := overseer.ledger.find(intent.id)):
            meant = questions.meant_by(journal, work)
            return meant.answer(intent.text, message) if meant and meant.seq < seq else None
        waiting = [need.id for need in needs(overseer) if need.kind in ("question", "blocked")]
        asked = [one for one in questions.where(journal, f"{questions.OPEN} AND seq < ?", seq) if one.id in waiting]
        just_put = _just_put(overseer, seq)
    words = message.text.removeprefix(f"@{OVERSEER}").strip()
    if addressed := bool(intent.agent) and intent.kind in ("reply", "work", "remark"):
        words, asked = intent.text, [one for one in asked if same(one.asked.asker, intent.agent)]
    fitting = [
        one for one in asked if one.choose(words) is not None or (intent.kind == "reply" and not one.asked.options)
    ]
    for question in fitting:
        alone = (
            len(asked) == 1 and question.told > 0 if addressed else waiting == [question.id] and not question.asked.gate
        )
        # A bare "yes" opens a gate only straight after it was shown: it may have been meant for anything since.
        if alone or (
            question.id == just_put and (not question.asked.gate or _stands_above(overseer, question, message))
        ):
            return question.answer(words, message)
    if fitting:
        last = fitting[-1]
        raise Refusal(
            "ambiguous_name",
            f'I took that as no answer. If it was one, say "{last.id} {words}". It asks: {last.wording()}',
        )
    return None


def _just_put(overseer: Overseer, seq: int) -> str | None:
    """The question that was the last thing said to the owner before event `seq`, if a question was."""
    for event in overseer.journal.select(
        "seq < ? AND seq > ? AND kind IN ('owner_told', 'handled')", seq, seq - 500, order="seq DESC"
    ):
        if isinstance(event.data, OwnerTold):
            return event.data.key.partition(" ")[0] if event.data.about == "question" else None
        if isinstance(event.data, Handled) and event.data.reply:
            return event.data.asked
    return None


def _stands_above(overseer: Overseer, question: Question, message: Cited) -> bool:
    """Whether the desk agrees. After a crash or a restored backup, it has shown more than the journal knows of."""
    if not same(message.room, DESK):
        return True
    for line in range(message.line - 1, max(0, message.line - _MOST_LINES_BACK), -1):
        if (above := overseer.rooms.fetch(DESK, line)) and above.proven and same(above.nick, OVERSEER):
            return question.wording() in above.text
    return False


def carry_to_agent(overseer: Overseer, question: Question, answered: QuestionAnswered) -> str:
    """Returns what else needs saying. The words name the owner's own line, which the agent may check."""
    asked, where = question.asked, answered.message.place
    words = f'{answered.text}\n(the owner\'s answer to {question.id}, at {where}: "{one_line(asked.text, 200)}")'
    assert asked.message is not None
    with overseer.ledger.reading():
        work = overseer.ledger.find(asked.about or "")
    key = Turn(answered.message.citation).follow_up_key()
    if work and not work.closed:
        # If the agent has gone on meanwhile, a plain follow-up would be a chase, which reruns no program.
        amend = work.turn(overseer.now()) != "owner"
        arguments = validated(follow_up.Arguments, {"id": work.id, "text": words, "amend": amend, "key": key})
        try:
            follow_up.run(overseer, arguments, owners_answer=True)
        except Refusal as refusal:
            if refusal.code != "key_conflict":  # It went out before a crash, as an answer.
                raise
        return ""
    text = tagged(asked.asker, question.id, "answer", words)
    line = overseer.rooms.post(asked.message.room, OVERSEER, text, new_nonce(key))
    return f"Passed on to {asked.asker} ({asked.message.room}:{line})."
