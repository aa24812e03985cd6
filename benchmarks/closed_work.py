"""What do 50,000 closed assignments cost the commands that could read them all?"""

import json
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
            for nick, texts in (("quartermaster", asked), ("bee", done)):
                overseer.rooms.post_all("bee", nick, [(text, new_nonce()) for text in texts])
            catch_up(overseer)
        with overseer.ledger.reading():
            assert overseer.ledger.closed().total() == count
    return home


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
    ]
