"""Give each assignment and question a version, which changes whenever words meant for it could change their meaning.

A new question, an answer, an amendment, another agent or a close makes a new version. Progress and chases do not. It
is a digest of stored messages and not a counter, so that it stays true when a backup is restored.
"""

import hashlib
from collections.abc import Iterable

from coop_substrate.protocol.lifecycle import OWNERS_TURN
from quartermaster.fold import Assignment
from quartermaster.journal.events import Handled, OwnerTold, Shown
from quartermaster.ledger import deferred, desk_queries, permissions, questions
from quartermaster.ledger.acceptance import Acceptance, acceptance_of
from quartermaster.ledger.assignments import LedgerReader, canonical_id
from quartermaster.ledger.snapshot import Snapshot


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:8]


def _brief(assignment: Assignment, *verbs: str) -> tuple[object, ...]:
    """Return what tells who has the work and what they were asked, counting the follow-ups with these verbs."""
    changes = [sent.message.citation for sent in assignment.sent if sent.verb in verbs]
    moving_to = assignment.ordered_to and assignment.ordered_to.to
    return assignment.asked.citation, assignment.agent, moving_to, changes[-1:], bool(assignment.closed)


def of_assignment(assignment: Assignment) -> str:
    hold = assignment.hold
    waits_on = (hold.state.value, hold.message.citation) if hold and hold.state in OWNERS_TURN else None
    return _digest(*_brief(assignment, "answer", "amend"), waits_on)


def of_reviewed(work: Assignment, acceptance: Acceptance) -> str:
    """Return the version of done work that is reviewed. Each review, verdict, ruling and rework makes a new one."""
    stage, id, _, review = acceptance
    return _digest(of_assignment(work), stage.value, id, review and review.id)


def of_question(ledger: LedgerReader, question: questions.Question) -> str:
    """Return a question's version, which also follows the work that it is about. Call it inside a transaction."""
    asked, work = question.asked, ledger.find(question.asked.about or "")
    return _digest(asked.message.citation if asked.message else question.at, asked.text, work and _brief(work, "amend"))


def last_shown(ledger: LedgerReader, question: questions.Question) -> str | None:
    """Return the version in which the desk last showed a question, which is the one that its buttons stand for."""
    for event in desk_queries.showings_of(ledger.journal, question.id, question.seq, ledger.journal.head().seq + 1):
        if isinstance(event.data, OwnerTold | Handled) and event.data.shown:
            return event.data.shown.versions[question.id]
    return None


def current(ledger: LedgerReader, id: str) -> str | None:
    """Return the version of an assignment, a deferred request, a question or a permission request, and else None.

    Call it inside a transaction.
    """
    id = canonical_id(id)
    if id.startswith("q-"):
        return next((of_question(ledger, question) for question in questions.select(ledger.journal, id=id)), None)
    if permissions.is_id(id):
        return permission.version if (permission := permissions.find(ledger.journal, id)) else None
    if assignment := ledger.find(id):
        if assignment.needs_acceptance or (assignment.closed and assignment.terms.makes_change):
            return of_reviewed(assignment, acceptance_of(ledger, id))
        return of_assignment(assignment)
    if not (request := deferred.find(ledger, id)):
        return None
    stand_ins = [earlier.acceptance.id for earlier in request.stuck if earlier.acceptance.id != earlier.id]
    return _digest(request.terms.nonce, request.terms.agent, request.needs_owner, *request.amendments, *stand_ins)


def by_id(ledger: LedgerReader, ids: Iterable[str]) -> dict[str, str]:
    """Return the current version of each id that has one. Call it inside a transaction."""
    return {id: version for id in ids if (version := current(ledger, id))}


def as_shown(snapshot: Snapshot, room: str, line: int, nonce: str, versions: dict[str, str]) -> Shown | None:
    """Build the record of what a line to the owner showed, or None if nothing. Call it inside a transaction."""

    def was_waiting(id: str, version: str) -> bool:
        if current(snapshot.ledger, id) != version:  # It has just changed, so how it stood is no longer known.
            return True
        if work := snapshot.ledger.find(id):
            return work.turn(snapshot.now()) == "owner"
        if permission := permissions.find(snapshot.ledger.journal, id):
            return permissions.state_of(snapshot, permission) == permissions.PENDING
        return bool(questions.select(snapshot.ledger.journal, questions.UNANSWERED, id=id))

    waiting = [id for id, version in versions.items() if was_waiting(id, version)]
    return Shown(room=room, line=line, nonce=nonce, versions=versions, waiting=waiting) if versions else None
