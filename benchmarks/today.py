"""Does Today open as fast with a great deal of open work as with a little?"""

import http.client
import json
import statistics
import time
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.measuring import Figure, new_home
from coop_substrate.membership.enrol import add_member
from coop_substrate.protocol.grammar import tagged
from coop_substrate.rooms.stamp import new_nonce
from quartermaster import Quartermaster
from quartermaster.home.paths import Home
from quartermaster.home.web_tokens import Tokens
from quartermaster.overseer import Overseer
from quartermaster.web.listener import WebDesk

SIZES = (10_000, 200)
AGENTS = [f"agent{number}" for number in range(10)]
BLOCKED = LATE = 5
PATHS = ("/page/session", "/page/today", "/page/morning")
ROUNDS = 50


def home_with_open_work(path: Path, count: int) -> Home:
    """Delegate it all for real. A few are blocked or late. Of the rest, a third each are unread, queued and heard."""
    home = new_home(path)
    for nick in AGENTS:
        add_member(home.coop, nick, {})
    with Quartermaster(overseer := Overseer(home)) as qm:
        for number in range(count):
            nick, is_late = AGENTS[number % len(AGENTS)], number < LATE
            assert qm.delegate(nick, f"file the receipts in box {number}", expect_minutes=0.001 if is_late else 600)[
                "ok"
            ]
            verb = "" if is_late else "blocked" if number < LATE + BLOCKED else ("", "queued", "progress")[number % 3]
            if verb:
                overseer.rooms.post(nick, nick, tagged("quartermaster", f"a-{number + 1}", verb, "a word"), new_nonce())
        qm.fleet()
    return home


def run(scratch: Path) -> Figure:
    many, few = medians({size: home_with_open_work(scratch / str(size), size) for size in SIZES})
    what = "Today on the web desk with 10,000 open, against 200"
    return Figure(
        what, many / few, 2, f"medians {many:.1f} ms and {few:.1f} ms, for the requests that the page waits for"
    )


def medians(homes: dict[int, Home]) -> list[float]:
    """The homes take turns, so that a noisy moment falls on both alike. The first round only warms up."""
    taken: dict[int, list[float]] = {size: [] for size in homes}
    with ExitStack() as stack:
        urls = {size: stack.enter_context(WebDesk(home, 0, print)).url for size, home in homes.items()}
        desks = {
            size: stack.enter_context(closing(http.client.HTTPConnection(url.removeprefix("http://"))))
            for size, url in urls.items()
        }
        headers = {size: {"Authorization": f"Bearer {Tokens(home).issue('owner')}"} for size, home in homes.items()}
        for _ in range(ROUNDS + 1):
            for size, desk in desks.items():
                start, answers = time.perf_counter(), {}
                for path in PATHS:
                    desk.request("GET", path, headers=headers[size])
                    answers[path] = json.load(desk.getresponse())
                taken[size].append((time.perf_counter() - start) * 1000)
                totals = answers["/page/today"]["totals"]
                assert all(answer["ok"] for answer in answers.values())
                assert (totals["needs"], totals["late"], totals["open"]) == (BLOCKED, LATE, size - LATE)
    return [statistics.median(times[1:]) for times in taken.values()]
