"""Run the owner's check on a `done`: a pass closes the assignment, and a failure goes back to the agent."""

import math
import time

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.times import format_duration
from coop_substrate.runtimes.command import command_argv
from coop_substrate.runtimes.runtime import Launch
from coop_substrate.runtimes.spawn import start
from coop_substrate.system.files import tail
from coop_substrate.system.process import clear_output, describe_exit
from quartermaster.dispatch.follow_up import send_follow_up
from quartermaster.fold import Assignment, body_of
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import Checked, Closed, StoredMessage
from quartermaster.ledger.nonces import check_nonce
from quartermaster.overseer import Overseer

_MOST_OUTPUT_BYTES = 4_000


def _next_to_check(overseer: Overseer) -> Assignment | None:
    with overseer.ledger.reading():
        for assignment in overseer.ledger.open_with_check().load():
            if assignment.state(overseer.now()) == "checking" and not assignment.verdict():
                return assignment
    return None


def run_checks(overseer: Overseer, give_up_at: float = math.inf) -> bool:
    """Run the checks that are due, one at a time. Return False if none was, or another process is running them.

    A check that is still running at the monotonic time `give_up_at` is stopped, and stays due.
    """
    if not _next_to_check(overseer) or not (lock := overseer.home.lock("checks")).acquire():
        return False
    try:
        while assignment := _next_to_check(overseer):
            assert assignment.hold is not None
            verdict = _run_check(overseer, assignment, assignment.hold.message, give_up_at)
            if not verdict.passed and time.monotonic() >= give_up_at:
                break
            catch_up(overseer, [assignment.room])
            _record_verdict(overseer, assignment.id, assignment.hold.message, verdict)
    finally:
        lock.release()
    return True


def _run_check(overseer: Overseer, assignment: Assignment, done: StoredMessage, give_up_at: float) -> Checked:
    check, member = overseer.config.checks.get(assignment.terms.check or ""), overseer.roster.find(assignment.agent)
    if not (check and member):
        gone = "it is no longer under [checks]" if member else f"{assignment.agent} is no longer an agent here"
        return Checked(citation=done.citation, trouble=gone)
    files = str(overseer.home.run / "check")
    try:
        streams = clear_output(files)
        launch = Launch(command_argv(check.command), body_of(done), {"COOP_TAG": assignment.id})
        process = start(overseer.home.coop, member, launch, files=files)
    except (OSError, Refusal) as error:
        return Checked(citation=done.citation, command=check.command, trouble=refusal_for(error).reason)
    process.finish(min(check.timeout.total_seconds(), give_up_at - time.monotonic()))
    in_time = not process.was_stopped
    ending = (
        describe_exit(process.exit_status or 0)
        if in_time
        else f"stopped at its timeout of {format_duration(check.timeout)}"
    )
    output = "\n".join([*filter(None, (tail(stream, _MOST_OUTPUT_BYTES) for stream in streams)), f"({ending})"])
    return Checked(
        citation=done.citation, command=check.command, passed=in_time and process.exit_status == 0, output=output
    )


def _record_verdict(overseer: Overseer, id: str, done: StoredMessage, verdict: Checked) -> None:
    """Record a check's verdict, and close the assignment if it passed.

    Do nothing if the work has been cancelled, changed or taken up again meanwhile.
    """
    with overseer.ledger.writing():
        assignment = overseer.ledger.get(id)
        if assignment.state(overseer.now()) == "checking" and assignment.hold and assignment.hold.message == done:
            overseer.ledger.record(id, OVERSEER, verdict)
            if verdict.passed:
                closed = Closed(message=done, outcome="done", checked=True, verdict=assignment.verdict_held_in(done))
                overseer.ledger.record(id, OVERSEER, closed)


def send_back(overseer: Overseer, assignment: Assignment) -> None:
    """Post a failed check's output to the agent as an amendment."""
    verdict = assignment.verdict()
    assert verdict is not None
    text = f"the check {assignment.terms.check} failed. Mend that, and say done again. Its output:\n{verdict.output}"
    send_follow_up(overseer, assignment, "amend", text, check_nonce(assignment.id, verdict.citation))
