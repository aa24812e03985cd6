"""Does a line cost `qm up` more when much work is open, or when its assignment has a long history?"""

import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from benchmarks.measuring import Figure, await_rest, cpu_seconds, delegate_many, new_home, serving, without_fsync
from coop_substrate import Room
from quartermaster import Quartermaster
from quartermaster.daemon.loop import TICK_SPACING_SECONDS
from quartermaster.home.paths import Home
from quartermaster.overseer import Overseer

LINES = 100


def _room(home: Home) -> Room:
    return Room("bee", root=home.coop.path, nick="bee")


def _with_open_work(path: Path, count: int) -> Home:
    delegate_many(home := new_home(path), count)
    return home


def _with_progress(path: Path, count: int) -> Home:
    room = _room(home := _with_open_work(path, 1))
    with Quartermaster(overseer := Overseer(home)) as qm, without_fsync(overseer):
        for number in range(count):
            room.say(f"[a-1] progress: step {number}")
        qm.tick()
    return home


def _compare(what: str, homes: list[Home], line: Callable[[int], str]) -> Figure:
    """Post lines in both homes, so far apart that each gets its own tick, and compare the CPU time of `qm up`."""
    with ExitStack() as stack:
        servers, rooms = [stack.enter_context(serving(home)) for home in homes], [_room(home) for home in homes]
        for room, server in zip(rooms, servers, strict=True):
            await_rest(server)
            room.say(line(LINES))  # To warm up.
            await_rest(server)
        before = [cpu_seconds(server) for server in servers]
        for number in range(LINES):
            for room in rooms:
                room.say(line(number))
                time.sleep(TICK_SPACING_SECONDS * 0.6)
        large, small = ((cpu_seconds(server) - start) / LINES for server, start in zip(servers, before, strict=True))
    return Figure(what, large / small, 1.5, f"{large * 1000:.1f} ms of CPU time against {small * 1000:.1f} ms")


def run(scratch: Path) -> list[Figure]:
    return [
        _compare(
            "A reply with 10,000 open, in times one with 200",
            [_with_open_work(scratch / f"open-{count}", count) for count in (10_000, 200)],
            lambda number: f"[a-{number + 1}] done: fine",
        ),
        _compare(
            "A progress line after 20,000, in times one after 200",
            [_with_progress(scratch / f"progress-{count}", count) for count in (20_000, 200)],
            lambda number: f"[a-1] progress: more {number}",
        ),
    ]
