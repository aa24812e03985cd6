"""What has happened on one assignment, step by step."""

from typing import Any

from quartermaster import questions
from quartermaster.audit.timeline import step
from quartermaster.fold import Assignment
from quartermaster.journal.events import QuestionAnswered, QuestionAsked, QuestionExpired
from quartermaster.overseer import Overseer


def timeline(overseer: Overseer, work: Assignment) -> list[dict[str, Any]]:
    """Its own events, its questions', and its agent's unattributed words since it opened. Inside a transaction."""
    journal = overseer.journal
    events = list(overseer.ledger.events_of(work.id))
    loose = [] if work.closed or not work.agent else overseer.ledger.loose_words(work.agent, work.opened_seq)
    events += [event for seq, _ in loose for event in journal.select("seq = ?", seq)]
    asked = {question.id: question.seq for question in questions.where(journal, "about = ?", work.id)}
    for kind in (QuestionAsked, QuestionAnswered, QuestionExpired) if asked else ():
        later = journal.home_events(kind, min(asked.values()) - 1)
        events += [one for one in later if getattr(one.data, "id", "") in asked]
    return [step(event) for event in sorted(events)]
