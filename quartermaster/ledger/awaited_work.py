"""Follow what an assignment waits for, to the work that needs the owner first. Use it inside a transaction."""

from collections import deque

from quartermaster.ledger import children, graph
from quartermaster.ledger.acceptance import PASSED, STUCK, acceptance_of
from quartermaster.ledger.rows import assignment_row
from quartermaster.ledger.snapshot import Snapshot
from quartermaster.results import AssignmentRow


def first_needing_owner(snapshot: Snapshot, id: str) -> AssignmentRow | None:
    """Return the row of the nearest work that this one waits for, directly or not, whose turn is the owner's.

    Work waits for its forerunners and for its children. Those that have ended badly are left to `stuck`.
    """
    ledger, now = snapshot.ledger, snapshot.now()
    seen, unvisited = {id}, deque([id])
    while unvisited:
        stage, latest, work, review = acceptance_of(ledger, visited := unvisited.popleft())
        if stage in (*PASSED, *STUCK):
            continue
        awaited = [] if work else graph.forerunners_of(ledger, latest)
        if moving := review if review and not review.closed else work:
            if visited != id and (row := assignment_row(snapshot, moving, now, observed=False))["turn"] == "owner":
                return row
            awaited = children.awaited_ids(ledger, moving) if moving.state(now) == "delegated" else []
        unvisited += [earlier for earlier in awaited if earlier not in seen]
        seen.update(awaited)
    return None
