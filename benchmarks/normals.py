"""Learned normals beside fixed timeouts, on seeded fleets whose reply times are log-normal.

This drives the real `learn`, with simulated times and no rooms.
"""

import math
import random
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.measuring import Figure
from quartermaster.ledger.normals import learn_normal

FLEETS, AGENTS, JOBS, STOPS_ONE_IN = 20, 20, 100, 50
POLICIES: dict[str, Callable[[Sequence[float]], float | None]] = {
    "learned": learn_normal,
    "fixed 2 min": lambda _: 2,
    "fixed 30 min": lambda _: 30,
}


def _simulate(normal_from: Callable[[Sequence[float]], float | None]) -> tuple[float, str]:
    replies = false_alarms = unnoticed = 0
    noticed: list[tuple[float, float]] = []  # Minutes until a stop was noticed, and that agent's median.
    for seed in range(FLEETS):
        dice = random.Random(seed)
        for agent in range(AGENTS):
            median, spread, waits = 120 ** (agent / (AGENTS - 1)), dice.uniform(0.3, 1.2), list[float]()
            for _ in range(JOBS):
                wait, stops = dice.lognormvariate(math.log(median), spread), dice.randrange(STOPS_ONE_IN) == 0
                normal = normal_from(waits)
                if stops:
                    unnoticed += normal is None
                    noticed += [(normal, median)] if normal else []
                    continue
                waits.append(wait)
                replies += normal is not None
                false_alarms += normal is not None and wait > normal
    quick, slow = ([after for after, median in noticed if test(median)] for test in (lambda m: m < 3, lambda m: m > 40))
    times = ", ".join(
        f"{statistics.median(one):.0f} for {name}" for name, one in (("quick agents", quick), ("slow", slow))
    )
    overall = statistics.median(after for after, _ in noticed)
    percent = 100 * false_alarms / replies
    return percent, (
        f"{percent:.1f}% false alarms; median minutes to notice a stop: {overall:.0f} "
        f"({times}); {unnoticed} of {unnoticed + len(noticed)} stops came before there was a normal"
    )


def run(_: Path) -> Figure:
    results = {name: _simulate(policy) for name, policy in POLICIES.items()}
    detail = "\n  ".join(f"{name}: {words}" for name, (_, words) in results.items())
    return Figure(
        "Learned normals: percent of replies that were chased though on their way", results["learned"][0], 5, detail
    )
