"""Send a question's three notices: when asked, at 20 minutes, and when it expires at 60. Expiry approves nothing."""

from contextlib import suppress
from datetime import timedelta

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.text import one_line
from coop_substrate.rooms.stamp import new_nonce
from quartermaster.journal.events import QuestionExpired
from quartermaster.ledger import desk_queries, owner_inbox, questions
from quartermaster.ledger.questions import Question
from quartermaster.notify import next_step, notices
from quartermaster.overseer import Overseer
from quartermaster.results import Notice

REMIND_AFTER = timedelta(minutes=20)
EXPIRE_AFTER = timedelta(minutes=60)
_OPENINGS = ("asks", "still asks", "got no answer in time, so nothing is approved. It asked")


def is_urgent(overseer: Overseer, question: Question) -> bool:
    return question.asked.urgent or bool({"question", question.asked.gate} & set(overseer.config.notify.urgent))


def _waited(overseer: Overseer, question: Question) -> timedelta:
    """Return how long the question has waited since the owner was told.

    Time while it is snoozed does not count. Nor do quiet hours, unless it is urgent enough to wake the owner.
    """
    quiet, now = overseer.config.quiet_hours, overseer.now()
    since = max(
        question.first_told_at or question.at, desk_queries.snoozed_until(overseer.journal, question.id) or question.at
    )
    if quiet is None or since > now or is_urgent(overseer, question):
        return now - since
    return quiet.waking_time(since, now, overseer.config.timezone)


def _timed_questions(overseer: Overseer) -> list[tuple[Question, timedelta, bool]]:
    """List each open question that can expire, how long it has waited, and whether its notices are suppressed."""
    with overseer.ledger.reading():
        # A question that keeps back one of the owner's own requests never expires.
        timed = [
            question
            for question in owner_inbox.open_questions(overseer)
            if question.asked.offer or not question.asked.choices
        ]
        return [
            (
                question,
                _waited(overseer, question),
                question.asked.offer or desk_queries.is_set_aside(overseer.journal, question.id, overseer.now()),
            )
            for question in timed
        ]


def _text(overseer: Overseer, question: Question, stage: int) -> str:
    how = next_step.how_to_answer(overseer, question)
    return f"{question.id} ({question.asked.asker}) {_OPENINGS[stage]}: {question.wording()} -> {how}"


def push_untold(overseer: Overseer) -> None:
    """Push new questions to the phone while the desk is down.

    No reminder is sent and nothing expires, since an answer may be waiting at the desk.
    """
    for question, _, silent in _timed_questions(overseer):
        if not (silent or question.told):
            text = _text(overseer, question, 0)
            notices.push_question(overseer, question, text, urgent=is_urgent(overseer, question))


def remind(overseer: Overseer) -> list[Notice]:
    """Post the question notices that are due, and expire the questions whose time is up."""
    told = []
    for question, waited, silent in _timed_questions(overseer):
        stage = (waited >= REMIND_AFTER) + (waited >= EXPIRE_AFTER) if question.told or silent else 0
        if not silent and question.told <= stage:
            text = _text(overseer, question, stage)
            told.append(notices.tell_of_question(overseer, question, stage, text, urgent=is_urgent(overseer, question)))
        if stage == 2:
            _expire(overseer, question)
    return told


def _expire(overseer: Overseer, question: Question) -> None:
    asked = question.asked
    if asked.message and not asked.offer:
        text = f'@{asked.asker} [{question.id}] expired unanswered, so it is not approved: "{one_line(asked.text)}"'
        with suppress(Refusal):  # An agent that is told nothing has no approval either.
            overseer.rooms.post(asked.message.room, OVERSEER, text, new_nonce(f"{asked.message.citation} expired"))
    with overseer.ledger.writing():
        if questions.get(overseer.journal, question.id).state == "open":
            overseer.ledger.record(None, OVERSEER, QuestionExpired(id=question.id))
