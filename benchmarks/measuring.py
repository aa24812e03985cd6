import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from coop_substrate.membership.enrol import add_member
from quartermaster.home.create import create_home
from quartermaster.home.paths import Home

BIN = Path(sys.executable).parent


class Figure(NamedTuple):
    what: str
    value: float
    target: float
    detail: str
    higher_is_better: bool = False
    out_of_reach: str = ""  # Why the target is known to be missed. Such a miss is reported, and fails nothing.

    @property
    def is_met(self) -> bool:
        return self.value >= self.target if self.higher_is_better else self.value <= self.target


def new_home(path: Path) -> Home:
    home = Home(path)
    create_home(home, "owner", "UTC")
    add_member(home.coop, "bee", {})
    return home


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
