"""Say in a line how far each goal has come, for the digest and the sweep. Call these inside a transaction."""

from collections import Counter
from collections.abc import Iterable

from typing_extensions import TypedDict

from coop_substrate.formats.text import counted, one_line
from quartermaster.fold import Assignment
from quartermaster.journal.events import GoalEnded
from quartermaster.ledger import goal_status, goals
from quartermaster.ledger.acceptance import Stage, acceptance_of
from quartermaster.ledger.assignments import LedgerReader
from quartermaster.ledger.goal_status import GoalState
from quartermaster.ledger.goals import Goal, dollars
from quartermaster.ledger.owner_inbox import Need
from quartermaster.ledger.snapshot import Snapshot

ENDED = ("done", "cancelled")

# Each step that has ended, and whether the indexes alone show that it is accepted. Only the others need a fold.
_ENDED_STEPS = """SELECT step.id, NOT work.unlanded AND NOT EXISTS (SELECT 1 FROM setbacks WHERE id = step.id)
    AND NOT EXISTS (SELECT 1 FROM assignment_index WHERE redo_of = step.id)
    AND NOT EXISTS (SELECT 1 FROM reviewed WHERE id = step.id AND (ordered NOTNULL
        OR NOT EXISTS (SELECT 1 FROM assignment_index WHERE review_of = step.id AND ending = 'approve')))
FROM goal_steps AS step CROSS JOIN assignment_index AS work ON work.id = step.id
WHERE step.goal = ? AND (work.closed_seq OR EXISTS (SELECT 1 FROM setbacks WHERE id = step.id))"""


class Progress(TypedDict):
    id: str
    title: str
    state: GoalState
    step_count: int
    steps_accepted: int
    steps_skipped: int
    under_way: int  # Its open assignments that do not wait for the owner, reviews included.
    budget: float | None
    cost_usd: float | None  # Since it started.


def owners_turn(snapshot: Snapshot) -> list[Assignment]:
    """Return the open assignments that wait for the owner. The rest are under way."""
    now = snapshot.now()
    return [work for work in snapshot.ledger.in_doubt(now).load() if work.turn(now) == "owner"]


def since(snapshot: Snapshot, after_seq: int, needs: dict[str, list[Need]], also: Iterable[str] = ()) -> list[Progress]:
    """Return the progress of the goals that are live, have ended since an event, or are named in `also`.

    They come oldest first. A proposal that was declined or replaced is left out. `needs` is from `needs_by_goal`.
    """
    ledger, journal = snapshot.ledger, snapshot.ledger.journal
    ids = {event.data.id for event in journal.home_events(GoalEnded, after_seq)} | set(also)
    found = {*goals.live(journal), *filter(None, (goals.find(journal, id) for id in ids))}
    moving = Counter({goal.id: ledger.open_in_goal(goal.id).total() for goal in found})
    moving.subtract(goals.id_of_work(journal, work.id) or "" for work in (owners_turn(snapshot) if found else ()))
    return [
        _progress(ledger, goal, goal_status.state_of(ledger, goal, needs), moving[goal.id])
        for goal in sorted(found)
        if goal.is_proposed or goals.step_ids(journal, goal)
    ]


def _progress(ledger: LedgerReader, goal: Goal, state: GoalState, moving: int) -> Progress:
    ended = ledger.journal.db.execute(_ENDED_STEPS, (goal.id,)).fetchall()
    stages = Counter(Stage.ACCEPTED if is_accepted else acceptance_of(ledger, id).stage for id, is_accepted in ended)
    return {
        "id": goal.id,
        "title": goal.title,
        "state": state,
        "step_count": goal.steps,
        "steps_accepted": stages[Stage.ACCEPTED],
        "steps_skipped": stages[Stage.SKIPPED],
        "under_way": moving,
        "budget": goal.budget,
        "cost_usd": None if goal.spent is None else round(goal.spent, 6),
    }


def describe(goal: Progress) -> str:
    """Word a goal's progress, to follow its id: `"Ship it" is running: 2 of 5 steps accepted, 1 under way`."""
    state, steps, cost, budget = goal["state"], counted(goal["step_count"], "step"), goal["cost_usd"], goal["budget"]
    facts = [
        steps if state == "proposed" else f"{goal['steps_accepted']:,} of {steps} accepted",
        goal["steps_skipped"] and f"{goal['steps_skipped']:,} skipped",
        goal["under_way"] and f"{goal['under_way']:,} under way",
        cost is not None and f"{dollars(cost)} {'in all' if state in ENDED else 'so far'}",
        budget and f"budget {dollars(budget)}",
    ]
    how = "needs you" if state == "needs_owner" else f"is {state}"
    return f'"{one_line(goal["title"], 50)}" {how}: {", ".join(fact for fact in facts if isinstance(fact, str))}'
