"""Does listing open work cost the same however long the history is?"""

from contextlib import closing
from pathlib import Path

from benchmarks.measuring import BIN, Figure, median_milliseconds, new_home
from coop_substrate import clock
from coop_substrate.times import iso
from quartermaster import Quartermaster
from quartermaster.home import Home
from quartermaster.journal import events
from quartermaster.journal.store import Journal

OPEN = 50


def _finished_assignment(number: int, at: str) -> list[events.Payload]:
    def said(nick: str, step: int, text: str) -> events.Cited:
        line = number * 3 + step
        place = {"citation": f"old:{line}@{line:012x}", "room": "old", "reading": 1, "line": line}
        return events.Cited(**place, nick=nick, trust="verified", text=text, at=at, seen_at=at, nonce=f"{line:020x}")

    request = f"file the receipts in box {number}"
    asked = said("quartermaster", 0, f"@bee [a-{number}] request: {request}")
    return [
        events.Intended(agent="bee", room="old", request=request, nonce=asked.nonce or ""),
        events.Opened(agent="bee", room="old", request=request, message=asked),
        events.Heard(verb="progress", message=said("bee", 1, f"[a-{number}] progress: halfway")),
        events.Closed(outcome="done", message=said("bee", 2, f"[a-{number}] done: {number % 90} filed")),
        events.OwnerTold(about="closed", key="closed", text=f"a-{number} (bee) said done"),
    ]


def home_with_history(path: Path, event_count: int) -> Home:
    """Finished work appended through the real store, and then open work delegated for real."""
    home, now = new_home(path), clock.now()
    with closing(Journal(home.journal)) as journal, journal.writing():
        for number in range(1, (event_count - OPEN * 2) // 5 + 1):
            for payload in _finished_assignment(number, iso(now)):
                journal.append(now, f"a-{number}", "quartermaster", payload)
    with Quartermaster.open(path) as qm:
        for number in range(OPEN):
            qm.delegate("bee", f"open work {number}", expect_minutes=30)
        listed = qm.assignments()
        assert listed["ok"] and listed["total_open"] == OPEN
    return home


def run(scratch: Path) -> Figure:
    homes = [home_with_history(scratch / str(count), count) for count in (1_000_000, 1_000)]
    long, short = median_milliseconds([[BIN / "qm", "assignments", "--home", home.path] for home in homes], 21)
    what = f"qm assignments with {OPEN} open: 1,000,000 events against 1,000"
    return Figure(what, long / short, 1.2, f"medians {long:.0f} ms and {short:.0f} ms")
