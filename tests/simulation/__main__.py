"""The long run: many fleets, a seed each, on every core."""

import argparse
import logging
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from simulation.fleet import DAYS_A_FLEET, PARTS, STEPS_A_DAY, simulate


def attempt(parts, seed, days):
    logging.disable()  # Runners warn of every stalled job.
    try:
        return simulate(seed, days, parts), None
    except Exception:
        return Counter(), traceback.format_exc()


def main():
    parser = argparse.ArgumentParser(
        prog="python -m simulation",
        description=f"A fleet-day is 24 simulated hours of four agents, in {STEPS_A_DAY} checked steps. "
        f"Each fleet has a new home and the next seed, and lives {DAYS_A_FLEET} days.",
    )
    parser.add_argument("--days", type=int, required=True)
    parser.add_argument("--seed", type=int, default=0, help="of the first fleet")
    parser.add_argument("--parts", nargs="*", choices=PARTS, help="for every fleet; else each draws its own")
    options = parser.parse_args()
    lives = [min(DAYS_A_FLEET, options.days - day) for day in range(0, options.days, DAYS_A_FLEET)]
    seeds = range(options.seed, options.seed + len(lives))
    began, tally, failed = time.monotonic(), Counter(), []
    with ProcessPoolExecutor() as pool:
        for seed, (counts, failure) in zip(seeds, pool.map(partial(attempt, options.parts), seeds, lives), strict=True):
            tally += counts
            if failure:
                failed.append(seed)
                print(failure, file=sys.stderr)
            elif tally["fleet-days"] % 500 == 0:
                print(f"{tally['fleet-days']:,} fleet-days passed, {len(failed)} seeds failed", flush=True)
    for what, count in sorted(tally.items()):
        print(f"{count:>10,}  {what}")
    print(f"{time.monotonic() - began:.0f} s. Failed seeds: {', '.join(map(str, failed)) or 'none'}.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
