"""The mesh's own brake: a cap on the turns that agents take in a row on one edge, with nobody writing by hand.

Those are the turns of launched agents, and of a peer that answers them through another program, such as agent-chat.
"""

from coop_substrate.mesh import delays
from coop_substrate.mesh.edge import Edge
from coop_substrate.mesh.json_files import write_state
from coop_substrate.mesh.store import Mesh
from coop_substrate.mesh.topology import PARKED
from coop_substrate.roster.members import Limits, Member
from coop_substrate.runner.brakes import Brake, Brakes
from coop_substrate.system.state_file import StateFormat

_REPLIED = StateFormat(
    required={"turn": str}, remedy="Delete it. The edge's turns in a row are then counted from zero."
)


def last_counted_turn(mesh: Mesh, edge: Edge) -> str:
    """Return the `turn_key` under which the run of turns that leads up to the pending one was last counted.

    That is the pending turn's own, unless another program has answered a launched agent since, for anyone but a human.
    """
    replied, last = _REPLIED.read(edge.replied_file), edge.last()
    if replied and last and not any(map(last.is_by, mesh.topology.humans)):
        return str(replied["turn"])
    return delays.turn_key(edge)


def _turns_in_a_row(brakes: Brakes, member: Member, edge: Edge, counted: str, answering: str) -> int:
    streak = brakes.streak(edge.key, counted, member.nick)
    return streak + 1 if streak and counted != answering else streak


def admit_turn(brakes: Brakes, limits: Limits, member: Member, mesh: Mesh, edge: Edge, turn_id: str) -> Brake | None:
    """Record the edge's pending turn as started, or return the brake that stops it: this one, or any of the fleet's."""
    answering = delays.turn_key(edge)
    in_a_row, brake = _turns_in_a_row(brakes, member, edge, last_counted_turn(mesh, edge), answering), None
    if in_a_row >= limits.chain:
        why = (
            f"agents took {in_a_row} turns in a row on {edge.key}, so it waits for `qm resume {member.nick}` "
            "or a message sent by hand"
        )
        brake = Brake(why, f"exchange {edge.key} {answering}")
    return brakes.admit_mesh_turn(limits, member, turn_id, in_a_row, brake)


def count_reply(brakes: Brakes, member: Member, edge: Edge, counted: str, answered: str) -> None:
    """Count the section that a launched agent has just written, in reply to the turn `answered`.

    `counted` is what `last_counted_turn` gave before the section was written. Answering that section continues the
    count of turns in a row, and a message sent by hand restarts it.
    """
    turn = delays.turn_key(edge)
    brakes.set_streak(edge.key, turn, _turns_in_a_row(brakes, member, edge, counted, answered) + 1)
    if edge.turn() != PARKED:
        write_state(_REPLIED, edge.replied_file, {"turn": turn})
