"""Query the child assignments that agents have delegated. Call these inside a transaction."""

from typing import NamedTuple

from quartermaster.fold import Assignment
from quartermaster.journal.events import Delegated
from quartermaster.ledger.acceptance import Acceptance, acceptance_of
from quartermaster.ledger.assignments import LedgerReader


class Awaited(NamedTuple):
    """A delegation that its parent waits for. `child` is None until that has been asked."""

    parent: Assignment
    delegated: Delegated
    child: Acceptance | None


def _awaited(ledger: LedgerReader, parent: Assignment, delegated: Delegated) -> Awaited:
    query = "SELECT child FROM delegations WHERE key = ? AND child NOTNULL"
    found = ledger.journal.db.execute(query, (delegated.key,)).fetchone()
    return Awaited(parent, delegated, acceptance_of(ledger, found[0]) if found else None)


def due(ledger: LedgerReader) -> list[Awaited]:
    """Return the awaited delegations whose child is yet to be asked, or has closed. Each parent's are in order."""
    query = "SELECT key, parent FROM delegations WHERE awaited = 1 AND running = 0"
    parent_of = dict(ledger.journal.db.execute(query))
    parents = sorted(filter(None, map(ledger.find, set(parent_of.values()))), key=lambda parent: parent.opened_seq)
    return [
        _awaited(ledger, parent, delegated)
        for parent in parents
        for key, delegated in parent.delegations.items()
        if key in parent_of
    ]


def awaited_ids(ledger: LedgerReader, parent: Assignment) -> list[str]:
    """Return the ids of the children that an assignment waits for, as far as they have been asked."""
    awaited = (_awaited(ledger, parent, asked).child for asked in parent.delegations.values())
    return [child.id for child in awaited if child]


def describe_awaited(ledger: LedgerReader, parent: Assignment) -> str:
    """Name the children that an assignment waits for, each with its agent."""
    names = []
    for _, delegated, child in (_awaited(ledger, parent, asked) for asked in parent.delegations.values()):
        work = child.work if child else None
        names.append(f"{work.id} ({work.party})" if work else f"{delegated.to} (not asked yet)")
    return ", ".join(names)
