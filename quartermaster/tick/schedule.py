"""Keeping the tick and the sweep going. apscheduler only rings; what is due is worked out afresh each time."""

import logging
import queue
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from apscheduler.schedulers.background import BackgroundScheduler

from coop_substrate.complaints import Complaints
from coop_substrate.errors import Refusal, refusal_for
from coop_substrate.runtimes.serving import drain
from quartermaster.overseer import Overseer
from quartermaster.tick.listen import catch_up
from quartermaster.tick.sweep import sweep
from quartermaster.tick.tick import tick

log = logging.getLogger("coop")

# Traffic is recorded at once. The rest of a tick looks at all open work, so in a burst it waits this long.
TICK_SPACING_SECONDS = 0.5
_RING = "ring"
_NEWS = """SELECT 1 FROM events WHERE seq > ? AND kind NOT IN ('picked_up', 'usage_reported', 'owner_told')
AND NOT (kind = 'heard' AND coalesce(json_extract(data, '$.verb'), '') IN ('ack', 'progress')) LIMIT 1"""


def sweep_is_due(overseer: Overseer) -> bool:
    """However many were missed, one is due. The first time, this only starts the count."""
    with overseer.journal.reading():
        last = overseer.journal.mark("last_sweep")
    if last is None or datetime.fromisoformat(last) > overseer.now():
        with overseer.journal.writing():
            overseer.journal.set_mark("last_sweep", overseer.now().isoformat())
        return False
    after = datetime.fromisoformat(last) + timedelta(milliseconds=1)
    next_at = overseer.config.sweep.trigger(overseer.config.timezone).get_next_fire_time(None, after)
    return next_at is not None and bool(next_at <= overseer.now())


class Schedule:
    def __init__(self, overseer: Overseer) -> None:
        self.after_each_tick: list[Callable[[], None]] = []
        self._overseer = overseer
        self._news: queue.SimpleQueue[set[str] | str | None] = queue.SimpleQueue()
        self._scheduler = BackgroundScheduler(
            timezone="UTC", job_defaults={"misfire_grace_time": None, "coalesce": True}
        )
        self._looked_through = 0
        self._complaints = Complaints()

    def notice(self, rooms: set[str]) -> None:
        """From any thread: these rooms have changed. An empty set still has the settings looked at."""
        self._news.put(rooms)

    def ring(self) -> None:
        """From any thread: tick now."""
        self._news.put(_RING)

    def stop(self) -> None:
        """From any thread, or a signal handler."""
        self._news.put(None)

    def run(self) -> None:
        """Until `stop`. Raises Refusal if the journal is swapped underneath."""
        self._set_alarms()
        self._scheduler.start()
        tick_wanted, tick_not_before = True, 0.0
        try:
            while None not in (news := drain(self._news, tick_not_before if tick_wanted else None)):
                self._guarded("settings", self._take_up_settings)
                rooms = {room for item in news if isinstance(item, set) for room in item}
                if rooms:
                    self._guarded("listen", partial(catch_up, self._overseer, sorted(rooms)))
                # A post that waited for its service makes no event when it lands, but others may be due behind it.
                held_up = self._complaints.stands("rooms")
                tick_wanted = tick_wanted or _RING in news or bool(rooms and (held_up or self._has_news()))
                if tick_wanted and (_RING in news or time.monotonic() >= tick_not_before):
                    self._guarded("tick", self._tick)
                    tick_wanted, tick_not_before = False, time.monotonic() + TICK_SPACING_SECONDS
                    for wake in self.after_each_tick:
                        wake()
        finally:
            self._scheduler.shutdown()

    def _set_alarms(self) -> None:
        config = self._alarms_set_for = self._overseer.config
        self._scheduler.remove_all_jobs()
        self._scheduler.add_job(self._news.put, "interval", args=[_RING], seconds=config.tick_every.total_seconds())
        self._scheduler.add_job(self._news.put, config.sweep.trigger(config.timezone), args=[_RING])

    def _take_up_settings(self) -> None:
        if self._overseer.refresh() or self._overseer.config is not self._alarms_set_for:
            self._set_alarms()
            log.info("Took up the changed settings.")

    def _has_news(self) -> bool:
        """Whether anything on record since the last tick could call for a post. A mere sign of life never does."""
        with suppress(Refusal), self._overseer.journal.reading():
            head = self._overseer.journal.head().seq
            found = self._overseer.journal.db.execute(_NEWS, (self._looked_through,)).fetchone()
            self._looked_through = head
            return found is not None
        return True

    def _tick(self) -> None:
        result = tick(self._overseer)
        for assignment_id in result["asked"]:
            log.info("Asked for %s.", assignment_id)
        for assignment_id in result["chased"]:
            log.info("Chased %s.", assignment_id)
        for notice in result["told"]:
            log.info("%s", notice["text"])
        self._complaints.about("rooms", " ".join(dict.fromkeys(trouble["reason"] for trouble in result["unreachable"])))
        if sweep_is_due(self._overseer) and sweep(self._overseer)["news"]:
            log.info("The sweep has news: qm report")

    def _guarded(self, job: str, action: Callable[[], object]) -> None:
        """A full disk or a bad edit passes, so it is logged once and the next wake tries again."""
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
