"""Build an assignment's current row, with the gate and the options of the question that it waits on."""

from datetime import datetime

from quartermaster.fold import Assignment
from quartermaster.ledger import next_mover, questions, status_text
from quartermaster.ledger.snapshot import Snapshot
from quartermaster.results import AssignmentRow


def assignment_row(
    snapshot: Snapshot, assignment: Assignment, now: datetime, *, observed: bool, in_the_past: bool = False
) -> AssignmentRow:
    row = status_text.row(assignment, now, snapshot.config.timezone, observed=observed)
    if not (assignment.closed or in_the_past) and (dead_end := next_mover.removed_agent(snapshot, assignment.agent)):
        row["state"], row["turn"], row["overdue"] = "stalled", "owner", False
        row["standing"], row["next_step"] = f"stalled: {dead_end.text}", next_mover.ways_out(assignment.id)
    elif row["state"] == "blocked":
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
