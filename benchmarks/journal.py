"""The journal beside plain SQLite and the `eventsourcing` library, with the same events and pragmas."""

import gc
import sqlite3
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any
from uuid import UUID

from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event

from benchmarks.ledger import finished_assignment, home_with_history
from benchmarks.measuring import Figure, new_home
from coop_substrate.formats.times import iso
from coop_substrate.system import clock
from quartermaster.fold import fold
from quartermaster.journal import fulltext
from quartermaster.journal.store import Journal

ROUNDS, REPLAYED = 15, 100_000
# Whole batches of the search index, and sums over a round, so that what is paid only now and then is counted.
APPENDS_A_ROUND = 5 * fulltext.BATCH


class Work(Aggregate):
    @event("Opened")
    def __init__(self, data: dict[str, Any]) -> None:
        self.latest = data

    @event("Noted")
    def note(self, data: dict[str, Any]) -> None:
        self.latest = data


def _library(path: Path) -> Application[UUID]:
    return Application(env={"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(path)})


def _seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def _median_rate(seconds: list[float]) -> float:
    rounds = (seconds[start : start + APPENDS_A_ROUND] for start in range(0, len(seconds), APPENDS_A_ROUND))
    return statistics.median(len(one) / sum(one) for one in rounds)


def _appending(scratch: Path) -> list[Figure]:
    now, library = clock.now(), _library(scratch / "library.db")
    journal, raw = (
        Journal(new_home(scratch / "home").journal),
        sqlite3.connect(scratch / "raw.db", isolation_level=None),
    )
    for statement in (
        "PRAGMA journal_mode = WAL",
        "PRAGMA synchronous = FULL",
        "CREATE TABLE events (seq INTEGER PRIMARY KEY, data)",
    ):
        raw.execute(statement)
    taken: dict[str, list[float]] = {"ours": [], "raw": [], "library": []}
    for number in range(1, ROUNDS * APPENDS_A_ROUND // 5 + 1):
        work = None
        for payload in finished_assignment(number, iso(now)):
            text, data = payload.model_dump_json(exclude_defaults=True), payload.model_dump(exclude_defaults=True)
            start = time.perf_counter()
            with journal.writing():
                journal.append(now, f"a-{number}", "quartermaster", payload)
            ours = time.perf_counter()
            raw.execute("INSERT INTO events (data) VALUES (?)", (text,))
            plain = time.perf_counter()
            work.note(data) if work else (work := Work(data))
            library.save(work)
            for name, seconds in (
                ("ours", ours - start),
                ("raw", plain - ours),
                ("library", time.perf_counter() - plain),
            ):
                taken[name].append(seconds)
    journal.close(), raw.close(), library.close()
    rate = {name: _median_rate(seconds) for name, seconds in taken.items()}
    detail = f"{rate['ours']:,.0f} a second; sqlite3 {rate['raw']:,.0f}; eventsourcing {rate['library']:,.0f}"
    why = "Each append also takes the file lock, and keeps the hash chain and the indexes in the same commit."
    return [
        Figure("One durable append: our rate against raw sqlite3's", rate["ours"] / rate["raw"], None, detail),
        Figure(
            "One durable append: our rate against eventsourcing's",
            rate["ours"] / rate["library"],
            1.2,
            detail,
            True,
            why,
        ),
    ]


def _replaying(scratch: Path) -> Figure:
    home, library, at = home_with_history(scratch / "long", REPLAYED), _library(scratch / "long.db"), iso(clock.now())
    works = []
    for number in range(REPLAYED // 5):
        first, *rest = (payload.model_dump(exclude_defaults=True) for payload in finished_assignment(number, at))
        works.append(Work(first))
        for data in rest:
            works[-1].note(data)
    library.save(*works)
    ids = [work.id for work in works]
    del works
    with closing(Journal(home.journal)) as journal, journal.reading():
        pairs = [
            (_seconds(lambda: fold(journal.select())), _seconds(lambda: [library.repository.get(id) for id in ids]))
            for _ in range(3)
        ]
    library.close()
    ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
    what = f"Full replay of {REPLAYED:,} events: our rate against eventsourcing's"
    return Figure(what, theirs / ours, 4, f"medians {ours:.2f} s and {theirs:.2f} s", True)


def run(scratch: Path) -> list[Figure]:
    gc.set_threshold(100_000)  # As `qm` does. Both sides gain by it.
    return [*_appending(scratch), _replaying(scratch)]
