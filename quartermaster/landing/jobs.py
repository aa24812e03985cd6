"""Find and run the slow jobs of changes. Each has a thread, a journal connection and a lock of its own.

Commits and checks of different changes run at the same time. A project's landings run one at a time.
"""

import math
import os
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import datetime
from functools import partial
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.projects import Project
from coop_substrate.runner.brakes import Brakes
from coop_substrate.system.files import Lock
from coop_substrate.system.log_once import LogOnce
from quartermaster.fold import Assignment
from quartermaster.landing import cleanup, committing, queue
from quartermaster.landing.checkouts import ShouldStop, Stopped
from quartermaster.ledger import changes
from quartermaster.ledger.changes import Change, ChangeState
from quartermaster.overseer import Overseer
from quartermaster.tick.checks import LONGEST_WAIT_FOR_A_TURN

_POLL_SECONDS = 0.2
RETRY_SECONDS = 10.0  # After a job that has left itself due, such as a blocked landing.
LOOK_SECONDS = 60.0  # Between looks for a change that somebody else may have merged.
_EXPIRE_SECONDS = 3600.0
_WITH_THE_OWNER = (ChangeState.READY, ChangeState.PUSHED, ChangeState.NEEDS_OWNER)  # Who may merge it by hand.


class _Job(NamedTuple):
    key: tuple[object, ...]  # The same for as long as this very thing is to be done.
    lock: str
    run: Callable[[Overseer, ShouldStop], object]
    retry_seconds: float = RETRY_SECONDS
    after_turns_in: tuple[str, ...] = ()  # The folders in which no turn may be running.


class _Running(NamedTuple):
    job: _Job
    thread: threading.Thread
    stop: threading.Event
    ended: threading.Event


def _due_jobs(overseer: Overseer) -> list[_Job]:
    """List all that is to be done, each project's landings in the order of its queue."""
    with overseer.ledger.reading():
        done = [work for work in overseer.ledger.maybe_checking().load() if _is_to_be_committed(overseer, work)]
        jobs = [_commit_job(overseer, changes.get(overseer, work.id)) for work in done]
        closed = changes.with_workspace(overseer, closed_only=True)
    jobs += map(_landing_job, changes.in_queue_order(closed))
    for change in closed:
        if change.settings and change.state in _WITH_THE_OWNER and change.commit != change.base:
            look = partial(_look_for, change)
            jobs.append(_Job(("look", change.work.id), f"look-{change.project.lower()}", look, LOOK_SECONDS))
        elif cleanup.is_due(change, overseer.now()):
            jobs.append(_cleanup_job(overseer, change))
    return jobs + [_expiry_job(project) for project in overseer.roster.projects.values()]


def _is_to_be_committed(overseer: Overseer, work: Assignment) -> bool:
    return work.terms.makes_change and work.state(overseer.now()) == "checking" and not work.check_result()


def _folders(overseer: Overseer, change: Change, *purposes: str) -> tuple[str, ...]:
    workspaces = [change.workspace(purpose) for purpose in purposes] if change.settings else []
    return tuple(os.path.realpath(workspace.folder(overseer.home.coop)) for workspace in workspaces)


def _commit_job(overseer: Overseer, change: Change) -> _Job:
    work = change.work
    assert work.hold
    done = work.hold.message

    def run(own: Overseer, should_stop: ShouldStop) -> None:
        committing.commit_and_check(own, work, should_stop)

    # An agent may say done before its turn ends. What it writes after waiting this long is not part of the change.
    is_overdue = overseer.now() - datetime.fromisoformat(done.seen_at) > LONGEST_WAIT_FOR_A_TURN
    folders = () if is_overdue else _folders(overseer, change, "")
    return _Job(("commit", work.id, done.citation), f"change-{change.id}", run, after_turns_in=folders)


def _landing_job(change: Change) -> _Job:
    order = change.work.landing.order
    key = "land", change.work.id, order and order.message.citation
    return _Job(key, f"land-{change.project.lower()}", lambda own, should_stop: queue.land(own, change, should_stop))


def _look_for(change: Change, overseer: Overseer, should_stop: ShouldStop) -> None:
    queue.look_for(overseer, change)


def _cleanup_job(overseer: Overseer, change: Change) -> _Job:
    def run(own: Overseer, should_stop: ShouldStop) -> None:
        if change.state is ChangeState.DISCARDED and change.commit and change.commit != change.base:
            with suppress(Refusal):  # A crash may have hidden that it had landed just before.
                queue.look_for(own, change)
        cleanup.remove_workspaces(own, change.id)

    folders = _folders(overseer, change, "", "review")
    return _Job(("remove", change.work.id), f"change-{change.id}", run, after_turns_in=folders)


def _expiry_job(project: Project) -> _Job:
    def run(own: Overseer, should_stop: ShouldStop) -> None:
        cleanup.clear_leftovers(own, project)

    return _Job(("expire", project.name), f"expire-{project.name.lower()}", run, _EXPIRE_SECONDS)


class Jobs:
    """The jobs that one caller is running, and when it may try each again."""

    def __init__(self) -> None:
        self._running: dict[str, _Running] = {}  # By lock.
        self._not_before: dict[tuple[object, ...], float] = {}
        self._any_ended = threading.Event()
        self._complaints = LogOnce()

    def run(
        self,
        overseer: Overseer,
        give_up_at: float = math.inf,
        *,
        stop: threading.Event | None = None,
        on_result: Callable[[], None] = lambda: None,
    ) -> bool:
        """Run the jobs that are due until none is, and return whether the journal has grown meanwhile.

        A job that waits for a turn to end is left for a later call, unless there is a `stop` event. One that is still
        running at the monotonic time `give_up_at`, or when `stop` is set, is ended and stays due.
        """
        if overseer.coop_missing:
            return False
        first_head = _head(overseer)
        try:
            while time.monotonic() < give_up_at and not (stop and stop.is_set()):
                self._any_ended.clear()
                if self._collect():
                    on_result()
                is_waiting = self._start_all(overseer, _due_jobs(overseer))
                if not (self._running or (stop and is_waiting)):
                    break
                self._any_ended.wait(_POLL_SECONDS)
                with suppress(Refusal):  # A config in mid-edit leaves the last good one in force.
                    overseer.refresh()
        finally:
            for running in self._running.values():
                running.stop.set()
            for running in self._running.values():
                running.thread.join()
            self._running.clear()
        return _head(overseer) != first_head

    def _collect(self) -> bool:
        """Forget the jobs that have ended, and return whether there were any."""
        ended = [running for running in self._running.values() if running.ended.is_set()]
        for running in ended:
            running.thread.join()
            del self._running[running.job.lock]
        return bool(ended)

    def _start_all(self, overseer: Overseer, due: list[_Job]) -> bool:
        """Start what can start, and stop what is no longer due. Return whether any job has to wait."""
        keys, now, is_waiting = {job.key for job in due}, time.monotonic(), False
        for running in self._running.values():
            if running.job.key not in keys:
                running.stop.set()
        for key in list(self._not_before):
            if key not in keys:
                del self._not_before[key]
        for job in due:
            if job.lock in self._running or self._not_before.get(job.key, 0) > now:
                continue
            lock, is_full = overseer.home.lock(job.lock), len(self._running) >= overseer.roster.brakes.running_at_once
            if is_full or _has_a_turn(overseer, job) or not lock.acquire():
                is_waiting = True
                continue
            stop, ended = threading.Event(), threading.Event()
            thread = threading.Thread(target=self._work, args=(overseer, job, lock, stop, ended), daemon=True)
            self._running[job.lock] = _Running(job, thread, stop, ended)
            thread.start()
        return is_waiting

    def _work(self, overseer: Overseer, job: _Job, lock: Lock, stop: threading.Event, ended: threading.Event) -> None:
        retry_seconds = job.retry_seconds
        try:
            with closing(Overseer(overseer.home, now=overseer.now)) as own:
                # Another process may have done it since it was found due.
                if still_due := next((due for due in _due_jobs(own) if due.key == job.key), None):
                    still_due.run(own, stop.is_set)
        except Stopped:
            retry_seconds = 0
        except Exception as error:
            self._complaints.about(job.lock, error)
        finally:
            lock.release(discard=True)
            self._not_before[job.key] = time.monotonic() + retry_seconds
            ended.set()
            self._any_ended.set()


def _head(overseer: Overseer) -> int:
    with overseer.journal.reading():
        return overseer.journal.head().seq


def _has_a_turn(overseer: Overseer, job: _Job) -> bool:
    if not job.after_turns_in:
        return False
    with Brakes.open(overseer.home.coop) as brakes:
        return any(brakes.running.at_work_in(folder, overseer.roster) for folder in job.after_turns_in)
