"""How soon is a reply in the journal under `qm up`, in a large and busy fleet?"""

import sqlite3
import statistics
import subprocess
import threading
import time
from contextlib import closing
from pathlib import Path

from benchmarks.measuring import BIN, Figure, new_home
from coop_substrate import Room
from quartermaster import Quartermaster

AGENTS, A_SECOND, SECONDS = 200, 100, 20


def _post(rooms: list[Room], posted: dict[int, float]) -> None:
    start = time.perf_counter()
    for number in range(A_SECOND * SECONDS):
        time.sleep(max(0, start + number / A_SECOND - time.perf_counter()))
        posted[number] = time.perf_counter()
        rooms[number % AGENTS].reply(f"a-{number % AGENTS + 1}", "progress", str(number))


def run(scratch: Path) -> list[Figure]:
    home, nicks = new_home(scratch), [f"agent-{number}" for number in range(AGENTS)]
    with open(home.coop.config, "a") as config:
        config.writelines(f"\n[members.{nick}]\n" for nick in nicks)
    with Quartermaster.open(home.path) as qm:
        assert all(qm.delegate(nick, "keep talking", expect_minutes=30)["ok"] for nick in nicks)
    rooms = [Room(nick, root=home.coop.path, nick=nick) for nick in nicks]
    posted: dict[int, float] = {}
    taken: list[float] = []
    server = subprocess.Popen([BIN / "qm", "up", "--home", home.path], stderr=subprocess.DEVNULL)
    poster = threading.Thread(target=_post, args=(rooms, posted))
    try:
        time.sleep(5)
        with closing(sqlite3.connect(home.journal)) as db:
            (last,), deadline = db.execute("SELECT max(seq) FROM events").fetchone(), time.monotonic() + SECONDS + 60
            poster.start()
            while len(taken) < A_SECOND * SECONDS:
                assert time.monotonic() < deadline, "qm up did not record every reply"
                query = "SELECT seq, text FROM messages WHERE seq > ? AND kind = 'heard' ORDER BY seq"
                for seq, text in db.execute(query, (last,)).fetchall():
                    last = seq
                    taken.append((time.perf_counter() - posted[int(text.rpartition(" ")[2])]) * 1000)
                time.sleep(0.001)
        poster.join()
    finally:
        server.terminate()
        server.wait()
    what, detail = f"From a reply to its event, with {AGENTS} agents", f"{len(taken):,} replies at {A_SECOND} a second"
    return [
        Figure(f"{what}: median, in ms", statistics.median(taken), 25, detail),
        Figure(f"{what}: 99th percentile, in ms", sorted(taken)[len(taken) * 99 // 100], 250, detail),
    ]
