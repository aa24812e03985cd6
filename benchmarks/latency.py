"""How soon is a reply in the journal under `qm up`?"""

import random
import sqlite3
import statistics
import subprocess
import time
from contextlib import closing
from pathlib import Path

from benchmarks.ledger import OPEN, home_with_history
from benchmarks.measuring import BIN, Figure
from coop_substrate import Room

REPLIES = 200


def run(scratch: Path) -> Figure:
    home, pauses, taken = home_with_history(scratch, 1_000), random.Random(1), []
    room = Room("bee", root=home.coop.path, nick="bee")
    server = subprocess.Popen([BIN / "qm", "up", "--home", home.path], stderr=subprocess.DEVNULL)
    try:
        with closing(sqlite3.connect(home.journal)) as db:
            ids = [row[0] for row in db.execute("SELECT id FROM open_assignments")]
            for number in range(REPLIES + 1):
                (last,) = db.execute("SELECT max(seq) FROM events").fetchone()
                start = time.perf_counter()
                room.reply(ids[number % OPEN], "progress", f"step {number}")
                while not db.execute("SELECT 1 FROM events WHERE seq > ? AND kind = 'heard'", (last,)).fetchall():
                    assert time.perf_counter() - start < 30, "qm up did not record the reply"
                    time.sleep(0.0005)
                taken.append((time.perf_counter() - start) * 1000)
                time.sleep(pauses.uniform(0.01, 0.1))
    finally:
        server.terminate()
        server.wait()
    taken = sorted(taken[1:])  # The first reply also waited for qm up to start.
    detail = f"{REPLIES} replies, {OPEN} open; 95th percentile {taken[int(REPLIES * 0.95)]:.1f} ms"
    return Figure("From a reply to its event under qm up: median, in ms", statistics.median(taken), 25, detail)
