"""Keep an author from reviewing its own work. An agent and its heirs count as one."""

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import same
from quartermaster.fold import Assignment
from quartermaster.ledger.assignments import LedgerReader
from quartermaster.ledger.snapshot import Snapshot

_RULE = "An author never reviews its own work."


def attempts(ledger: LedgerReader, id: str | None) -> list[Assignment]:
    """Return an assignment and those that it takes up again, the first attempt first. Call it inside a transaction."""
    found: dict[str, Assignment] = {}
    while id and id not in found and (work := ledger.find(id)):
        found[id], id = work, work.terms.redo_of
    return list(reversed(found.values()))


def is_author(snapshot: Snapshot, nick: str, id: str | None) -> bool:
    """Return whether the agent has worked on this assignment, or on an earlier attempt at it."""
    current = snapshot.roster.current
    return any(
        same(current(nick), current(author))
        for work in attempts(snapshot.ledger, id)
        for author in (work.agent, *work.forebears, *work.worked_on_by)
    )


def reviewer_named(snapshot: Snapshot, name: str) -> str:
    """Return the nick of the agent that was named as a reviewer. Raises Refusal."""
    return snapshot.roster.active_agent(
        name.strip().removeprefix("@"), "A reviewer is one agent. Nothing was sent."
    ).nick


def check_not_author(snapshot: Snapshot, reviewer: str, id: str | None) -> None:
    """Refuse to have an agent review an assignment that it has worked on."""
    if is_author(snapshot, reviewer, id):
        raise Refusal("own_work", f"{reviewer} has worked on {id}. {_RULE}")


def check_not_reviewer(snapshot: Snapshot, reviewer: str | None, agent: str, room: str = "") -> None:
    """Refuse to give work to its reviewer: as `agent` or, if that is empty, as one of the team in `room`."""
    if not reviewer:
        return
    current = snapshot.roster.current
    for nick in [agent] if agent else snapshot.team_of(room) or ():
        if same(current(nick), current(reviewer)):
            how = "would both do the work and review it" if agent else f"is in the team {room}, and could take the work"
            raise Refusal("own_work", f"{nick} {how}. {_RULE} Nothing was sent.")


def check_reassign(snapshot: Snapshot, id: str, to: str) -> None:
    """Refuse to pass open or waiting work to its reviewer, or a review to an author. Call it inside a transaction."""
    if work := snapshot.ledger.find(id):
        check_not_author(snapshot, to, work.terms.review_of)
        check_not_reviewer(snapshot, work.reviewer, to)
    elif (request := snapshot.ledger.find_unposted(id)) and request.deferred:
        check_not_reviewer(snapshot, request.deferred.reviewer, to)
