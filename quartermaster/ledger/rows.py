"""Build an assignment's current row, with the gate and the options of the question that it waits on."""

from datetime import datetime

from quartermaster.fold import Assignment
from quartermaster.ledger import questions, status_text
from quartermaster.ledger.snapshot import Snapshot
from quartermaster.results import AssignmentRow


def assignment_row(snapshot: Snapshot, assignment: Assignment, now: datetime, *, observed: bool) -> AssignmentRow:
    row = status_text.row(assignment, now, snapshot.config.timezone, observed=observed)
    if row["state"] == "blocked":
        with snapshot.ledger.journal.reading():
            asked = [
                question
                for question in questions.behind_hold(snapshot.ledger.journal, assignment)
                if question.asked.options
            ]
        if asked:
            row["standing"] = status_text.standing(assignment, now, snapshot.config.timezone, asked[-1].wording(300))
            row["next_step"] = asked[-1].command
    return row
