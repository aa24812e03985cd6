"""The owner's answer to a question: recognising one in plain words, and carrying it to whoever asked."""

from coop_substrate.errors import Refusal
from coop_substrate.names import OVERSEER
from coop_substrate.rooms.grammar import tagged
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.text import one_line
from quartermaster import questions
from quartermaster.desk.language import understand
from quartermaster.desk.toolbox import Turn
from quartermaster.journal.events import Cited, QuestionAnswered
from quartermaster.overseer import Overseer
from quartermaster.questions import Question
from quartermaster.tick.needs import needs
from quartermaster.tools import follow_up
from quartermaster.tools.registry import validated


def recognise(overseer: Overseer, message: Cited, seq: int) -> QuestionAnswered | None:
    """No model takes part in this, so none can approve anything. Raises Refusal for an answer that can't be taken.

    A bare option answers only the question just put, or the one thing that is waiting.
    """
    intent = understand(message.text, overseer.roster.agents)
    with overseer.ledger.reading():
        asked = questions.where(overseer.journal, f"{questions.UNANSWERED} AND seq < ?", seq)
        waiting = [need.id for need in needs(overseer) if need.kind in ("question", "blocked")]
        if intent.kind == "reply" and intent.id.startswith("q-"):
            return questions.get(overseer.journal, intent.id).answer(intent.text, message)
        last_handled = overseer.journal.mark("last_question")
    if intent.kind in ("reply", "work", "remark") and (intent.id or intent.agent):
        theirs = [
            one
            for one in asked
            if one.asked.about == intent.id or (one.id in waiting and one.asked.asker.lower() == intent.agent.lower())
        ]
        if len(theirs) == 1 and (intent.kind == "reply" or theirs[0].choose(intent.text) is not None):
            return theirs[0].answer(intent.text, message)
        return None
    words = message.text.removeprefix(f"@{OVERSEER}").strip()
    fitting = [one for one in asked if one.id in waiting and one.choose(words) is not None]
    for question in fitting:
        if waiting == [question.id] or question.id == last_handled:
            return question.answer(words, message)
    if fitting:
        raise Refusal(
            "ambiguous_name",
            f'Several things are waiting, so I took that as no answer. Say, for example, "{fitting[-1].id} {words}".',
        )
    if intent.kind == "reply" and len(waiting) == 1 and (only := [one for one in asked if one.id in waiting]):
        return only[0].answer(words, message)
    return None


def carry_to_agent(overseer: Overseer, question: Question, answered: QuestionAnswered) -> str:
    """Returns what else needs saying. The words name the owner's own line, which the agent may check."""
    asked, source = question.asked, f"(the owner's answer to {question.id}, at {answered.message.place})"
    assert asked.message is not None
    with overseer.ledger.reading():
        work = overseer.ledger.find(asked.about or "")
    key = Turn(answered.message.citation).follow_up_key()
    if work and not work.closed:
        # If the agent has gone on meanwhile, a plain follow-up would be a chase, which reruns no program.
        amend = work.turn(overseer.now()) != "owner"
        try:
            follow_up.run(
                overseer,
                validated(
                    follow_up.Arguments,
                    {"id": work.id, "text": f"{answered.text}\n{source}", "amend": amend, "key": key},
                ),
            )
        except Refusal as refusal:
            if refusal.code != "key_conflict":  # It went out before a crash, as an answer.
                raise
        return ""
    text = tagged(asked.asker, question.id, "answer", f'{answered.text}\n{source[:-1]}: "{one_line(asked.text, 200)}")')
    line = overseer.rooms.post(asked.message.room, OVERSEER, text, new_nonce(key))
    return f"Passed on to {asked.asker} ({asked.message.room}:{line})."
