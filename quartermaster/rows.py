"""An assignment's row as it stands now, with the gate and the options of the question that it waits on."""

from datetime import datetime

from quartermaster import questions, wording
from quartermaster.fold import Assignment
from quartermaster.overseer import Overseer
from quartermaster.results import AssignmentRow


def row_of(overseer: Overseer, work: Assignment, now: datetime, *, observed: bool) -> AssignmentRow:
    row = wording.row(work, now, overseer.config.timezone, observed=observed)
    if row["state"] == "blocked":
        with overseer.journal.reading():
            asked = [one for one in questions.behind_hold(overseer.journal, work) if one.asked.options]
        if asked:
            row["standing"] = wording.standing(work, now, overseer.config.timezone, asked[-1].wording(300))
            row["next_step"] = asked[-1].command
    return row
