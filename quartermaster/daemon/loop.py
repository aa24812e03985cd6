"""The daemon's loop, which runs the tick and the sweep.

apscheduler only wakes the loop; what is due is worked out afresh each time.
"""

import logging
import queue
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial

from apscheduler.schedulers.background import BackgroundScheduler

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.runner.daemon import drain
from coop_substrate.system.log_once import LogOnce
from quartermaster.home.settings_record import notice_edits
from quartermaster.ingest.catch_up import EVERY_ROOM, catch_up
from quartermaster.overseer import Overseer
from quartermaster.results import TickResult
from quartermaster.tick.sweep import sweep
from quartermaster.tick.tick import advance, any_awaits_details, tick

log = logging.getLogger("coop")

# Traffic is recorded at once, and the work that follows from it is posted. The rest of a tick costs more,
# so in a burst it waits this long.
TICK_SPACING_SECONDS = 0.5
_TICK_NOW = "ring"


def sweep_is_due(overseer: Overseer) -> bool:
    """Return whether a sweep is due. However many were missed, only one is. The first call only starts the count."""
    with overseer.journal.reading():
        last = overseer.journal.mark("last_sweep")
    if last is None or datetime.fromisoformat(last) > overseer.now():
        with overseer.journal.writing():
            overseer.journal.set_mark("last_sweep", overseer.now().isoformat())
        return False
    next_at = overseer.config.sweep.next_after(datetime.fromisoformat(last), overseer.config.timezone)
    return next_at is not None and next_at <= overseer.now()


def _log_posts(result: TickResult) -> None:
    for assignment_id in result["asked"]:
        log.info("Asked for %s.", assignment_id)
    for assignment_id in result["chased"]:
        log.info("Chased %s.", assignment_id)
    for notice in result["told"]:
        log.info("%s", notice["text"])


class DaemonLoop:
    """The loop that catches up when rooms change, and runs ticks and sweeps when they are due."""

    def __init__(self, overseer: Overseer) -> None:
        self.after_each_tick: list[Callable[[], None]] = []
        self._overseer = overseer
        self._wakeups: queue.SimpleQueue[set[str] | str | None] = queue.SimpleQueue()
        self._scheduler = BackgroundScheduler(
            timezone="UTC", job_defaults={"misfire_grace_time": None, "coalesce": True}
        )
        self._checked_through_seq = 0
        self._tick_again = False
        self._has_read_every_room = False  # Until then, a restored journal may not know what has been posted.
        # The rooms that have changed since the last tick, or that it could not read. None has the next one read all.
        self._changed: set[str] | None = None
        self._complaints = LogOnce()

    def notice(self, rooms: set[str]) -> None:
        """Report that these rooms have changed, from any thread. An empty set still has the settings checked."""
        self._wakeups.put(rooms)

    def request_tick(self) -> None:
        """Request a tick now, from any thread."""
        self._wakeups.put(_TICK_NOW)

    def stop(self) -> None:
        """Stop the loop, from any thread or a signal handler."""
        self._wakeups.put(None)

    def run(self) -> None:
        """Run the loop until `stop` is called. Raises Refusal if the journal file is replaced meanwhile."""
        self._set_timers()
        self._scheduler.start()
        tick_wanted, tick_not_before = True, 0.0
        try:
            while None not in (wakeups := drain(self._wakeups, tick_not_before if tick_wanted else None)):
                self._run_logging_errors("settings", self._reload_settings)
                rooms = {room for item in wakeups if isinstance(item, set) for room in item}
                self._changed = None if self._changed is None or _TICK_NOW in wakeups else self._changed | rooms
                if rooms:
                    self._run_logging_errors("listen", partial(catch_up, self._overseer, sorted(rooms)))
                # A post that waited for its service makes no event when it lands, but others may be due behind it.
                was_unreachable = self._complaints.has_problem("rooms")
                has_news = bool(rooms) and self._has_news()
                if has_news and self._has_read_every_room:
                    self._run_logging_errors("advance", lambda: _log_posts(advance(self._overseer)))
                tick_wanted = tick_wanted or _TICK_NOW in wakeups or has_news or bool(rooms and was_unreachable)
                if tick_wanted and (_TICK_NOW in wakeups or time.monotonic() >= tick_not_before):
                    self._run_logging_errors("tick", self._tick)
                    tick_wanted, tick_not_before = self._tick_again, time.monotonic() + TICK_SPACING_SECONDS
                    for wake in self.after_each_tick:
                        wake()
        finally:
            self._scheduler.shutdown()

    def _set_timers(self) -> None:
        config = self._timers_set_for = self._overseer.config
        self._scheduler.remove_all_jobs()
        self._scheduler.add_job(
            self._wakeups.put, "interval", args=[_TICK_NOW], seconds=config.tick_every.total_seconds()
        )
        self._scheduler.add_job(self._wakeups.put, config.sweep.trigger(config.timezone), args=[_TICK_NOW])

    def _reload_settings(self) -> None:
        if self._overseer.refresh() or self._overseer.config is not self._timers_set_for:
            self._changed = None
            self._set_timers()
            log.info("Took up the changed settings.")
            notice_edits(self._overseer.home, self._overseer.journal, self._overseer.now())  # Before what they cause.

    def _has_news(self) -> bool:
        """Return whether any event since the last look could call for a post. A mere sign of life never does."""
        with suppress(Refusal), self._overseer.journal.reading():
            head = self._overseer.journal.head().seq
            found = self._overseer.ledger.has_news_after(self._checked_through_seq)
            self._checked_through_seq = head
            return found
        return True

    def _tick(self) -> None:
        self._tick_again = any_awaits_details(self._overseer)  # The end of that turn may post nothing.
        changed, self._changed = self._changed, None
        result = tick(self._overseer, changed)
        unread = {problem["room"] for problem in result["unreachable"]}
        self._changed = None if EVERY_ROOM in unread else unread
        self._has_read_every_room = True
        _log_posts(result)
        self._complaints.about("rooms", " ".join(dict.fromkeys(problem["reason"] for problem in result["unreachable"])))
        if sweep_is_due(self._overseer) and sweep(self._overseer)["news"]:
            log.info("The sweep has news: qm report")

    def _run_logging_errors(self, job: str, action: Callable[[], object]) -> None:
        """Run an action and log its failure once.

        A full disk or a bad edit is temporary, so the next wake tries again.
        """
        try:
            action()
            self._complaints.clear(job)
        except (Refusal, OSError) as error:
            refusal = refusal_for(error)
            if refusal.code == "journal_replaced":
                raise refusal from None
            self._complaints.about(
                job, refusal.reason + (" The last good settings stay in force." if job == "settings" else "")
            )
