"""What do 50,000 closed assignments cost the commands that could read them all?"""

import json
import os
import re
import statistics
import subprocess
import time
from contextlib import closing
from pathlib import Path

from benchmarks.measuring import BIN, Figure, median_milliseconds, new_home, peak_megabytes, without_fsync
from coop_substrate.rooms.stamp import new_nonce
from quartermaster.home.paths import Home
from quartermaster.ingest.catch_up import catch_up
from quartermaster.overseer import Overseer

MANY, FEW, BATCH, MATCHES = 50_000, 500, 100, 20


def home_with_closed(path: Path, count: int) -> Home:
    """Post each request and its `done` in the room, and have the journal take them up as it does after a restore."""
    home = new_home(path)
    with closing(Overseer(home)) as overseer, without_fsync(overseer):
        for first in range(1, count + 1, BATCH):
            numbers = range(first, first + BATCH)
            kinds = {number: "receipts" if number % (count // MATCHES) else "invoices" for number in numbers}
            asked = [f"@bee [a-{number}] request: file the {kinds[number]} in box {number}" for number in numbers]
            done = [f"[a-{number}] done: {number % 90} filed" for number in numbers]
            if first == 1:
                done[0] = "[a-1] blocked: which year?"  # So the oldest lines of all still matter.
            for nick, texts in (("quartermaster", asked), ("bee", done)):
                overseer.rooms.post_all("bee", nick, [(text, new_nonce()) for text in texts])
            catch_up(overseer)
        with overseer.ledger.reading():
            assert overseer.ledger.closed().total() == count - 1
    return home


def first_read_milliseconds(homes: list[Home], *arguments: str) -> list[float]:
    """Time a `coop` command of an agent that has no inbox yet, in each home in turn. The first round only warms up."""
    times: list[list[float]] = [[] for _ in homes]
    for _ in range(1 + 11):
        for home, taken in zip(homes, times, strict=True):
            for inbox in Path(home.coop.path).glob("*/bee/inbox*.db*"):
                inbox.unlink()
            env = os.environ | {"COOP_ROOT": home.coop.path, "COOP_NICK": "bee"}
            env.pop("PYTHONDONTWRITEBYTECODE", None)
            began = time.perf_counter()
            briefing = subprocess.check_output([BIN / "coop", *arguments], env=env, input=b'{"session_id": "one"}')
            taken.append(time.perf_counter() - began)
            assert re.findall(rb"### (a-\d+)", briefing) == [b"a-1"]
    return [statistics.median(taken[1:]) * 1000 for taken in times]


def first_read(homes: list[Home], *arguments: str) -> Figure:
    many, few = first_read_milliseconds(homes, *arguments)
    what = f"A first coop {arguments[0]} with {MANY:,} closed, in times with {FEW}"
    return Figure(what, many / few, 2, f"medians {many:.0f} ms and {few:.0f} ms")


def run(scratch: Path) -> list[Figure]:
    homes = [home_with_closed(scratch / str(count), count) for count in (MANY, FEW)]
    table, as_json = (
        peak_megabytes(BIN / "qm", "assignments", "--all", *flags, "--home", homes[0].path)
        for flags in ([], ["--json"])
    )
    searches = [[str(BIN / "qm"), "search", "invoices", "--json", "--home", str(home.path)] for home in homes]
    began = time.perf_counter()
    assert json.loads(subprocess.check_output(searches[0]))["total"] == MATCHES
    first = time.perf_counter() - began
    many, few = median_milliseconds(searches, 11)
    return [
        Figure(
            f"qm assignments --all with {MANY:,} closed: peak resident memory, in MB",
            max(table, as_json),
            100,
            f"{table:.0f} MB as a table and {as_json:.0f} MB as JSON",
        ),
        Figure(
            f"qm search with {MANY:,} closed, in times with {FEW}",
            many / few,
            2,
            f"medians {many:.0f} ms and {few:.0f} ms; the first search, which builds the index, took {first:.1f} s",
        ),
        first_read(homes, "brief"),
        first_read(homes, "hook", "session-start"),
    ]
