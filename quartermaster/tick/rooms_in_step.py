"""Keep the rooms in step with the journal, so that the agent's side can go by the rooms alone.

Each tick hands over or restates the open assignments that need it, reports each close that no line shows, and
then lists what is open in any room that has lost lines. Runners wait for that list, so it comes last.
"""

from collections.abc import Callable
from functools import cache

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import is_team_room, same
from coop_substrate.rooms.watermark import has_lost_lines
from quartermaster.dispatch import handover
from quartermaster.dispatch.follow_up import post_close, restate
from quartermaster.dispatch.records import post_hold, post_open_work, post_waiters
from quartermaster.fold import Assignment
from quartermaster.ingest.catch_up import Observation
from quartermaster.ledger import goals, restating
from quartermaster.overseer import Overseer


def maybe_out_of_step(overseer: Overseer) -> set[str]:
    """Return the ids of the open work whose agent has an heir or has left its room, or whose room has been reset.

    Any other work that is out of step is among the ledger's `in_doubt`. Call it inside a transaction.
    """
    team_of, found = cache(overseer.team_of), set()
    for agent, room, reading in overseer.ledger.places_of_open_work():
        member = overseer.roster.find(agent)
        is_there = member and not member.heir and member.nick in (team_of(room) or ())
        if not is_there or reading != overseer.bookmarks.get(room).reading:
            found.update(overseer.ledger.open(agent=agent, room=room).ids())
    return found


def bring_in_step(overseer: Overseer, observation: Observation, assignments: list[Assignment]) -> set[str]:
    """Post whatever the rooms lack of these assignments and of closed ones. Return the ids that were posted anew."""
    reposted, behind, team_of = set(), set(), cache(overseer.team_of)
    for assignment in assignments:
        if handover.needs_handover(overseer, assignment):
            try:
                handover.hand_over(overseer, assignment)
                reposted.add(assignment.id)
                continue
            except Refusal as refusal:
                observation.failed(assignment.room, refusal)
            with overseer.ledger.reading():
                if (assignment := overseer.ledger.get(assignment.id)).needs_restating:
                    continue  # Its agent has been told to stop, and that stands.
        if room := _room_for(overseer, observation, assignment, team_of):
            try:
                if restate(overseer, assignment, room):
                    reposted.add(assignment.id)
            except Refusal as refusal:
                observation.failed(room, refusal)
                behind.add(room.lower())
    _post_waiters(overseer, observation, [assignment for assignment in assignments if assignment.id not in reposted])
    _post_holds(overseer, observation, [assignment for assignment in assignments if assignment.id not in reposted])
    _post_closes(overseer, observation)
    _list_open_work(overseer, observation, but=behind)
    return reposted


def _room_for(
    overseer: Overseer, observation: Observation, assignment: Assignment, team_of: Callable[[str], list[str] | None]
) -> str | None:
    """Return the room in which an open request belongs: its own, or else its agent's. None if there is none now."""
    member = overseer.roster.find(assignment.agent)
    if assignment.closed or (assignment.agent and not member):
        return None
    if not member:
        return assignment.room if observation.saw(assignment.room) else None
    if not (observation.saw(assignment.room) or observation.is_missing(assignment.room)):
        return None
    for room in (assignment.room, overseer.room_of(member)):
        if observation.saw(room) and any(same(member.nick, seated) for seated in team_of(room) or ()):
            return observation.read[room.lower()]
    return None


def _post_waiters(overseer: Overseer, observation: Observation, assignments: list[Assignment]) -> None:
    for assignment in assignments:
        if observation.saw(assignment.room):
            try:
                post_waiters(overseer, assignment)
            except Refusal as refusal:
                observation.failed(assignment.room, refusal)


def _post_holds(overseer: Overseer, observation: Observation, assignments: list[Assignment]) -> None:
    with overseer.ledger.reading():
        reasons = {id: goals.hold_reason(overseer.journal, id) for id in {work.terms.goal for work in assignments}}
    for assignment in assignments:
        if observation.saw(assignment.room):
            try:
                post_hold(overseer, assignment, reasons[assignment.terms.goal])
            except Refusal as refusal:
                observation.failed(assignment.room, refusal)


def _post_closes(overseer: Overseer, observation: Observation) -> None:
    with overseer.ledger.reading():
        unannounced = overseer.ledger.unannounced().load()
    for assignment in unannounced:
        if observation.saw(assignment.room):
            try:
                post_close(overseer, assignment)
            except Refusal as refusal:
                observation.failed(assignment.room, refusal)


def _list_open_work(overseer: Overseer, observation: Observation, but: set[str]) -> None:
    """List the open work in each room that needs it, `but` in those whose requests are not all restated yet."""
    with overseer.ledger.reading():
        tokens = restating.rooms(overseer.journal)
    for key, room in observation.read.items():
        # A journal that was restored may never have read the lines that the room has lost.
        is_unknown = key not in tokens and key not in observation.unchanged
        if is_unknown and is_team_room(room) and has_lost_lines(overseer.home.coop, room):
            with overseer.ledger.writing():
                restating.note_loss(overseer.journal, overseer.now(), room)
                tokens = restating.rooms(overseer.journal)
        if key in tokens and key not in but:
            try:
                post_open_work(overseer, room, tokens[key])
            except Refusal as refusal:
                observation.failed(room, refusal)
