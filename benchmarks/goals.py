"""Does a step of a long goal cost more than one of a short goal, and how soon is the next step posted?"""

import sqlite3
import statistics
import subprocess
import time
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.measuring import BIN, Figure, new_home
from coop_substrate import Room
from quartermaster import Quartermaster
from quartermaster.home.paths import Home

LONG, SHORT, STEPS_TIMED = 1_000, 10, 101


def _start_chain(qm: Quartermaster, steps: int, title: str) -> list[str]:
    """Start a goal in which each step waits for the one before. Return the steps' ids."""
    tables = [
        f'[[step]]\nname = "s{number}"\nagent = "bee"\nrequest = "{title}, part {number}"\n'
        + (f'after = ["s{number - 1}"]\n' if number else "")
        for number in range(steps)
    ]
    goal = qm.as_owner("goal_add", text="\n".join([f'title = "{title}"', *tables]), yes=True)
    qm.tick()
    return [step["id"] for step in goal["steps"]]


def _time_step(qm: Quartermaster, home: Home, id: str, following: str) -> float:
    Room("bee", root=home.coop.path, nick="bee").reply(id, "done", "fine")
    start = time.perf_counter()
    assert qm.tick()["asked"] == [following]
    return (time.perf_counter() - start) * 1000


def _cost_of_a_step(scratch: Path) -> Figure:
    """Time the tick that reads a `done` and posts the next step. The two sizes take turns, and do every step."""
    homes = new_home(scratch / "long"), new_home(scratch / "short")
    long_times, short_times = [], []
    with ExitStack() as stack:
        long, short = (stack.enter_context(Quartermaster.open(home.path)) for home in homes)
        long_ids, short_ids = _start_chain(long, LONG, "long"), []
        for number in range(LONG - 1):
            if len(short_ids) < 2:
                for last in short_ids:
                    Room("bee", root=homes[1].coop.path, nick="bee").reply(last, "done", "fine")
                short_ids = _start_chain(short, SHORT, f"short {number}")
            long_times.append(_time_step(long, homes[0], long_ids[number], long_ids[number + 1]))
            short_times.append(_time_step(short, homes[1], short_ids.pop(0), short_ids[0]))
    # The start of the long goal has the most waiting, and its end the most closed. The worse of them counts.
    parts = (slice(STEPS_TIMED), slice(-STEPS_TIMED, None))
    medians = [(statistics.median(long_times[part]), statistics.median(short_times[part])) for part in parts]
    detail = "; ".join(
        f"{when}: {one:.1f} ms against {other:.1f} ms"
        for when, (one, other) in zip(("its first steps", "its last"), medians, strict=True)
    )
    what = f"A step of a {LONG:,}-step goal, in times one of a {SHORT}-step goal"
    return Figure(what, max(one / other for one, other in medians), 1.5, detail)


def _await_request(db: sqlite3.Connection, id: str) -> None:
    deadline = time.monotonic() + 60
    while not db.execute("SELECT 1 FROM events WHERE stream = ? AND +kind = 'opened'", (id,)).fetchone():
        assert time.monotonic() < deadline, f"{id} was never asked"
        time.sleep(0.001)


def _time_to_next_step(scratch: Path) -> Figure:
    """Time each step under `qm up`, from before its `done` is posted until the next request is on record."""
    home, taken = new_home(scratch), []
    with Quartermaster.open(home.path) as qm:
        ids = _start_chain(qm, LONG, "long")
    room = Room("bee", root=home.coop.path, nick="bee")
    server = subprocess.Popen([BIN / "qm", "up", "--home", home.path], stderr=subprocess.DEVNULL)
    try:
        with closing(sqlite3.connect(home.journal)) as db:
            for number in range(STEPS_TIMED + 1):
                start = time.perf_counter()
                room.reply(ids[number], "done", "fine")
                _await_request(db, ids[number + 1])
                taken.append((time.perf_counter() - start) * 1000)
    finally:
        server.terminate()
        server.wait()
    del taken[0]  # It waited for `qm up` to start.
    detail = f"{len(taken)} steps in a row of a {LONG:,}-step goal; the slowest took {max(taken):.0f} ms"
    return Figure(
        "From a step's `done` to the next step's request: median, in ms", statistics.median(taken), 100, detail
    )


def run(scratch: Path) -> list[Figure]:
    return [_cost_of_a_step(scratch), _time_to_next_step(scratch / "live")]
