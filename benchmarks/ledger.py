"""Does the day's work cost the same however long the history is, and does verifying grow only in step with it?"""

import statistics
import sys
import time
from contextlib import closing
from pathlib import Path

from benchmarks.measuring import BIN, Figure, median_milliseconds, new_home, peak_megabytes
from coop_substrate.formats.times import iso
from coop_substrate.system import clock
from quartermaster import Quartermaster
from quartermaster.home.paths import Home
from quartermaster.journal import events
from quartermaster.journal.store import Journal

OPEN = 50


def finished_assignment(number: int, at: str) -> list[events.Payload]:
    def said(nick: str, step: int, text: str) -> events.StoredMessage:
        line = number * 3 + step
        place = {"citation": f"old:{line}@{line:012x}", "room": "old", "reading": 1, "line": line}
        return events.StoredMessage(
            **place, nick=nick, trust="verified", text=text, at=at, seen_at=at, nonce=f"{line:020x}"
        )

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
            for payload in finished_assignment(number, iso(now)):
                journal.append(now, f"a-{number}", "quartermaster", payload)
    with Quartermaster.open(path) as qm:
        for number in range(OPEN):
            qm.delegate("bee", f"open work {number}", expect_minutes=600)
        listed = qm.assignments()
        assert listed["ok"] and listed["total_open"] == OPEN
    return home


_ONE_COMMAND = """
import typer
app = typer.Typer()
@app.command()
def main(name: str = "world"):
    print(name)
app()
"""


def _verify(home: Home) -> tuple[float, float]:
    """Seconds, and peak resident megabytes."""
    start = time.perf_counter()
    peak = peak_megabytes(BIN / "qm", "journal", "verify", "--home", home.path)
    return time.perf_counter() - start, peak


def run(scratch: Path) -> list[Figure]:
    longest, middling, shortest = (home_with_history(scratch / str(count), count) for count in (10**6, 10**5, 10**3))
    listing, bare = median_milliseconds(
        [[BIN / "qm", "assignments", "--home", shortest.path], [sys.executable, "-c", _ONE_COMMAND]], 21
    )
    what = f"qm assignments with {OPEN} open, against a one-command typer program"
    figures = [Figure(what, listing / bare, 1.5, f"medians {listing:.0f} ms and {bare:.0f} ms")]
    for command in (["assignments"], ["tick"], ["delegate", "bee", "one more"]):
        long, short = median_milliseconds(
            [[BIN / "qm", *command, "--home", one.path] for one in (longest, shortest)], 21
        )
        what = f"qm {command[0]}: 1,000,000 events against 1,000"
        figures.append(Figure(what, long / short, 1.2, f"medians {long:.0f} ms and {short:.0f} ms"))
    runs = [(*_verify(longest), _verify(middling)[0]) for _ in range(3)]
    long, megabytes, short = (statistics.median(column) for column in zip(*runs, strict=True))
    return [
        *figures,
        Figure(
            "qm journal verify: 1,000,000 events against 100,000",
            long / short,
            11,
            f"medians {long:.1f} s and {short:.1f} s",
        ),
        Figure("qm journal verify: peak resident memory, in MB", megabytes, 200, "at 1,000,000 events"),
    ]
