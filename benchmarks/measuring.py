import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import psutil

from coop_substrate.membership.enrol import add_member
from quartermaster import Quartermaster
from quartermaster.home.create import create_home
from quartermaster.home.paths import Home
from quartermaster.overseer import Overseer

BIN = Path(sys.executable).parent
# Linux starts a child's peak memory at its parent's size, so the parent must be a small process.
_PEAK_OF = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Figure(NamedTuple):
    what: str
    value: float
    target: float | None  # None for a figure that is only reported.
    detail: str
    higher_is_better: bool = False
    out_of_reach: str = ""  # Why the target is known to be missed.

    @property
    def is_met(self) -> bool:
        if self.target is None:
            return True
        return self.value >= self.target if self.higher_is_better else self.value <= self.target


def new_home(path: Path, **settings: str) -> Home:
    home = Home(path)
    create_home(home, "owner", "UTC")
    add_member(home.coop, "bee", settings)
    return home


@contextmanager
def without_fsync(overseer: Overseer) -> Iterator[None]:
    """Skip the waits for the disk while a home is being filled. Nothing that is measured runs inside this."""
    overseer.journal.db.execute("PRAGMA synchronous = OFF")
    with patch("os.fsync"):
        yield


def delegate_many(home: Home, count: int) -> None:
    with Quartermaster(overseer := Overseer(home)) as qm, without_fsync(overseer):
        for number in range(count):
            assert qm.delegate("bee", f"job {number}")["ok"]


@contextmanager
def serving(home: Home) -> Iterator[psutil.Popen]:
    """Run `qm up` for the length of the block."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    server = psutil.Popen([BIN / "qm", "up", "--no-web", "--home", home.path], env=env, stderr=subprocess.DEVNULL)
    try:
        yield server
    finally:
        server.terminate()
        server.wait()


def cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return float(times.user + times.system)


def peak_megabytes(*command: str | Path) -> float:
    """Run a command, and return its peak resident memory."""
    peak = subprocess.check_output([sys.executable, "-c", _PEAK_OF, *command])
    return int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6


def await_rest(process: psutil.Process) -> None:
    """Wait until a process has used next to no CPU time for two seconds."""
    before = -1.0
    while (now := cpu_seconds(process)) - before > 0.05:
        before = now
        time.sleep(2)


def median_milliseconds(
    commands: Sequence[Sequence[object]], rounds: int, stdin: bytes | None = None, **variables: str
) -> list[float]:
    """Whole processes, taking turns so that a noisy moment falls on all alike. The first round only warms up."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | variables
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(rounds + 1):
        for command, taken in zip(commands, times, strict=True):
            start = time.perf_counter()
            subprocess.run(list(map(str, command)), env=env, input=stdin, stdout=subprocess.DEVNULL, check=True)
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken[1:]) * 1000 for taken in times]
