"""What does one overseer hold on Matrix? Against a real Synapse on loopback, with its rate limits lifted."""

import runpy
import sqlite3
import statistics
import subprocess
import time
from contextlib import closing
from pathlib import Path

from benchmarks.measuring import BIN, Figure, new_home
from coop_substrate.membership.enrol import add_member
from coop_substrate.remote import setup
from coop_substrate.remote.accounts import Account
from quartermaster import Quartermaster

AGENTS = 100
OPEN_EACH = 2
REPLIES = 50


def run(scratch: Path) -> list[Figure]:
    home = new_home(scratch / "home")
    with runpy.run_path(str(Path(__file__).parent.parent / "tests/support/synapse_server.py"))["Synapse"](
        scratch / "hs"
    ) as hs:
        owner, overseer = hs.user("owner"), hs.user("qm")
        agents = {f"agent{number}": hs.user("agent") for number in range(AGENTS)}
        members = {"owner": owner.id} | {nick: user.id for nick, user in agents.items()}
        rooms = {}
        for nick, user in agents.items():
            add_member(home.coop, nick, {})
            rooms[nick] = owner.make_room(nick, overseer, user)
            user.join(rooms[nick])
        account, _ = setup.add(home.coop, Account("matrix", hs.url, f"file:{overseer.token_file}", members=members))
        assert len(setup.survey(home.coop, account)["rooms"]) == AGENTS
        server = subprocess.Popen([BIN / "qm", "up", "--home", home.path], stderr=subprocess.DEVNULL)
        try:
            with Quartermaster.open(home.path) as qm, closing(sqlite3.connect(home.journal)) as db:
                time.sleep(5)
                asking, ids = [], {}
                for nick in [*agents] * OPEN_EACH:
                    start = time.perf_counter()
                    ids[nick] = qm.delegate(nick, "file the receipts")["id"]
                    asking.append((time.perf_counter() - start) * 1000)
                hearing = []
                for nick in [*agents][:REPLIES]:
                    time.sleep(0.2)
                    (last,) = db.execute("SELECT max(seq) FROM events").fetchone()
                    start = time.perf_counter()
                    agents[nick].say(rooms[nick], f"[{ids[nick]}] progress: going well")
                    while not db.execute("SELECT 1 FROM events WHERE seq > ? AND kind = 'heard'", (last,)).fetchall():
                        assert time.perf_counter() - start < 60, "qm up did not record the reply"
                        time.sleep(0.001)
                    hearing.append((time.perf_counter() - start) * 1000)
                assert qm.assignments()["total_open"] == AGENTS * OPEN_EACH
        finally:
            server.terminate()
            server.wait()
    return [
        _figure("From `delegate` to an open assignment on Matrix", asking, 1_000),
        _figure("From a reply on Matrix to its event", hearing, 500),
    ]


def _figure(what: str, taken: list[float], at_most: float) -> Figure:
    fleet = f"{AGENTS} agents with a room each, up to {AGENTS * OPEN_EACH} open"
    detail = f"{len(taken)} times, {fleet}; 95th percentile {sorted(taken)[int(len(taken) * 0.95)]:.0f} ms"
    return Figure(f"{what} under qm up: median, in ms", statistics.median(taken), at_most, detail)
