"""Query goals in the journal. None of these grows with a goal's size, unless it returns a goal's steps or work."""

import re
from typing import Literal, NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed
from quartermaster.journal.events import GoalCancelled, GoalProposed, StoredMessage, Terms
from quartermaster.journal.store import Journal
from quartermaster.ledger.assignments import LedgerReader

HELD = ("budget_spent", "goal_cancelled")  # The codes of `refusal_to_post`. The owner is told by goal, not by request.


class Goal(NamedTuple):
    """A goal as the index has it. `goal_status.py` works out its state and those of its steps."""

    seq: int  # Of its proposal.
    id: str
    title: str
    nonce: str
    question: str | None
    steps: int
    budget: float | None
    spent: float | None  # None until some of its work has reported a cost.
    phase: Literal["proposed", "approved", "started", "cancelled"]
    cancel_seq: int | None
    live: bool  # Its end is not on record.
    endings: int
    told: str | None

    @property
    def is_proposed(self) -> bool:
        return self.phase in ("proposed", "approved")

    @property
    def is_over_budget(self) -> bool:
        return self.budget is not None and round(self.spent or 0, 9) >= self.budget


def is_id(text: str) -> bool:
    return re.fullmatch(r"g-[0-9]{1,18}", text.strip().lower()) is not None


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.01 or not amount else f"${amount:.4f}"


def _select(journal: Journal, condition: str, *values: object) -> list[Goal]:
    query = f"SELECT {', '.join(Goal._fields)} FROM goals WHERE {condition} ORDER BY +seq"
    return [Goal(*row) for row in journal.db.execute(query, values)]


def find(journal: Journal, id: str) -> Goal | None:
    return next(iter(_select(journal, "id = ?", id.strip().lower())), None)


def get(journal: Journal, text: str) -> Goal:
    """Return the goal with this typed id, such as `g-1` or `1`. Raises Refusal."""
    if goal := find(journal, f"g-{text}" if text.isdecimal() else text):
        return goal
    ids = [goal.id for goal in live(journal)]
    hint = f"Under way: {listed(ids)}." if ids else "None is under way."
    raise Refusal("unknown_id", f'There is no goal "{text[:40]}". {hint}')


def every(journal: Journal) -> list[Goal]:
    return _select(journal, "1")


def live(journal: Journal) -> list[Goal]:
    """Return the goals whose end is not on record, oldest first."""
    return _select(journal, "live = 1")


def with_digest(journal: Journal, digest: str) -> Goal | None:
    """Return the goal with just this plan that is proposed or under way, if any."""
    return next(iter(_select(journal, "digest = ? AND +live AND phase != 'cancelled'", digest)), None)


def step_with_key(journal: Journal, key: str) -> tuple[str, str | None] | None:
    """Return the uncancelled goal that has a step with this key, and that step's id if it has started."""
    query = "SELECT goal, step.id FROM goal_steps AS step JOIN goals ON goals.id = goal WHERE key = ? AND phase != ?"
    found: tuple[str, str | None] | None = journal.db.execute(query, (key, "cancelled")).fetchone()
    return found


def highest_number(journal: Journal) -> int:
    return int(journal.db.execute("SELECT coalesce(max(CAST(substr(id, 3) AS INTEGER)), 0) FROM goals").fetchone()[0])


def proposal_of(journal: Journal, goal: Goal) -> GoalProposed:
    proposal = journal.event_at(goal.seq).data
    assert isinstance(proposal, GoalProposed)
    return proposal


def cancelling_line(journal: Journal, goal: Goal) -> StoredMessage | None:
    """Return the owner's line that cancelled a goal. A proposal that was declined or replaced has none."""
    cancelled = journal.event_at(goal.cancel_seq).data if goal.cancel_seq else None
    return cancelled.message if isinstance(cancelled, GoalCancelled) else None


def step_ids(journal: Journal, goal: Goal) -> list[str]:
    """Return the ids of a goal's steps, in the order of its plan. Empty unless it has started."""
    query = "SELECT id FROM goal_steps WHERE goal = ? AND id NOTNULL ORDER BY position"
    return [id for (id,) in journal.db.execute(query, (goal.id,))]


def step_id(journal: Journal, goal: Goal, position: int) -> str:
    query = "SELECT id FROM goal_steps WHERE goal = ? AND position = ?"
    return str(journal.db.execute(query, (goal.id, position)).fetchone()[0])


def unfinished_work(journal: Journal, goal: Goal) -> list[str]:
    """Return the ids of a goal's steps, reviews, reworks and children that are open, deferred or being sent."""
    condition = "goal = ? AND +closed_seq IS NULL AND (opened_seq OR waiting OR pending)"
    query = f"SELECT id FROM assignment_index WHERE {condition} ORDER BY +number"
    return [id for (id,) in journal.db.execute(query, (goal.id,))]


def id_of_work(journal: Journal, assignment_id: str) -> str | None:
    """Return the id of the goal that an assignment or a deferred request belongs to, if any."""
    row = journal.db.execute("SELECT goal FROM assignment_index WHERE id = ?", (assignment_id,)).fetchone()
    return row[0] if row else None


def id_for(ledger: LedgerReader, terms: Terms) -> str | None:
    """Return the goal of a new request: its own, or that of the work which it reviews, takes up or is asked for."""
    return terms.goal or id_of_work(ledger.journal, terms.review_of or terms.redo_of or terms.parent or "")


def refusal_to_post(journal: Journal, id: str | None) -> Refusal | None:
    """Return why nothing of this goal may be posted now, or None if it may."""
    if not (goal := find(journal, id) if id else None):
        return None
    if goal.phase == "cancelled":
        why = f"That is work of {goal.id}, which is cancelled. Nothing was sent. Delegate it as new work."
        return Refusal("goal_cancelled", why, goal=goal.id)
    if goal.is_over_budget:
        why = f"{goal.id} {budget_text(goal)}. Nothing was sent."
        return Refusal("budget_spent", why, command_hint=f"To go on: qm goal budget {goal.id} AMOUNT", goal=goal.id)
    return None


def hold_reason(journal: Journal, id: str | None) -> str:
    """Say why a goal's open work is to start no further turn. Empty if it may, or if there is no such goal."""
    goal = find(journal, id) if id else None
    return f"{goal.id} has spent its budget" if goal and goal.is_over_budget else ""


def held_requests(journal: Journal) -> set[str]:
    """Return the ids of the deferred requests that may be ready, and whose goal has spent its budget."""
    query = "SELECT id FROM unblocked CROSS JOIN assignment_index USING (id) WHERE goal = ?"
    return {id for goal in live(journal) if goal.is_over_budget for (id,) in journal.db.execute(query, (goal.id,))}


def work_with_setbacks(journal: Journal, goal: Goal) -> list[str]:
    """Return the ids of a goal's steps and reworks that may have ended badly. No other has."""
    tables = "setbacks CROSS JOIN assignment_index USING (id)"
    query = f"SELECT id FROM {tables} WHERE setbacks.goal = ? AND parent ISNULL ORDER BY +number"
    return [id for (id,) in journal.db.execute(query, (goal.id,))]


def done_work(journal: Journal, goal: Goal) -> list[str]:
    """Return the ids of a goal's work that has ended done, other than reviews."""
    query = "SELECT id FROM assignment_index WHERE goal = ? AND ending IN ('done', 'reject') AND review_of ISNULL"
    return [id for (id,) in journal.db.execute(f"{query} ORDER BY +number", (goal.id,))]


def budget_text(goal: Goal) -> str:
    return f"has spent {dollars(goal.spent or 0)} of its budget of {dollars(goal.budget or 0)}"
