"""Find open work that no agent can move on, for rule 8: open work always has a next mover.

Work that is the owner's turn, or that waits for work which has ended badly, is in the owner inbox already. This
finds the rest: work that is with an agent who can't see it. The inbox lists that too, and so the owner is its mover.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from coop_substrate.formats.names import same
from coop_substrate.protocol.lifecycle import State
from quartermaster.fold import Assignment
from quartermaster.ledger import citation_rules
from quartermaster.ledger.snapshot import Snapshot
from quartermaster.ledger.steps import NextStep

AGENT_REMOVED, NO_ROOM, NO_RUNNER = "agent_removed", "no_room", "no_runner"


class DeadEnd(NamedTuple):
    """Why no agent will move some work on."""

    kind: str
    agent: str
    text: str


def next_steps(assignment_id: str) -> tuple[NextStep, ...]:
    return NextStep("reassign", assignment_id), NextStep("cancel", assignment_id)


def removed_agent(snapshot: Snapshot, nick: str) -> DeadEnd | None:
    """Return the dead end for work of this agent's, if neither it nor an heir is in the roster."""
    if not nick or snapshot.coop_missing or snapshot.roster.find(current := snapshot.roster.current(nick)):
        return None
    if (elder := snapshot.roster.find("".join(snapshot.forebears(current)[-1:]))) and not elder.heir:
        return None  # It is an heir that was made after the roster was read.
    return DeadEnd(AGENT_REMOVED, current, f"{current} has been removed, so nobody will do it")


def work_at_risk(snapshot: Snapshot) -> set[str]:
    """Return the ids of the open work that its agent's situation may have made a dead end.

    Any other dead end is among the ledger's `in_doubt`.
    """
    ledger, roster, team_of, found = snapshot.ledger, snapshot.roster, cache(snapshot.team_of), set()
    for nick in ledger.agents_with_open_work():
        member = roster.find(roster.current(nick))
        if not (member and any(same(member.nick, seated) for seated in team_of(snapshot.room_of(member)) or ())):
            found.update(ledger.open(agent=nick).ids())
        elif snapshot.is_unattended(member):
            found.update(ledger.parked(nick).ids())
    return found


def dead_end_finder(snapshot: Snapshot) -> Callable[[Assignment], DeadEnd | None]:
    """Return a function that finds an open assignment's dead end, if it has one. It looks at each room once."""
    roster, team_of = snapshot.roster, cache(snapshot.team_of)
    room_of = cache(lambda nick: snapshot.room_of(roster.agent(nick)))

    def find(assignment: Assignment) -> DeadEnd | None:
        # Once its agent has been told to stop, it is up to the one that it is being handed to.
        order = assignment.needs_restating and citation_rules.pending_reassignment(assignment, roster.current)
        nick = order.to if order else assignment.agent
        if not (nick and (member := roster.find(roster.current(nick)))):
            return removed_agent(snapshot, nick)
        home = room_of(member.nick)
        rooms = [home] if order else [assignment.room, home]  # The tick moves it to the second.
        if not any(same(member.nick, seated) for room in rooms for seated in team_of(room) or ()):
            why = f"{member.nick} is not in" if team_of(home) is not None else "nobody can read"
            return DeadEnd(NO_ROOM, member.nick, f"{why} the room {home}, so it can't be seen")
        if assignment.phase in (State.QUEUED, State.HELD) and snapshot.is_unattended(member):
            return DeadEnd(NO_RUNNER, member.nick, f"it was {assignment.phase}, and nothing runs {member.nick} now")
        return None

    return find
