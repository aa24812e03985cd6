"""Start a goal that the owner has approved, and notice when one ends or has spent its budget.

Its steps are ordinary deferred requests, so nothing here posts them.
"""

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.text import counted
from quartermaster.dispatch.request import defer_together
from quartermaster.ingest import goal_copies, goal_lines
from quartermaster.journal.events import Deferred, GoalEnded, GoalStarted, OwnerTold
from quartermaster.ledger import goal_status, goals
from quartermaster.ledger.goals import Goal
from quartermaster.ledger.owner_inbox import budget_need
from quartermaster.notify import notices
from quartermaster.overseer import Overseer
from quartermaster.results import TickResult


def start(overseer: Overseer, id: str) -> bool:
    """Record every step of a proposed goal as a deferred request, on the owner's word. False if it had started."""
    ledger, owner = overseer.ledger, overseer.config.owner
    goal_copies.take_up_lost_goals(overseer)
    with ledger.writing():
        if (goal := goals.get(ledger.journal, id)).phase == "cancelled":
            raise Refusal("already_closed", f"{goal.id} is cancelled, so nothing was started. Add its plan again.")
        if not goal.is_proposed:
            return False
        proposal = goals.proposal_of(ledger.journal, goal)
        ids = tuple(defer_together(overseer, {step.step or "": step for step in proposal.steps}, owner).values())
        ledger.record(None, owner, GoalStarted(id=goal.id, ids=ids))
        recorded = {id: event.data for id in ids for event in ledger.events_of(id) if isinstance(event.data, Deferred)}
        goal_copies.save_copy(overseer, proposal, recorded, owner)
    return True


def start_approved(overseer: Overseer, result: TickResult) -> None:
    """Start each goal whose question has been answered yes. The desk does so too, unless it is cut short."""
    with overseer.ledger.reading():
        approved = [goal.id for goal in goals.live(overseer.journal) if goal.phase == "approved"]
    for id in approved:
        start(overseer, id)


def follow_goals(overseer: Overseer, result: TickResult) -> None:
    """Record the end of each goal that has ended, and tell the owner of that, or of a budget that is spent."""
    with overseer.ledger.reading():
        live = goals.live(overseer.journal)
    for goal in live:
        if goal.phase == "cancelled":
            if _close_what_is_left(overseer, goal):
                _end(overseer, goal, result)
        elif goal.phase == "started" and _is_done(overseer, goal):
            _end(overseer, goal, result)
        elif (need := budget_need(goal)) and need.key != goal.told:
            told = OwnerTold(about="goal", key=need.key, text=f"{goal.id} {need.text} -> {need.command}", need=need.key)
            result["told"].append(notices.tell_of_goal(overseer, goal, told))


def _is_done(overseer: Overseer, goal: Goal) -> bool:
    """Return whether every step is accepted or skipped. If not, keep the place of one that isn't, for the next look."""
    journal, mark = overseer.journal, goal_status.search_mark(goal)
    with overseer.ledger.reading():
        position, kept = goal_status.unfinished_step(overseer.ledger, goal), journal.mark(mark)
    if position not in (None, int(kept or goal.steps - 1)):
        with journal.writing():
            journal.set_mark(mark, position)
    return position is None


def _close_what_is_left(overseer: Overseer, goal: Goal) -> bool:
    """Close any work of a cancelled goal that has opened since the owner's line. Return whether none is left."""
    ledger = overseer.ledger
    with ledger.writing():
        if line := goals.cancelling_line(ledger.journal, goal):
            for event in goal_lines.closes_for(ledger, goal, line):
                ledger.record(*event)
        return not goals.unfinished_work(ledger.journal, goal)


def _end(overseer: Overseer, goal: Goal, result: TickResult) -> None:
    """Tell the owner that a goal has ended, and then record its end, so that a crash loses neither."""
    ledger, is_done = overseer.ledger, goal.phase == "started"
    with ledger.reading():
        line, has_started = goals.cancelling_line(ledger.journal, goal), bool(goals.step_ids(ledger.journal, goal))
    key = f"{goal.id} done {goal.endings}" if is_done else f"{goal.id} cancelled"
    goal_copies.note_ending(overseer, goal, line)
    if has_started and key != goal.told:
        cost = "" if goal.spent is None else f", for {goals.dollars(goal.spent)}"
        how = f"is done: {counted(goal.steps, 'step')}{cost}" if is_done else "is cancelled"
        told = OwnerTold(about="goal", key=key, text=f'{goal.id}, "{goal.title}", {how}. See: qm goal show {goal.id}')
        result["told"].append(notices.tell_of_goal(overseer, goal, told, push=is_done))
    with ledger.writing():
        if not is_done or goal_status.unfinished_step(ledger, goal) is None:
            ledger.record(None, OVERSEER, GoalEnded(id=goal.id, state="done" if is_done else "cancelled"))
            ledger.journal.delete_mark(goal_status.search_mark(goal))
