"""Recover what happened after the backup that the journal was restored from. The rooms are the proof."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER
from coop_substrate.protocol.grammar import NOT_CLOSED, ParsedLine
from coop_substrate.protocol.records import CloseRecord
from quartermaster.fold import Assignment
from quartermaster.ingest.outcome import PendingEvent, addressee_of, clamp_time
from quartermaster.journal.events import POSTED_TERMS, Checked, Closed, Deferred, Opened, ScheduleAdded, StoredMessage
from quartermaster.ledger import citation_rules
from quartermaster.ledger.snapshot import Snapshot

_OLD_CHECK_FAILED = re.compile(NOT_CLOSED + r"the check (.{1,200}?) failed\.")


def recover_opening(snapshot: Snapshot, message: StoredMessage, said: ParsedLine) -> PendingEvent:
    """Rebuild the `Opened` event for a request that is in a room but not in the journal."""
    member = snapshot.roster.find(nick := addressee_of(message))
    minutes = member.expect_minutes if member else None
    opened = Opened(
        agent=member.nick if member else nick,
        room=message.room,
        request=said.body,
        expect_minutes=minutes,
        expect_source="agent" if minutes else None,
        message=message,
        recovered=True,
    )
    if not (record := snapshot.ledger.posted_terms(said.tag, message.nonce or "")):
        return PendingEvent(
            said.tag, OVERSEER, opened.model_copy(update=_terms_without_a_line(snapshot, opened, said.tag))
        )
    terms = {name: value for name, value in record._asdict().items() if value and name in POSTED_TERMS}
    terms |= {"expect_source": "delegation"} if record.expect_minutes else {}
    return PendingEvent(said.tag, record.asked_by or OVERSEER, opened.model_copy(update=terms))


def recover_close(snapshot: Snapshot, assignment: Assignment, record: CloseRecord) -> list[PendingEvent]:
    """Rebuild the events of a close that the room reports. Empty unless the agent's word for it has been read too."""
    if not (found := snapshot.ledger.word_cited(assignment.id, record.evidence)):
        return []
    try:
        citation_rules.check_close(assignment, found[1], record.outcome, snapshot.roster.owner)
    except Refusal:
        return []
    message, judge = clamp_time(found[1], assignment.terms.message.at), record.judged_by or None
    verdict = assignment.verdict_held_in(message) if record.outcome == "done" else None
    closed = Closed(message=message, outcome=record.outcome, judged_by=judge, checked=record.checked, verdict=verdict)
    closed = closed.model_copy(update={"commit": record.commit or None, "base": record.base or None})
    passed = Checked(citation=record.evidence, passed=True, output="(recovered from the room)", commit=closed.commit)
    return [PendingEvent(assignment.id, judge or OVERSEER, data) for data in (passed, closed)[not record.checked :]]


@dataclass
class _Traces:
    """What the overseer's lines in rooms from before terms lines reveal about each assignment, by its id."""

    # The check that has sent it back. Without it, the `done` that it rejected would close the work.
    failed_checks: dict[str, str] = field(default_factory=dict)
    # The schedule that first asked it. The request that passed it on to another agent may be read before that one.
    schedules: dict[str, ScheduleAdded] = field(default_factory=dict)


def _schedules(snapshot: Snapshot) -> dict[tuple[str, str], ScheduleAdded]:
    return {
        (event.data.request, event.data.room): event.data
        for event in snapshot.ledger.journal.home_events(ScheduleAdded)
    }


@lru_cache(maxsize=1)  # All that is recovered was said before the restore, so one look will do.
def _traces(snapshot: Snapshot) -> _Traces:
    traces, schedules = _Traces(), _schedules(snapshot)
    for message in snapshot.overseer_lines() if snapshot.config.checks or schedules else ():
        said = message.said
        if said.verb == "amend" and snapshot.config.checks and (found := _OLD_CHECK_FAILED.match(said.body)):
            traces.failed_checks[said.tag] = found[1]
        elif said.verb == "request" and (schedule := schedules.get((said.body, message.room))):
            traces.schedules[said.tag] = schedule
    return traces


def _terms_without_a_line(snapshot: Snapshot, opened: Opened, id: str) -> dict[str, object]:
    """Work out the terms of a request that has no terms line, from the journal and from lines in old rooms."""
    deferred = (event.data for event in snapshot.ledger.events_of(id) if isinstance(event.data, Deferred))
    schedule = _schedules(snapshot).get((opened.request, opened.room)) or _traces(snapshot).schedules.get(id)
    check: dict[str, object] = {"check": _traces(snapshot).failed_checks.get(id)}
    if not (terms := next(deferred, None) or schedule):
        return check
    normal = {"expect_minutes", "expect_source"} if terms.expect_minutes else set()
    return check | terms.model_dump(
        include={"check", "value", "after", "after_all", "schedule", "due_at", *normal}, exclude_none=True
    )
