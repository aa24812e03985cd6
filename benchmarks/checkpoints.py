"""A checkpoint and a proof at 1,000,000 events beside the same at 1,000, once the tree's index is built."""

import statistics
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchmarks.ledger import finished_assignment, home_with_history
from benchmarks.measuring import Figure
from coop_substrate.formats.times import iso
from coop_substrate.system import clock
from quartermaster import Quartermaster
from quartermaster.home.paths import Home
from quartermaster.journal import events
from quartermaster.journal.chain import event_hash
from quartermaster.journal.store import Journal
from quartermaster.overseer import Overseer

ROUNDS = 41


def _home(path: Path, event_count: int) -> Home:
    """Real history of 1,000 events, and then agents' words up to the count, which skip the ledger's indexes."""
    home, at = home_with_history(path, 1_000), iso(clock.now())
    heard = finished_assignment(1, at)[2]
    data = events.encode(heard)
    with closing(Journal(home.journal)) as journal, journal.writing():
        last, digest = journal.head()
        for seq in range(last + 1, event_count + 1):
            row = (seq, at, heard.kind, f"a-{1_000 + seq // 5}", "bee", data)
            digest = event_hash(digest, *row)
            journal.db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", (*row, digest))
    return home


def _milliseconds(qm: Quartermaster, action: str, **arguments: object) -> float:
    start = time.perf_counter()
    result = qm.as_owner(action, **arguments)
    assert result["ok"], result
    return (time.perf_counter() - start) * 1000


def _checkpoint(qm: Quartermaster, number: int) -> float:
    """New events and a new line in a room come first, so that there is something to sign."""
    qm.delegate("bee", f"more work {number}")
    return _milliseconds(qm, "journal_checkpoint")


def _compare(what: str, homes: list[Quartermaster], measure: Callable[[Quartermaster, int], float]) -> Figure:
    """In one process, since its start would hide the difference. The homes take turns."""
    rounds = [[measure(qm, number) for qm in homes] for number in range(ROUNDS)]
    small, large = map(statistics.median, zip(*rounds, strict=True))
    return Figure(f"{what} at 1,000,000 events, against 1,000", large / small, 1.5, f"{large:.1f} and {small:.1f} ms")


def run(scratch: Path) -> list[Figure]:
    def proof(qm: Quartermaster, number: int) -> float:
        (out := scratch / "proof.json").unlink(missing_ok=True)
        return _milliseconds(qm, "journal_prove", id=f"a-{1 + 4 * number}", out=str(out))

    small, large = (_home(scratch / str(count), count) for count in (1_000, 1_000_000))
    with closing(Quartermaster(Overseer(small))) as few, closing(Quartermaster(Overseer(large))) as many:
        _, first = (_milliseconds(qm, "journal_checkpoint") for qm in (few, many))
        signing = _compare("A checkpoint", [few, many], _checkpoint)
        signing = signing._replace(detail=f"{signing.detail}; the first, which builds the index, {first / 1000:.1f} s")
        return [signing, _compare("A proof of one assignment", [few, many], proof)]
