"""Run the owner's check on a `done`: a pass closes the assignment, and a failure goes back to the agent.

A check has its folder to itself, as `coop_substrate.runner.checked_folders` describes. Those of different folders run
at the same time. Work in a project is checked by `landing/committing.py` instead, in a checkout of its own.
"""

import math
import os
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.names import OVERSEER, same
from coop_substrate.formats.times import format_duration
from coop_substrate.runner import checked_folders
from coop_substrate.runner.brakes import Brakes
from coop_substrate.runner.checked_folders import Reservation
from coop_substrate.runtimes.command import command_argv
from coop_substrate.runtimes.runtime import Launch
from coop_substrate.runtimes.spawn import start
from coop_substrate.system.files import Lock, tail
from coop_substrate.system.process import Process, clear_output, describe_exit
from coop_substrate.system.stopwatch import Stopwatch
from quartermaster.dispatch.follow_up import send_follow_up
from quartermaster.fold import Assignment, body_of
from quartermaster.home.config import Check
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import Checked, Closed, StoredMessage
from quartermaster.ledger.nonces import check_nonce
from quartermaster.overseer import Overseer

_MOST_OUTPUT_BYTES = 4_000
_STEP_SECONDS, _POLL_STEPS = 0.01, 20
# How long a check waits for a turn that has no open work, and so that nobody would chase, before the owner is asked.
LONGEST_WAIT_FOR_A_TURN = timedelta(hours=1)


class _Due(NamedTuple):
    """A `done` that has had no result."""

    assignment: Assignment
    done: StoredMessage
    folder: str  # Empty if its agent has been removed.


class _Running(NamedTuple):
    due: _Due
    check: Check
    process: Process
    streams: tuple[str, str]
    stopwatch: Stopwatch

    def has_timed_out(self) -> bool:
        return self.stopwatch.read() >= self.check.timeout.total_seconds()


def run_checks(
    overseer: Overseer,
    give_up_at: float = math.inf,
    *,
    only_for: Collection[str] | None = None,
    stop: threading.Event | None = None,
    on_result: Callable[[], None] = lambda: None,
) -> bool:
    """Run the checks that are due, and return whether any gave a result.

    `only_for` limits that to the folders of these agents. A check whose folder is in use is left for a later call,
    unless there is a `stop` event: then it is waited for. A check that is still running at the monotonic time
    `give_up_at`, or when `stop` is set, is ended and stays due.
    """
    if overseer.coop_missing:
        return False
    members = overseer.roster.among(only_for or ())
    folders = {"", *(checked_folders.working_folder(overseer.home.coop, member) for member in members)}
    checker, any_result = _Checker(overseer), False
    try:
        while True:
            due = [item for item in _reserve_folders(overseer) if only_for is None or item.folder in folders]
            if checker.finish_one(due) or checker.start_all(due):
                any_result = True
                on_result()
                continue
            if not (checker.running or (stop and due)) or time.monotonic() >= give_up_at or (stop and stop.is_set()):
                return any_result
            checker.wait()
    finally:
        checker.close()


def _due_checks(overseer: Overseer) -> list[_Due]:
    with overseer.ledger.reading():
        assignments = [work for work in overseer.ledger.maybe_checking().load() if not work.terms.makes_change]
    due = []
    for assignment in assignments:
        if assignment.hold and assignment.state(overseer.now()) == "checking" and not assignment.check_result():
            member = overseer.roster.find(assignment.agent)
            folder = checked_folders.working_folder(overseer.home.coop, member) if member else ""
            due.append(_Due(assignment, assignment.hold.message, folder))
    return due


def _reserve_folders(overseer: Overseer) -> list[_Due]:
    """Return the checks that are due, and leave only their reservations and those of running turns."""
    root = overseer.home.coop
    if held := checked_folders.reservations(root):
        with Brakes.open(root) as brakes:
            running = brakes.running.ids()
        held = [reservation for reservation in held if reservation.turn not in running]
    if any(reservation.turn for reservation in held):
        catch_up(overseer)  # Those turns have ended, so this reads any `done` of theirs.
    due = _due_checks(overseer)
    wanted = [Reservation(item.assignment.agent, item.folder, [item.assignment.id]) for item in due if item.folder]
    for reservation in wanted:
        if reservation not in held:
            reservation.save(root)
    for reservation in held:
        if reservation not in wanted:
            reservation.remove(root)
    return due


class _Checker:
    """The checks that one thread is running, by folder."""

    def __init__(self, overseer: Overseer) -> None:
        self.running: dict[str, _Running] = {}
        self._overseer = overseer
        self._locks: dict[str, Lock] = {}

    def start_all(self, due: list[_Due]) -> bool:
        """Start each check whose folder is free. Returns True as soon as it records that one can't be run."""
        for item in due:
            if item.folder not in self.running and (result := self._start(item)):
                self._conclude(item, result)
                return True
        return False

    def _start(self, due: _Due) -> Checked | None:
        """Start a check if its folder is free. Returns a result if it can't be run."""
        overseer, assignment, citation = self._overseer, due.assignment, due.done.citation
        check, member = overseer.config.checks.get(assignment.terms.check or ""), overseer.roster.find(assignment.agent)
        if not (check and member):
            gone = "it is no longer under [checks]" if member else f"{assignment.agent} is no longer an agent here"
            return Checked(citation=citation, trouble=gone)
        root, lock = overseer.home.coop, checked_folders.check_lock(overseer.home.coop, due.folder)
        os.makedirs(files := checked_folders.check_files(root, due.folder), exist_ok=True)
        with Brakes.open(root) as brakes, brakes.no_admissions():
            at_work = brakes.running.at_work_in(due.folder, overseer.roster)
            if at_work or not lock.acquire(holder=assignment.id):
                trouble = _endless_turn(overseer, due, at_work)
                return Checked(citation=citation, command=check.command, trouble=trouble) if trouble else None
            self._locks[due.folder] = lock
        if not _is_among(due, _due_checks(overseer)):  # Another process has just checked it.
            self._locks.pop(due.folder).release()
            return None
        try:
            streams = clear_output(files)
            launch = Launch(command_argv(check.command), body_of(due.done), {"COOP_TAG": assignment.id})
            in_folder = member if member.launched or member.dir else replace(member, dir=due.folder)
            process = start(root, in_folder, launch, files=files)
        except (OSError, Refusal) as error:
            return Checked(citation=citation, command=check.command, trouble=refusal_for(error).reason)
        self.running[due.folder] = _Running(due, check, process, streams, Stopwatch())
        return None

    def finish_one(self, due: list[_Due]) -> bool:
        """End the checks that have timed out or are no longer due. Returns True once it has recorded one result."""
        for folder, running in list(self.running.items()):
            is_due = _is_among(running.due, due)
            if running.process.exit_status is None:
                if not is_due or running.has_timed_out():
                    running.process.stop()
                continue
            del self.running[folder]
            # Work that was withdrawn can fall due again, and a check that was ended for that has not timed out.
            if is_due and (not running.process.was_stopped or running.process.output_error or running.has_timed_out()):
                self._conclude(running.due, _result_of(running))
                return True
            self._locks.pop(folder).release()
        return False

    def _conclude(self, due: _Due, result: Checked) -> None:
        catch_up(self._overseer, [due.assignment.room])
        record_result(self._overseer, due.assignment.id, due.done, result)
        if lock := self._locks.pop(due.folder, None):
            lock.release()

    def wait(self) -> None:
        """Wait a moment, or until a check exits. Then read what has been said about the work that is being checked."""
        for _ in range(_POLL_STEPS):
            if any(running.process.exit_status is not None for running in self.running.values()):
                return
            time.sleep(_STEP_SECONDS)
        with suppress(Refusal):  # A config in mid-edit leaves the last good one in force.
            self._overseer.refresh()
        if rooms := sorted({running.due.assignment.room for running in self.running.values()}):
            catch_up(self._overseer, rooms)

    def close(self) -> None:
        """End the checks that are still running, and free their folders."""
        for running in self.running.values():
            running.process.stop()
        for running in self.running.values():
            running.process.join()
        for lock in self._locks.values():
            lock.release()


def _is_among(one: _Due, due: list[_Due]) -> bool:
    return any((item.assignment.id, item.done) == (one.assignment.id, one.done) for item in due)


def _endless_turn(overseer: Overseer, due: _Due, at_work: list[str]) -> str:
    """Return why a check is given up, if it has waited too long for a turn that nobody would chase. Else ""."""
    now = overseer.now()
    if not at_work or now - datetime.fromisoformat(due.done.seen_at) < LONGEST_WAIT_FOR_A_TURN:
        return ""
    with overseer.ledger.reading():
        watched = [work.agent for work in overseer.ledger.open().load() if work.turn(now) != "nobody"]
    for member in overseer.roster.among(at_work):
        if member.launched and not any(same(member.nick, agent) for agent in watched):
            waited = format_duration(LONGEST_WAIT_FOR_A_TURN)
            return f"a turn of {member.nick} was still running in its folder {waited} after the done"
    return ""


def _result_of(running: _Running) -> Checked:
    process, check = running.process, running.check
    if process.output_error:
        trouble = refusal_for(process.output_error).reason
        return Checked(citation=running.due.done.citation, command=check.command, trouble=trouble)
    ending = (
        f"stopped at its timeout of {format_duration(check.timeout)}"
        if process.was_stopped
        else describe_exit(process.exit_status or 0)
    )
    output = "\n".join([*filter(None, (tail(stream, _MOST_OUTPUT_BYTES) for stream in running.streams)), f"({ending})"])
    passed = not process.was_stopped and process.exit_status == 0
    return Checked(citation=running.due.done.citation, command=check.command, passed=passed, output=output)


def record_result(overseer: Overseer, id: str, done: StoredMessage, result: Checked) -> None:
    """Record a check's result, and close the assignment if it passed.

    Do nothing if the work has been cancelled, changed or taken up again meanwhile.
    """
    with overseer.ledger.writing():
        assignment = overseer.ledger.get(id)
        if assignment.state(overseer.now()) == "checking" and assignment.hold and assignment.hold.message == done:
            if result.command or not result.passed:  # Otherwise it had no check, and was only committed.
                overseer.ledger.record(id, OVERSEER, result)
            if result.passed:
                closed = Closed(
                    message=done,
                    outcome="done",
                    checked=bool(result.command),
                    verdict=assignment.verdict_held_in(done),
                    commit=result.commit,
                    base=result.base,
                )
                overseer.ledger.record(id, OVERSEER, closed)


def send_back(overseer: Overseer, assignment: Assignment) -> None:
    """Post a failed check's output to the agent as an amendment."""
    result = assignment.check_result()
    assert result is not None
    text = f"the check {assignment.terms.check} failed. Fix that, and say done again. Its output:\n{result.output}"
    if assignment.terms.makes_change and not result.command:
        text = f"your work is not finished. Fix this, and say done again. {result.output}"
    send_follow_up(overseer, assignment, "amend", text, check_nonce(assignment.id, result.citation))
