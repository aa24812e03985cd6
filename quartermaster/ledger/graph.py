"""Query what waits for what, from the indexes. No deferred request is folded here. Use it inside a transaction."""

import json
from collections.abc import Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from coop_substrate.formats.errors import Refusal
from quartermaster.journal.events import Terms
from quartermaster.journal.wait_projections import IN_DOUBT, UNKNOWN
from quartermaster.ledger.acceptance import stand_in
from quartermaster.ledger.assignments import LedgerReader

MOST_WAITERS = 5
_MOST_IN_A_LOOP = 12

_WAITERS = "SELECT number, waiter FROM waits WHERE earlier = ? ORDER BY number LIMIT ?"
# Work that waits for a dropped request waits for the deferred one that has taken it up again, while that still waits.
_BEHIND = """WITH RECURSIVE behind (id, counts) AS (
    SELECT value, 0 FROM json_each(?)
    UNION SELECT waiter, 1 FROM behind JOIN waits ON earlier = behind.id
    UNION SELECT redo_of, 0 FROM behind JOIN assignment_index USING (id) WHERE waiting AND redo_of NOTNULL
) SELECT id FROM behind JOIN assignment_index USING (id) WHERE counts ORDER BY number"""


def unblocked(ledger: LedgerReader) -> dict[str, list[str]]:
    """Return the deferred requests that may be ready, each with its forerunners. No other is ready."""
    found: dict[str, list[str]] = {}
    for id, earlier in ledger.journal.db.execute("SELECT id, earlier FROM unblocked LEFT JOIN waits ON waiter = id"):
        found.setdefault(id, []).extend([earlier] if earlier else [])
    return found


def in_doubt(ledger: LedgerReader) -> Iterator[str]:
    """Yield the forerunners that may be stuck. No other is."""
    return ledger.distinct("earlier", "waits INDEXED BY waits_in_doubt", f"state = {IN_DOUBT}")


def waiting_for_unknown_work(ledger: LedgerReader) -> set[str]:
    """Return the requests with a forerunner that may not be on record. No other has one."""
    query = f"SELECT waiter FROM waits INDEXED BY waits_for_unknown WHERE state = {UNKNOWN}"
    return {id for (id,) in ledger.journal.db.execute(query)}


def agents_with_waiting_work(ledger: LedgerReader) -> Iterator[str]:
    return ledger.distinct("agent", "assignment_index", "waiting = 1")


def first_waiters(ledger: LedgerReader, ids: Iterable[str], most: int) -> list[str]:
    """Return the oldest requests that wait directly for any of these."""
    rows = {row for id in ids for row in ledger.journal.db.execute(_WAITERS, (id, most))}
    return [waiter for _, waiter in sorted(rows)[:most]]


def forerunners_of(ledger: LedgerReader, id: str) -> list[str]:
    """Return what a deferred request waits for directly. Nothing, for any other work."""
    return [row[0] for row in ledger.journal.db.execute("SELECT earlier FROM waits WHERE waiter = ?", (id,))]


def all_behind(ledger: LedgerReader, ids: Iterable[str]) -> list[str]:
    """Return every request that waits for any of these, directly or not, oldest first."""
    return [row[0] for row in ledger.journal.db.execute(_BEHIND, (json.dumps(list(ids)),))]


def taken_up(ledger: LedgerReader, id: str) -> list[str]:
    """Return this id, and those of the earlier assignments that it stands in for."""
    ids, query = [id], "SELECT redo_of FROM assignment_index WHERE id = ? AND redo_of NOTNULL"
    while (row := ledger.journal.db.execute(query, (ids[-1],)).fetchone()) and row[0] not in ids:
        ids.append(row[0])
    return ids


def label(ledger: LedgerReader, id: str) -> str:
    """Return "ID (AGENT)", with a team's room for its agent."""
    agent, room = ledger.journal.db.execute("SELECT agent, room FROM assignment_index WHERE id = ?", (id,)).fetchone()
    return f"{id} ({agent or room})"


def waiters_of(ledger: LedgerReader, id: str) -> tuple[str, ...]:
    """Return the first few requests that wait for this assignment, or for one that it stands in for, as labels."""
    return tuple(label(ledger, waiter) for waiter in first_waiters(ledger, taken_up(ledger, id), MOST_WAITERS))


def check_no_loop(ledger: LedgerReader, new: Mapping[str, Terms]) -> None:
    """Refuse if any of these requests, once deferred, would wait for itself. A key is an id, or a name for one.

    Work also waits for its review, and for whatever takes it up again.
    """
    needs: dict[str, set[str]] = {name: set(terms.forerunners) for name, terms in new.items()}
    unseen = {earlier for terms in new.values() for earlier in terms.forerunners} - set(new)
    while unseen:
        id = unseen.pop()
        needs[id] = _needed_by(ledger, id)
        unseen |= needs[id] - set(needs)
    for name, terms in new.items():
        for original in filter(None, (terms.redo_of, terms.review_of)):
            needs.setdefault(original, set()).add(name)
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        loop = error.args[1][::-1]
        shown = loop if len(loop) <= _MOST_IN_A_LOOP else [*loop[: _MOST_IN_A_LOOP - 2], "...", loop[-1]]
        raise Refusal("cycle", f"That work would wait for itself: {' -> '.join(shown)}. Nothing was held.") from None


def _needed_by(ledger: LedgerReader, id: str) -> set[str]:
    """Return what this work's acceptance turns on: its forerunners, its stand-in, or what it reviews."""
    db = ledger.journal.db
    needed = set(forerunners_of(ledger, id))
    needed |= {row[0] for row in db.execute("SELECT review_of FROM assignment_index WHERE id = ?", (id,)) if row[0]}
    return (needed | {stand_in(ledger, id)}) - {id}
