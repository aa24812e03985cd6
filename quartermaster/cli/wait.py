"""`qm wait` and the `--wait` option: blocking until an assignment closes or needs the owner."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import one_line, printable
from quartermaster.cli.completion import Id
from quartermaster.cli.frame import Call, command, group, minutes, print_note

if TYPE_CHECKING:
    from quartermaster.fold import Assignment
    from quartermaster.ingest.catch_up import Observation
    from quartermaster.landing.jobs import Jobs
    from quartermaster.ledger.acceptance import Acceptance
    from quartermaster.overseer import Overseer
    from quartermaster.results import AssignmentRow

app = group("")

Timeout = Annotated[
    str | None, typer.Option(metavar="DURATION", help="Stop waiting after this long. The work goes on.")
]
_ENDS_IT = ("skip", "cancel", "discard")  # The owner's rulings after which work will never be accepted.
_POLL_SECONDS = 0.15


@command(app, "wait", "qm wait a-7 --timeout 10m")
def wait(call: Call, id: Id, timeout: Timeout = None) -> None:
    """Wait for an assignment or a goal, and print its result.

    Exits 0 on done, 1 on another ending, 3 when you are needed and 4 on timeout. Work with a reviewer is waited for
    until it is accepted.
    """
    if id.strip().lower().startswith("g-"):
        with _not_delaying_checks(overseer := call.overseer()):
            _wait_for_goal(call, overseer, id, minutes(timeout))
    wait_for(call, call.overseer(), id, minutes(timeout), {})


def _wait_for_goal(call: Call, overseer: "Overseer", id: str, timeout_minutes: float | None) -> None:
    """Poll until the goal ends, needs the owner or times out; then print how it stands and exit."""
    from quartermaster.ledger import goal_status, goals

    deadline = time.monotonic() + (timeout_minutes or float("inf")) * 60
    while True:
        _catch_up(overseer)
        _tick_unless_daemon_runs(overseer, deadline)
        with overseer.ledger.reading():
            goal = goals.get(overseer.journal, id)
            state = goal_status.state_of(overseer.ledger, goal, goal_status.needs_by_goal(overseer))
        if (state != "running" and goal.phase != "approved") or time.monotonic() >= deadline:
            break
        time.sleep(_POLL_SECONDS * 2)
        with suppress(Refusal):  # A config in mid-edit leaves the last good one in force.
            overseer.refresh()
    result = call.run("goal_show", id=id)
    status, code, reason = {
        "done": (0, "", ""),
        "cancelled": (1, "cancelled", f"{goal.id} was cancelled."),
        "proposed": (3, "owner_needed", f"{goal.id} has not started. To start it: qm goal start {goal.id}"),
        "needs_owner": (3, "owner_needed", f"{goal.id} needs you."),
        "running": (4, "timeout", f"{goal.id} is still running."),
    }[state]
    if call.as_json:
        call.answer(result | ({"ok": False, "code": code, "reason": reason} if status else {}), "")
    elif status:
        print_note(f"{call.done[-1]}\n{reason}")
    else:
        call.answer(result, call.done[-1])
    raise typer.Exit(status)


def wait_for(
    call: Call, overseer: "Overseer", id: str, timeout_minutes: float | None, extra_fields: dict[str, Any]
) -> None:
    """Poll until the assignment closes, needs the owner or times out; then print how it stands and exit.

    The exit status is that of `qm wait`. The fields of `extra_fields` are included in the JSON result.
    """
    with _not_delaying_checks(overseer):
        _poll(call, overseer, id, timeout_minutes, extra_fields)


def _poll(
    call: Call, overseer: "Overseer", id: str, timeout_minutes: float | None, extra_fields: dict[str, Any]
) -> None:
    from quartermaster.ledger import status_text
    from quartermaster.ledger.landing_text import describe_landed
    from quartermaster.ledger.rows import assignment_row
    from quartermaster.views.result_files import describe_files, list_files

    deadline = time.monotonic() + (timeout_minutes or float("inf")) * 60
    _wait_while_deferred(call, overseer, id, deadline)
    observation, warned = _catch_up(overseer), False
    while True:
        with overseer.ledger.reading():
            assignment = overseer.ledger.get(id)
        if assignment.turn(overseer.now()) == "owner" or assignment.closed or time.monotonic() >= deadline:
            break
        if _is_kept_from_starting(assignment) and _spent_budget(overseer, assignment.terms.goal):
            break
        if waits_for_children := assignment.state(overseer.now()) == "delegated":
            if _needs_owner_further_back(overseer, assignment.id):
                break
            if not overseer.home.up_holder() and _is_a_check_or_review_due(overseer):  # On a child.
                _tick_unless_daemon_runs(overseer, deadline)
        if not (observation.saw(assignment.room) or observation.why_unrecorded() or warned):
            print_note(f"The room {assignment.room} can't be read just now. Still waiting.")
            warned = True
        if assignment.state(overseer.now()) in ("checking", "held"):
            _tick_unless_daemon_runs(overseer, deadline, only_for=assignment)
        time.sleep(_POLL_SECONDS)
        with suppress(Refusal):  # A config in mid-edit leaves the last good one in force.
            overseer.refresh()
        observation = _catch_up(overseer, None if waits_for_children else [assignment.room])
    has_fallen_short = assignment.closed and assignment.closed.outcome != "done"
    if assignment.needs_acceptance or (has_fallen_short and assignment.terms.makes_change):  # A redo may have it now.
        assignment = _wait_for_acceptance(overseer, assignment.id, deadline)
    assignment = _with_details(overseer, assignment, deadline)
    row = assignment_row(overseer, assignment, overseer.now(), observed=observation.saw(assignment.room))
    closed = assignment.closed
    is_undecided = assignment.needs_acceptance and not (assignment.ruling and assignment.ruling.ruling in _ENDS_IT)
    has_ended = closed and not is_undecided
    held_by = ""
    if not (has_ended or row["accepted"]):
        held_by = _spent_budget(overseer, assignment.terms.goal) or _needs_owner_further_back(overseer, assignment.id)
    status = 0 if row["accepted"] else 3 if row["turn"] == "owner" or held_by else 1 if has_ended else 4
    said = f"{assignment.id} ({assignment.party}) {row['standing']}{held_by}"
    result = extra_fields | {"ok": True, **row, "result": status_text.result_of(assignment) if closed else None}
    result["files"] = list_files(assignment)
    if status:
        result |= {
            "ok": False,
            "code": {3: "owner_needed", 4: "timeout"}.get(status) or _ending(row),
            "reason": said,
        }
    if call.as_json:
        call.answer(result, "")
    elif status == 0:
        print(printable(str(result["result"])))
        if files := list_files(assignment):
            print_note(describe_files(assignment.id, files))
        if assignment.landing.landed:
            print_note(f"{assignment.terms.change} {describe_landed(assignment)}.")
    elif closed and status == 1:
        print_note(f"{assignment.id} ended {_ending(row)} ({closed.message.place}): {result['result']}")
    else:
        print_note(
            ("" if status == 3 else "Not accepted yet: " if closed else "Still open: ")
            + one_line(said, 2_500)
            + (f"\n  {row['next_step']}" if row["next_step"] else "")
        )
    raise typer.Exit(status)


def _catch_up(overseer: "Overseer", only: list[str] | None = None) -> "Observation":
    """Catch up as a reader does. While another process keeps the journal locked, say so once and go on waiting."""
    from quartermaster.ingest.catch_up import catch_up_to_show

    observation = catch_up_to_show(overseer, only)
    if why := observation.why_unrecorded():
        _note_once(why)
    return observation


_note_once = cache(print_note)


def _is_kept_from_starting(work: "Assignment") -> bool:
    """Return whether its agent has been told to start no turn on this work, and has not begun one."""
    return bool(work.held_for and not work.picked_up)


def _spent_budget(overseer: "Overseer", goal: str | None) -> str:
    """Return a clause that says that this goal's budget is spent, and what to do. Empty if it is not."""
    from quartermaster.ledger import goals
    from quartermaster.ledger.owner_inbox import budget_need

    with overseer.ledger.reading():
        need = budget_need(goals.get(overseer.journal, goal)) if goal else None
    return f"; {need.id} {need.text} -> {need.command}" if need else ""


def _needs_owner_further_back(overseer: "Overseer", id: str) -> str:
    """Return a clause that names work which this waits for, and which only the owner can move on. Else ""."""
    from quartermaster.ledger import awaited_work, deferred, stuck

    with (ledger := overseer.ledger).reading():
        for earlier, cause in stuck.causes(ledger).items():
            if id in stuck.held_up_by(ledger, earlier):
                return f"; before that, {earlier} {deferred.how_it_stands(cause.acceptance.stage)} -> qm inbox"
        if row := awaited_work.first_needing_owner(overseer, id):
            return f"; before that, {row['id']} {one_line(row['standing'], 400)} -> {row['next_step'] or 'qm inbox'}"
    return ""


def _ending(row: "AssignmentRow") -> str:
    """Name how work has ended without being accepted."""
    return (
        "rejected" if row["verdict"] == "reject" else "unreviewed" if row["outcome"] == "done" else str(row["outcome"])
    )


def _wait_for_acceptance(overseer: "Overseer", id: str, deadline: float) -> "Assignment":
    """Wait while done work is reviewed and reworked. Return its latest attempt, or a review that needs the owner."""
    from quartermaster.ledger import reviews
    from quartermaster.ledger.acceptance import PASSED, STUCK, Stage, acceptance_of
    from quartermaster.ledger.rows import assignment_row

    while True:
        with overseer.ledger.reading():
            stage, _, work, review = acceptance = acceptance_of(overseer.ledger, id)
            impasse, work = reviews.impasse_of(overseer, acceptance), work or overseer.ledger.get(id)
        moving = review if review and not review.closed else work
        has_to_land = stage in (Stage.TO_LAND, Stage.PUSHED)
        if (stage in reviews.TO_POST and not impasse) or has_to_land or moving.state(overseer.now()) == "checking":
            _tick_unless_daemon_runs(overseer, deadline)
        elif moving.state(overseer.now()) == "held":
            _tick_unless_daemon_runs(overseer, deadline, only_for=moving)
        if has_to_land and _has_moved(overseer, acceptance):
            continue
        if impasse or stage in (*PASSED, *STUCK) or time.monotonic() >= deadline:
            return work
        is_held = stage in reviews.TO_POST or _is_kept_from_starting(moving)
        if is_held and _spent_budget(overseer, work.terms.goal):
            return work
        if assignment_row(overseer, moving, overseer.now(), observed=False)["turn"] == "owner":
            return moving
        if moving.state(overseer.now()) == "delegated" and _needs_owner_further_back(overseer, moving.id):
            return moving
        time.sleep(_POLL_SECONDS)
        with suppress(Refusal):
            overseer.refresh()
        _catch_up(overseer)


def _has_moved(overseer: "Overseer", earlier: "Acceptance") -> bool:
    from quartermaster.ledger.acceptance import acceptance_of

    with overseer.ledger.reading():
        return acceptance_of(overseer.ledger, earlier.id).stage is not earlier.stage


@cache
def _landing_jobs() -> "Jobs":
    """Return this process's one set of jobs, which remembers when to try a blocked landing again."""
    from quartermaster.landing.jobs import Jobs

    return Jobs()


def _with_details(overseer: "Overseer", assignment: "Assignment", deadline: float) -> "Assignment":
    """Wait for the end of the turn that closed the work, whose final message may add to the result."""
    from quartermaster.dispatch import details

    while details.may_follow(overseer, assignment) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    if details.is_fresh(overseer, assignment):
        _catch_up(overseer, [assignment.room])
    with overseer.ledger.reading():
        return overseer.ledger.get(assignment.id) if assignment.closed else assignment


def _tick_unless_daemon_runs(overseer: "Overseer", deadline: float, only_for: "Assignment | None" = None) -> None:
    """Run the checks and one tick, unless `qm up` is running or another process keeps the journal locked.

    Only a tick runs checks and posts deferred requests, so without one the wait would never end. `only_for` limits the
    checks to its folder. If it is merely held, perhaps by such a check, there is a tick only after a verdict.
    """
    from quartermaster.ingest.catch_up import READERS_WAIT_SECONDS
    from quartermaster.tick.checks import run_checks
    from quartermaster.tick.tick import tick

    if not overseer.home.up_holder() and overseer.journal.is_free_within(READERS_WAIT_SECONDS):
        any_verdict = run_checks(overseer, deadline, only_for=[only_for.agent] if only_for else None)
        any_verdict |= _landing_jobs().run(overseer, deadline)
        if any_verdict or not only_for or only_for.state(overseer.now()) != "held":
            tick(overseer)


@contextmanager
def _not_delaying_checks(overseer: "Overseer") -> Iterator[None]:
    """Mark the agent that is waiting, if one is, since it may wait for a check that waits for its turn to end."""
    from coop_substrate.runner.checked_folders import waiting_lock

    with ExitStack() as waiting:
        if caller := overseer.roster.find(os.environ.get("COOP_NICK", "")):
            overseer.home.coop.make_agent_run_dir(caller.nick)
            (lock := waiting_lock(overseer.home.coop, caller.nick)).acquire()
            waiting.callback(lock.release)
        yield


def _is_a_check_or_review_due(overseer: "Overseer") -> bool:
    with (ledger := overseer.ledger).reading():
        is_checking = any(work.state(overseer.now()) == "checking" for work in ledger.open().load())
        return is_checking or bool(ledger.awaiting_review_step().ids(1) or ledger.live_changes(closed_only=True))


def _wait_while_deferred(call: Call, overseer: "Overseer", id: str, deadline: float) -> None:
    """Wait until a deferred request is no longer deferred. Exit if it needs the owner or time runs out."""
    from quartermaster.ledger import deferred as ledger_deferred

    while True:
        _catch_up(overseer)
        with overseer.ledger.reading():
            if not (deferred := ledger_deferred.find(overseer.ledger, id)):
                return
        held_by = ""
        if not deferred.needs_owner:
            held_by = _spent_budget(overseer, deferred.terms.goal) or _needs_owner_further_back(overseer, deferred.id)
        if (needs_owner := deferred.needs_owner or bool(held_by)) or time.monotonic() >= deadline:
            break
        if not overseer.home.up_holder() and (deferred.is_ready or _is_a_check_or_review_due(overseer)):
            _tick_unless_daemon_runs(overseer, deadline)
        time.sleep(_POLL_SECONDS * 3)
    standing = "not asked yet" if held_by and deferred.held_for else deferred.standing
    row, said = deferred.row(), f"{deferred.id}: {standing}{held_by}"
    if call.as_json:
        code = "owner_needed" if needs_owner else "timeout"
        call.answer({"ok": False, "code": code, "reason": said, **row, "state": "waiting"}, "")
    else:
        print_note(said + (f"\n  {row['next_step']}" if row["next_step"] else ""))
    raise typer.Exit(3 if needs_owner else 4)
