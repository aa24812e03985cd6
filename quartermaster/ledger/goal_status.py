"""Work out the state of a goal and of each of its steps. Neither is stored. Call these inside a transaction."""

from collections import defaultdict
from typing import Literal, NamedTuple

from quartermaster.journal.events import Deferred
from quartermaster.ledger import deferred, goals, permissions, questions, stuck
from quartermaster.ledger.acceptance import PASSED, Acceptance, Stage, acceptance_of
from quartermaster.ledger.assignments import LedgerReader
from quartermaster.ledger.goals import Goal
from quartermaster.ledger.owner_inbox import Need, list_needs
from quartermaster.ledger.snapshot import Snapshot

GoalState = Literal["proposed", "running", "needs_owner", "done", "cancelled"]
NOT_ON_RECORD = "not_on_record"  # Its goal had ended, and a restored journal has found no trace of it in the rooms.
FINISHED = (*PASSED, NOT_ON_RECORD)


class StepStatus(NamedTuple):
    name: str
    id: str | None  # None until the goal has started.
    state: str  # proposed, waiting, working, needs_owner, NOT_ON_RECORD, or any `Stage` after UNDER_WAY.
    planned: Deferred  # With later changes. Its forerunners are names of steps, or ids from outside the goal.
    acceptance: Acceptance | None = None


class GoalStatus(NamedTuple):
    goal: Goal
    state: GoalState
    steps: list[StepStatus]
    needs: list[Need]  # Its items in the owner inbox, whether or not they are set aside.


def status_of(snapshot: Snapshot, goal: Goal) -> GoalStatus:
    """Return a goal's state, with its steps in the order of its plan."""
    ledger = snapshot.ledger
    planned, ids = goals.proposal_of(ledger.journal, goal).steps, goals.step_ids(ledger.journal, goal)
    needs = needs_by_goal(snapshot).get(goal.id, []) if goal.live else []
    if not ids:
        unstarted = "proposed" if goal.is_proposed else "cancelled"
        steps = [StepStatus(step.step or "", None, unstarted, step) for step in planned]
    else:
        needed = {_work_behind(snapshot, need) for need in needs}
        steps = [_step_status(ledger, id, step, needed) for id, step in zip(ids, planned, strict=True)]
    return GoalStatus(goal, _state(goal, all(step.state in FINISHED for step in steps), needs), steps, needs)


def state_of(ledger: LedgerReader, goal: Goal, needs: dict[str, list[Need]]) -> GoalState:
    """Return a goal's state alone, which is quicker. `needs` is from `needs_by_goal`."""
    is_finished = goal.phase == "started" and (not goal.live or unfinished_step(ledger, goal) is None)
    return _state(goal, is_finished, needs.get(goal.id, []))


def _state(goal: Goal, is_finished: bool, needs: list[Need]) -> GoalState:
    if goal.phase != "started":
        return "proposed" if goal.is_proposed else "cancelled"
    return "done" if is_finished else "needs_owner" if needs else "running"


def _step_status(ledger: LedgerReader, id: str, planned: Deferred, needed: set[str]) -> StepStatus:
    acceptance = acceptance_of(ledger, id)
    state: str = acceptance.stage.value
    if acceptance.stage in (Stage.UNDER_WAY, Stage.IN_REVIEW, Stage.TO_LAND):
        if acceptance.work and needed & {acceptance.id, acceptance.review and acceptance.review.id}:
            state = "needs_owner"
        elif acceptance.stage is Stage.UNDER_WAY:
            state = "working" if acceptance.work else "waiting" if ledger.find_unposted(id) else NOT_ON_RECORD
    return StepStatus(planned.step or "", id, state, _as_changed(ledger, planned, acceptance), acceptance)


def _as_changed(ledger: LedgerReader, planned: Deferred, acceptance: Acceptance) -> Deferred:
    """Return a step with its present priority and reviewer and, until it is asked, its agent and request."""
    if work := acceptance.work:
        return planned.model_copy(update={"priority": work.priority, "reviewer": work.reviewer})
    if not (waiting := deferred.find(ledger, acceptance.id)):
        return planned
    changes = waiting.terms.model_dump(include={"agent", "room", "priority", "reviewer"})
    return planned.model_copy(update=changes | {"request": waiting.request})


def unfinished_step(ledger: LedgerReader, goal: Goal) -> int | None:
    """Return the position of a step of a started goal that is neither accepted nor skipped. None if all are.

    The search goes backwards from where the tick last found one. So it looks at one step, unless that has finished.
    """
    start = int(ledger.journal.mark(search_mark(goal)) or goal.steps - 1)
    for position in ((start - back) % goal.steps for back in range(goal.steps)):
        id = goals.step_id(ledger.journal, goal, position)
        if acceptance_of(ledger, id).stage not in PASSED and (ledger.find(id) or ledger.find_unposted(id)):
            return position
    return None


def search_mark(goal: Goal) -> str:
    return f"unfinished_step {goal.id}"


def needs_by_goal(snapshot: Snapshot) -> dict[str, list[Need]]:
    """Return the items of the owner inbox that are about a goal or its work, by the goal's id."""
    ledger, found = snapshot.ledger, defaultdict(list)
    for need in list_needs(snapshot, with_set_aside=True):
        about = _work_behind(snapshot, need)
        concerned = [about, *(stuck.covered_by(ledger, about) if need.kind == stuck.KIND else ())]
        for id in {about} if goals.is_id(about) else {goals.id_of_work(ledger.journal, work) for work in concerned}:
            if id:
                found[id].append(need)
    return dict(found)


def _work_behind(snapshot: Snapshot, need: Need) -> str:
    """Return the id of the work or the goal that an inbox item is about."""
    journal = snapshot.ledger.journal
    if need.kind == "question":
        return questions.get(journal, need.id).asked.about or ""
    if need.kind == "permission" and (permission := permissions.find(journal, need.id)):
        return next((id for id in permission.asked.about if goals.id_of_work(journal, id)), "")
    return need.id
