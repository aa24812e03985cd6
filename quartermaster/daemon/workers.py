"""The worker threads that run the slow jobs beside the tick: checks, landings, desk messages and the outboxes."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

from coop_substrate.formats.errors import Refusal
from coop_substrate.system.log_once import LogOnce
from quartermaster.home.paths import Home
from quartermaster.landing.jobs import Jobs
from quartermaster.notify import phone, target_health
from quartermaster.overseer import Overseer
from quartermaster.publishing import outbox
from quartermaster.tick.checks import run_checks

log = logging.getLogger("coop")

RETRY_SECONDS = 30.0


def make_check_job(then_tick: Callable[[], None], stop: threading.Event) -> Callable[[Overseer], object]:
    """Make a worker job that runs the checks until `stop` is set, and calls `then_tick` after each result.

    That tick tells the owner of a pass, or sends a failure back to the agent.
    """
    return lambda overseer: run_checks(overseer, stop=stop, on_result=then_tick)


def make_landing_job(then_tick: Callable[[], None], stop: threading.Event) -> Callable[[Overseer], object]:
    """Make a worker job that commits, checks and lands changes, as `make_check_job` does for other checks."""
    return partial(Jobs().run, stop=stop, on_result=then_tick)


def make_notify_job() -> Callable[[Overseer], None]:
    """Make a worker job that sends notifications, and skips a target for a while after it has failed."""
    failed_at: dict[str, float] = {}

    def send(overseer: Overseer) -> None:
        backing_off = [label for label, at in failed_at.items() if time.monotonic() - at < RETRY_SECONDS]
        for label, reason in phone.deliver(overseer, backing_off + target_health.resting(overseer)).items():
            if label not in failed_at:
                log.warning("%s It will be tried again.", reason)
            failed_at[label] = time.monotonic()

    return send


def make_publish_job(stop: threading.Event) -> Callable[[Overseer], None]:
    """Make a worker job that sends new checkpoints out, until `stop` is set, and logs each failure once."""
    complaints = LogOnce("A checkpoint has not left, and will be tried again. ")

    def publish(overseer: Overseer) -> None:
        outbox.deliver(overseer, stop=stop)
        for reached in outbox.progress(overseer):
            complaints.about(reached["to"], reached["failure"] or "")

    return publish


class Worker:
    """A thread that runs a slow job when woken. It has its own journal connection, so it blocks nothing else."""

    def __init__(self, home: Home, job: Callable[[Overseer], object]) -> None:
        self._overseer = Overseer(home)
        self._job = job
        self._wanted = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._wanted.set()

    def stop(self) -> None:
        """Stop the thread, waiting for it up to three seconds.

        A model that is still running is left to end with the process. Its message stays in the queue.
        """
        self._stopping = True
        self._wanted.set()
        self._thread.join(3)

    def _run(self) -> None:
        complaints = LogOnce()
        with closing(self._overseer):
            while self._wanted.wait() and not self._stopping:
                self._wanted.clear()
                try:
                    with suppress(Refusal):  # The daemon's loop reports a bad config.
                        self._overseer.refresh()
                    self._job(self._overseer)
                    complaints.clear("job")
                except Exception as error:
                    complaints.about("job", error)
