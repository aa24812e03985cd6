"""Does a very long room open on the web desk as fast as a short one?"""

import http.client
import json
import statistics
import subprocess
import time
from contextlib import closing
from pathlib import Path

from benchmarks.measuring import BIN, Figure, new_home
from coop_substrate import Room
from coop_substrate.membership.enrol import add_member
from quartermaster import Quartermaster
from quartermaster.home.web_tokens import Tokens

ROOMS = {"long": 1_000_000, "short": 1_000}
LINES_SHOWN = 80
ROUNDS = 100


def run(scratch: Path) -> Figure:
    home = new_home(scratch)
    for name, lines in ROOMS.items():
        add_member(home.coop, name, {})
        room, log = Room(name, root=home.coop.path, nick="owner"), Path(home.coop.rooms, name, "chat-log.md")
        room.say("a line of ordinary length, with its stamp")
        log.write_bytes(log.read_bytes() * (lines - LINES_SHOWN))
        for number in range(LINES_SHOWN):
            room.say(f"line {number} of those that are shown")
    with Quartermaster.open(home.path) as qm:  # As `qm up` would have, while the rooms grew.
        qm.fleet()
    up = subprocess.check_output([BIN / "qm", "up", "--detach", "--port", "0", "--json", "--home", home.path])
    try:
        long, short = _medians(json.loads(up)["web"], Tokens(home).issue("owner"))
    finally:
        subprocess.run([BIN / "qm", "down", "--home", home.path], stdout=subprocess.DEVNULL, check=True)
    what = "Opening a room of 1,000,000 lines on the web desk, against one of 1,000"
    return Figure(what, long / short, 1.5, f"medians {long:.1f} ms and {short:.1f} ms, for all that the page requests")


def _medians(url: str, token: str) -> list[float]:
    """The rooms take turns, so that a noisy moment falls on both alike. The first round only warms up."""
    taken: dict[str, list[float]] = {name: [] for name in ROOMS}
    with closing(http.client.HTTPConnection(url.removeprefix("http://"))) as desk:
        for _ in range(ROUNDS + 1):
            for name, lines in ROOMS.items():
                start = time.perf_counter()
                for path in ("/page/session", "/api/fleet", f"/page/rooms/{name}?lines={LINES_SHOWN}"):
                    desk.request("GET", path, headers={"Authorization": f"Bearer {token}"})
                    answer = json.load(desk.getresponse())
                taken[name].append((time.perf_counter() - start) * 1000)
                assert [len(answer["messages"]), answer["messages"][-1]["line"]] == [LINES_SHOWN, lines]
    return [statistics.median(times[1:]) for times in taken.values()]
