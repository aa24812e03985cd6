"""A question's three notices: when asked, at 20 minutes, and when it expires at 60. Expiry approves nothing."""

from datetime import timedelta

from coop_substrate.errors import Refusal
from coop_substrate.names import OVERSEER
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.text import one_line
from quartermaster import questions
from quartermaster.journal.events import QuestionExpired
from quartermaster.overseer import Overseer
from quartermaster.questions import Question
from quartermaster.results import Notice
from quartermaster.tick import needs, notices

REMIND_AFTER = timedelta(minutes=20)
EXPIRE_AFTER = timedelta(minutes=60)
_OPENINGS = ("asks", "still asks", "got no answer in time, so nothing is approved. It asked")


def is_urgent(overseer: Overseer, question: Question) -> bool:
    return question.asked.urgent or bool({"question", question.asked.gate} & set(overseer.config.notify.urgent))


def _waited(overseer: Overseer, question: Question) -> timedelta:
    """A question that may not wake the owner does not age while the owner sleeps."""
    quiet, now = overseer.config.quiet_hours, overseer.now()
    if quiet is None or is_urgent(overseer, question):
        return now - question.at
    return quiet.waking_time(question.at, now, overseer.config.timezone)


def remind(overseer: Overseer) -> list[Notice]:
    with overseer.ledger.reading():
        standing = [(one, needs.is_set_aside(overseer, one.id)) for one in needs.standing_questions(overseer)]
    told = []
    for question, set_aside in standing:
        asked, waited = question.asked, _waited(overseer, question)
        # The owner has to have been told before a question can run out, however late the first tick comes.
        stage = (
            2 if waited >= EXPIRE_AFTER and (question.told or asked.offer or set_aside) else int(waited >= REMIND_AFTER)
        )
        stage = stage if question.told or stage == 2 else 0
        if asked.choices and not asked.offer:
            continue  # It holds a request of the owner's own, which waits for as long as it takes.
        if not (asked.offer or set_aside) and question.told <= stage:
            command = f"qm answer {question.id} {'N' if asked.options else 'TEXT'}"
            text = f"{question.id} ({asked.asker}) {_OPENINGS[stage]}: {question.wording()} -> {command}"
            told.append(notices.tell_of_question(overseer, question, stage, text, urgent=is_urgent(overseer, question)))
        if stage == 2:
            _expire(overseer, question)
    return told


def _expire(overseer: Overseer, question: Question) -> None:
    asked = question.asked
    if asked.message and not asked.offer:
        text = f'@{asked.asker} [{question.id}] expired unanswered, so it is not approved: "{one_line(asked.text)}"'
        try:
            overseer.rooms.post(asked.message.room, OVERSEER, text, new_nonce(f"{asked.message.citation} expired"))
        except Refusal as refusal:
            if refusal.code != "room_missing":
                raise
    with overseer.ledger.writing():
        if questions.get(overseer.journal, question.id).state == "open":
            overseer.ledger.record(None, OVERSEER, QuestionExpired(id=question.id))
