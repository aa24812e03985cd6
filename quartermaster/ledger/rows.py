"""Build an assignment's current row, with the gate and the options of the question that it waits on."""

from datetime import datetime

from quartermaster.fold import Assignment
from quartermaster.ledger import questions, status_text
from quartermaster.overseer import Overseer
from quartermaster.results import AssignmentRow


def assignment_row(overseer: Overseer, assignment: Assignment, now: datetime, *, observed: bool) -> AssignmentRow:
    row = status_text.row(assignment, now, overseer.config.timezone, observed=observed)
    if row["state"] == "blocked":
        with overseer.journal.reading():
            asked = [
                question for question in questions.behind_hold(overseer.journal, assignment) if question.asked.options
            ]
        if asked:
            row["standing"] = status_text.standing(assignment, now, overseer.config.timezone, asked[-1].wording(300))
            row["next_step"] = asked[-1].command
    return row
