"""Build an assignment's current row, with the gate and the options of the question that it waits on."""

from datetime import datetime

from coop_substrate.protocol.lifecycle import State
from quartermaster.fold import Assignment
from quartermaster.ledger import (
    changes,
    children,
    dead_ends,
    landing_text,
    permission_text,
    permissions,
    questions,
    reviews,
    status_text,
    versions,
)
from quartermaster.ledger.acceptance import Stage, acceptance_of
from quartermaster.ledger.snapshot import Snapshot
from quartermaster.ledger.steps import NextStep, as_commands
from quartermaster.results import AssignmentRow


def assignment_row(
    snapshot: Snapshot, assignment: Assignment, now: datetime, *, observed: bool, in_the_past: bool = False
) -> AssignmentRow:
    row = status_text.row(assignment, now, snapshot.config.timezone, observed=observed)
    if not (assignment.closed or in_the_past) and (dead_end := dead_ends.removed_agent(snapshot, assignment.agent)):
        row["state"], row["turn"], row["overdue"] = "stalled", "owner", False
        row["standing"] = f"stalled: {dead_end.text}"
        row["next_step"] = as_commands(dead_ends.next_steps(assignment.id))
    elif question := question_with_options(snapshot, assignment):
        row["standing"] = status_text.standing(assignment, now, snapshot.config.timezone, question.wording(300))
        row["next_step"] = question.command
    elif row["state"] == State.DELEGATED and not in_the_past:
        with snapshot.ledger.reading():
            names = children.describe_awaited(snapshot.ledger, assignment)
        row["standing"] = status_text.standing(assignment, now, snapshot.config.timezone, children=names)
    elif awaited := assignment.permissions_awaited(now):
        with snapshot.ledger.journal.reading():
            first = permissions.get(snapshot, awaited[0])
        row["standing"] += f"; {first.id if awaited[1:] else 'it'} {permission_text.summary(first.asked)}"
        row["next_step"] = as_commands(first.steps)
    elif assignment.phase is State.CHECK_FAILED and assignment.terms.review_of:
        row["next_step"] = as_commands(next_steps(snapshot, assignment, now))
    elif assignment.needs_acceptance and not in_the_past:
        with snapshot.ledger.reading():
            _add_review(snapshot, assignment, row)
    elif assignment.closed and assignment.terms.makes_change and not in_the_past:
        with snapshot.ledger.reading():
            row["version"] = versions.of_reviewed(assignment, acceptance_of(snapshot.ledger, assignment.id))
    return row


def _add_review(snapshot: Snapshot, work: Assignment, row: AssignmentRow) -> None:
    """Change the row of done work to say how its review and its landing stand."""
    acceptance = acceptance_of(snapshot.ledger, work.id)
    row["verdict"], row["accepted"] = reviews.verdict_on(snapshot.ledger, work), acceptance.stage is Stage.ACCEPTED
    row["standing"], row["version"] = reviews.describe(work, acceptance), versions.of_reviewed(work, acceptance)
    if impasse := reviews.impasse_of(snapshot, acceptance):
        row["next_step"] = as_commands(impasse.steps)
        if acceptance.id == work.id:
            row["turn"], row["standing"] = "owner", impasse.text
    elif acceptance.stage in (Stage.TO_LAND, Stage.PUSHED) and (change := changes.find(snapshot, acceptance.id)):
        if need := landing_text.need_of(change):
            row["next_step"] = as_commands(need.steps)
            if acceptance.id == work.id:
                row["turn"], row["standing"] = "owner", need.text


def next_steps(snapshot: Snapshot, assignment: Assignment, now: datetime) -> tuple[NextStep, ...]:
    """Return what an open assignment's row offers as its `next_step`, as data."""
    if dead_ends.removed_agent(snapshot, assignment.agent):
        return dead_ends.next_steps(assignment.id)
    if assignment.phase is State.CHECK_FAILED and (reviewed := assignment.terms.review_of):
        return NextStep("review", reviewed), NextStep("overrule", reviewed)
    question = question_with_options(snapshot, assignment)
    step = question.step if question else status_text.next_step(assignment, now)
    return (step,) if step else ()


def question_with_options(snapshot: Snapshot, assignment: Assignment) -> questions.Question | None:
    """Return the question that an assignment is blocked on, if it has options to choose from."""
    if assignment.phase is not State.BLOCKED:
        return None
    with snapshot.ledger.journal.reading():
        asked = questions.behind_hold(snapshot.ledger.journal, assignment)
    return next((question for question in reversed(asked) if question.asked.options), None)
