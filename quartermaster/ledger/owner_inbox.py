"""The owner inbox: one list of all that needs the owner. `qm inbox`, the sweep and the phone use it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.text import one_line
from quartermaster.fold import Assignment
from quartermaster.home import secret_refs
from quartermaster.journal.events import Alerted, Event, TargetFailing
from quartermaster.journal.projections import number_of
from quartermaster.ledger import (
    changes,
    dead_ends,
    deferred,
    goals,
    graph,
    landing_text,
    permission_text,
    permissions,
    questions,
    reviews,
    stuck,
)
from quartermaster.ledger.acceptance import IMPASSES, STUCK, Stage, acceptance_of
from quartermaster.ledger.decide import actions_for_owner
from quartermaster.ledger.desk_queries import is_set_aside, snoozed_until
from quartermaster.ledger.failing_targets import failing_targets
from quartermaster.ledger.questions import Question
from quartermaster.ledger.rows import assignment_row, next_steps
from quartermaster.ledger.snapshot import Snapshot
from quartermaster.ledger.status_text import quoted
from quartermaster.ledger.steps import NextStep, as_commands

if TYPE_CHECKING:
    from coop_substrate.remote.problems import RoomProblem

ALERT_LIFETIME = timedelta(days=7)


@dataclass(frozen=True)
class Need:
    """One item in the owner inbox."""

    id: str  # An assignment's, a question's, a permission request's, n-SEQ for an alert, or room:NAME.
    key: str  # Unchanged while this is the same problem, so that a dismissal lasts just that long.
    kind: str
    agent: str
    text: str
    steps: tuple[NextStep, ...]  # The owner's choices, the usual one first.

    @property
    def command(self) -> str:
        return as_commands(self.steps)

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "key": self.key,
            "kind": self.kind,
            "agent": self.agent,
            "text": self.text,
            "command": self.command,
        }


def list_needs(snapshot: Snapshot, *, with_set_aside: bool = False) -> list[Need]:
    """List what needs the owner. Empty means that nothing on record does. Call it inside a transaction."""
    now, ledger = snapshot.now(), snapshot.ledger
    ids = sorted({*ledger.in_doubt(now).ids(), *dead_ends.work_at_risk(snapshot)}, key=number_of)
    asked = open_questions(snapshot)
    open_ids = {question.id for question in asked}
    found = [
        Need(held.id, held.id, "permission", held.asked.agent, permission_text.summary(held.asked), held.steps)
        for held in permissions.pending(snapshot)
    ]
    found += [
        Need(question.id, question.id, "question", question.asked.asker, question.wording(), (question.step,))
        for question in asked
    ]
    dead_end_of = dead_ends.dead_end_finder(snapshot)
    for assignment in filter(None, map(ledger.find, ids)):
        actions, dead_end = actions_for_owner(assignment, now), dead_end_of(assignment)
        if dead_end and (dead_end.kind == dead_ends.AGENT_REMOVED or assignment.turn(now) != "owner"):
            found.append(dead_end_need(assignment.id, dead_end))
            continue
        for action in actions:
            if action.what != "blocked" or not _is_listed_as_a_question(snapshot, assignment, open_ids):
                found.append(_assignment_need(snapshot, assignment, action.what, action.key))
    found += _deferred_needs(snapshot)
    found += [
        Need(impasse.work.id, impasse.key, impasse.kind, impasse.work.party, impasse.text, impasse.steps)
        for impasse in reviews.impasses(snapshot)
    ]
    found += _change_needs(snapshot)
    found += _goal_needs(snapshot)
    found += _alerts(snapshot)
    targets = set(map(secret_refs.label, snapshot.config.notify.urls))
    reports = failing_targets(snapshot.ledger.journal) if targets else {}
    found += [failing_target_need(report) for label, report in reports.items() if label in targets]
    found += map(room_need, snapshot.room_problems())
    return (
        found
        if with_set_aside
        else [need for need in found if not is_set_aside(snapshot.ledger.journal, need.key, now)]
    )


def _change_needs(snapshot: Snapshot) -> list[Need]:
    found = []
    for change in changes.with_workspace(snapshot, closed_only=True):
        work = change.work
        if need := landing_text.need_of(change):
            found.append(Need(work.id, need.key, need.kind, work.party, need.text, need.steps))
        elif work.closed and change.state is changes.ChangeState.FAILED and _is_forgotten_rework(snapshot, work):
            text = f"was to rework {change.id}, and ended {work.closed.outcome}{quoted(work.closed.message)}"
            steps = NextStep("redo", work.id, "TEXT"), NextStep("discard", work.id)
            found.append(Need(work.id, f"{work.id} {Stage.UNLANDED}", Stage.UNLANDED.value, work.party, text, steps))
    return found


def _is_forgotten_rework(snapshot: Snapshot, failed: Assignment) -> bool:
    """Return whether failed work leaves an earlier attempt's commit unlanded, and no other item says so."""
    attempts = snapshot.ledger.attempts_in(failed.terms.change or "").load()
    has_a_commit = any(attempt.closed and attempt.closed.has_changes for attempt in attempts)
    return has_a_commit and not failed.terms.goal and failed.id not in stuck.causes(snapshot.ledger)


def _goal_needs(snapshot: Snapshot) -> list[Need]:
    started = [goal for goal in goals.live(snapshot.ledger.journal) if goal.phase == "started"]
    return [need for goal in started for need in (budget_need(goal), _unfinished_need(snapshot, goal)) if need]


def _unfinished_need(snapshot: Snapshot, goal: goals.Goal) -> Need | None:
    """Make the item for a goal with steps that have ended badly, and that no other item covers: nothing awaits them."""
    ledger = snapshot.ledger
    in_doubt = (acceptance_of(ledger, id) for id in goals.work_with_setbacks(ledger.journal, goal))
    found = {work.id: work for work in in_doubt}
    ended = [work for work in found.values() if work.stage in STUCK]
    covered = {*stuck.causes(ledger), *(due.id for due in reviews.due(ledger))} if ended else ()
    if not (ended := [work for work in ended if work.id not in covered]):
        return None
    first, more = ended[0], f", and {len(ended) - 1:,} more did not end done" if ended[1:] else ""
    text = f"can't finish: {graph.label(ledger, first.id)} {deferred.how_it_stands(first.stage)}{more}"
    steps = *first.next_steps, NextStep("goal_cancel", goal.id)
    return Need(goal.id, f"{goal.id} {stuck.KIND} {first.id} {len(ended)}", stuck.KIND, OVERSEER, text, steps)


def budget_need(goal: goals.Goal) -> Need | None:
    """Make the item for a goal whose work is held because its budget is spent. None for any other goal."""
    if not (goal.phase == "started" and goal.is_over_budget):
        return None
    steps = NextStep("goal_budget", goal.id), NextStep("goal_cancel", goal.id)
    text = f"{goals.budget_text(goal)}, so nothing more of it is asked"
    return Need(goal.id, f"{goal.id} budget {goal.budget}", "budget_spent", OVERSEER, text, steps)


def _deferred_needs(snapshot: Snapshot) -> list[Need]:
    """List the deferred requests that will not be posted without the owner."""
    ledger, found = snapshot.ledger, {}
    for request in (*deferred.find_ready(ledger), *deferred.find_waiting_for_lost_work(ledger)):
        if request.needs_owner:
            id, whose = request.id, request.terms.party
            found[id] = Need(id, f"{id} {stuck.KIND}", stuck.KIND, whose, request.standing, request.steps)
    for holdup in stuck.holdups(ledger):
        found[holdup.id] = Need(holdup.id, holdup.key, stuck.KIND, holdup.party(ledger), *holdup.describe(ledger))
    for request, dead_end in deferred.find_orphaned(snapshot):
        id, text, steps = request.id, dead_end.text, dead_ends.next_steps(request.id)
        if request.stuck and (also := found.get(id)):  # That item is the only one for the work that it waits for.
            text, steps = f"{text}; {also.text}", tuple(dict.fromkeys([*steps, *also.steps]))
        found[id] = Need(id, f"{id} {stuck.KIND}", stuck.KIND, dead_end.agent, text, steps)
    return sorted(found.values(), key=lambda need: number_of(need.id))


def room_need(problem: "RoomProblem") -> Need:
    """Make the item for a remote room that is encrypted, out of reach or missing, with the command that helps."""
    id = f"room:{problem.room.lower()}"
    step = NextStep("create_room", problem.room) if problem.can_create else NextStep("remotes", "")
    return Need(id, f"{id} {problem.code} {problem.occasion}", problem.code, "", problem.reason, (step,))


def _is_listed_as_a_question(snapshot: Snapshot, blocked: Assignment, open_ids: set[str]) -> bool:
    """Return whether all that blocked work waits on is in the inbox already, under questions' own ids."""
    journal = snapshot.ledger.journal
    is_listed = any(question.id in open_ids for question in questions.behind_hold(journal, blocked))
    return is_listed and not questions.plain_questions(journal, blocked)


def dead_end_need(id: str, dead_end: dead_ends.DeadEnd) -> Need:
    return Need(
        id,
        f"{id} {dead_end.kind} {dead_end.agent}",
        dead_end.kind,
        dead_end.agent,
        dead_end.text,
        dead_ends.next_steps(id),
    )


def failing_target_need(report: Event[TargetFailing]) -> Need:
    id, text = f"n-{report.seq}", f"Notices are not getting through. {report.data.reason}"
    return Need(id, id, "target_failing", OVERSEER, text, (NextStep("notify_test", ""),))


def without_a_mover(snapshot: Snapshot) -> list[Need]:
    """List the work that no agent will move on: its dead ends, and what the owner has dismissed from the inbox.

    Call it inside a transaction.
    """
    journal, now, found = snapshot.ledger.journal, snapshot.now(), []
    for need in list_needs(snapshot, with_set_aside=True):
        about = questions.get(journal, need.id).asked.about if need.kind == "question" else need.id
        assignment = snapshot.ledger.find(about or "")
        is_the_owners = bool(assignment and assignment.turn(now) == "owner")
        is_the_owners |= need.kind in ("permission", stuck.KIND, *IMPASSES) or goals.is_id(about or "")
        is_the_owners |= need.kind in (landing_text.READY_TO_LAND, landing_text.LANDING_BLOCKED)
        is_dismissed = is_set_aside(journal, need.key, now) and not snoozed_until(journal, need.key)
        is_dead_end = need.steps[:2] == dead_ends.next_steps(need.id)  # Those for stuck work before it may follow.
        if is_dead_end or (is_the_owners and is_dismissed):
            found.append(need)
    return dedupe_needs(found)


def dedupe_needs(found: list[Need]) -> list[Need]:
    """Drop duplicates for display: work that is both past due and chased out gives two needs with the same text."""
    return list({(need.id, need.text): need for need in found}.values())


def open_questions(snapshot: Snapshot) -> list[Question]:
    """List the open questions, except those whose work has closed or has had a plain answer that was enough."""

    def is_open(question: Question) -> bool:
        assignment = snapshot.ledger.find(question.asked.about or "")
        if assignment is None:
            return True
        return not assignment.closed and (
            question.asked.gate is not None
            or not questions.had_a_plain_answer(snapshot.ledger.journal, question, assignment)
        )

    return list(filter(is_open, questions.select(snapshot.ledger.journal, questions.OPEN)))


def _assignment_need(snapshot: Snapshot, assignment: Assignment, kind: str, key: str) -> Need:
    row = assignment_row(snapshot, assignment, snapshot.now(), observed=False)
    return Need(
        assignment.id,
        f"{assignment.id} {key}",
        "chased_out" if kind == "late" else kind,
        assignment.party,
        row["standing"],
        next_steps(snapshot, assignment, snapshot.now()) or (NextStep("show", assignment.id),),
    )


def _alerts(snapshot: Snapshot) -> list[Need]:
    """List recent alerts as needs. A brake or a stall stays listed until its agent has been seen to run again."""
    now, found = snapshot.now(), []

    def is_braked(nick: str) -> bool:
        its_work = map(snapshot.ledger.find, snapshot.ledger.open(agent=nick).ids())
        return any(work and work.state(now) == "held" for work in its_work)

    for event in snapshot.ledger.journal.home_events(Alerted, newest_first=True):
        if now - datetime.fromisoformat(event.at) > ALERT_LIFETIME:
            break
        nick, about = event.data.message.nick, event.data.about
        member = snapshot.roster.find(nick)
        ran = snapshot.ledger.has_run_since(nick, event.seq)
        reports_usage = member and member.runs_a_cli
        over = ran if reports_usage else about == "brake" and not is_braked(nick)
        if not (over and about in ("brake", "stalled", "paused")):
            id = f"n-{event.seq}"
            found.append(Need(id, id, about, nick, one_line(event.data.text, 400), (_step_for_alert(id, event.data),)))
    return found[::-1]


def _step_for_alert(id: str, alert: Alerted) -> NextStep:
    if alert.about == "brake":
        # An older runner's alert has no scope, and only its wording tells.
        is_the_fleets = alert.scope == "fleet" if alert.scope else "`qm resume`" in alert.text
        return NextStep("resume", "" if is_the_fleets else alert.message.nick)
    return NextStep("doctor", alert.message.nick) if alert.about == "stalled" else NextStep("dismiss", id)
