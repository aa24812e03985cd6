"""How fast does one `command` agent get through a queue, and does a job cost more in a deep one?"""

import os
import sqlite3
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchmarks.measuring import BIN, Figure, cpu_seconds, delegate_many, new_home, serving

PROGRAM = "cat"
QUEUED, DEEP, SHALLOW = 1_500, 5_000, 100
WARM_UP_JOBS = 10
_TASKS = f"""import subprocess
from huey import SqliteHuey

huey = SqliteHuey(filename="huey.db", fsync=True)

@huey.task()
def job(text):
    return subprocess.run([{PROGRAM!r}], input=text, capture_output=True, text=True).stdout
"""


def _await_count(count: Callable[[], int], at_least: int) -> int:
    deadline = time.monotonic() + 900
    while (reached := count()) < at_least:
        assert time.monotonic() < deadline, f"only {reached} of {at_least} jobs were done"
        time.sleep(0.02)
    return reached


def _counter(db: sqlite3.Connection, query: str) -> Callable[[], int]:
    return lambda: int(db.execute(query).fetchone()[0])


def _drain(path: Path, queued: int, until: int) -> tuple[float, float]:
    """Return the seconds, and the CPU seconds of `qm up`, that a job takes from the first few closes to `until`."""
    delegate_many(home := new_home(path, command=PROGRAM), queued)
    with serving(home) as server, closing(sqlite3.connect(home.journal)) as db:
        closed = _counter(db, "SELECT count(*) FROM assignment_index WHERE closed_seq NOTNULL")
        first = _await_count(closed, WARM_UP_JOBS)
        began, cpu = time.perf_counter(), cpu_seconds(server)
        jobs = _await_count(closed, until) - first
        return (time.perf_counter() - began) / jobs, (cpu_seconds(server) - cpu) / jobs


def _huey_seconds_a_job(folder: Path) -> float:
    folder.mkdir()
    (folder / "tasks.py").write_text(_TASKS)
    enqueue = f"import tasks\nfor number in range({QUEUED}): tasks.job(f'job {{number}}')"
    subprocess.run([BIN / "python", "-c", enqueue], cwd=folder, check=True)
    consumer = [BIN / "python", "-m", "huey.bin.huey_consumer", "tasks.huey", "--workers", "1", "--quiet"]
    with subprocess.Popen(consumer, cwd=folder, env=os.environ | {"PYTHONPATH": str(folder)}) as worker:
        try:
            with closing(sqlite3.connect(folder / "huey.db")) as db:
                first = _await_count(results := _counter(db, "SELECT count(*) FROM kv"), WARM_UP_JOBS)
                began = time.perf_counter()
                jobs = _await_count(results, QUEUED) - first
                return (time.perf_counter() - began) / jobs
        finally:
            worker.terminate()


def run(scratch: Path) -> list[Figure]:
    ours, theirs = _drain(scratch / "ours", QUEUED, QUEUED)[0], _huey_seconds_a_job(scratch / "huey")
    deep, shallow = (_drain(scratch / str(depth), depth, SHALLOW)[1] for depth in (DEEP, SHALLOW))
    return [
        Figure(
            f"Jobs a second through one `command` agent with {QUEUED:,} queued, as a share of huey's",
            theirs / ours,
            0.33,
            f"{1 / ours:.0f} a second against {1 / theirs:.0f}",
            higher_is_better=True,
            out_of_reach="Each job makes about 17 fsyncs: in its room, an inbox, the brakes and the journal.",
        ),
        Figure(
            f"A job with {DEEP:,} queued, in times one with {SHALLOW}",
            deep / shallow,
            1.4,
            f"{deep * 1000:.1f} ms of CPU time against {shallow * 1000:.1f} ms",
        ),
    ]
