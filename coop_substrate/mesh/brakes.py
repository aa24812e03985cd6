"""The mesh's own brake: a cap on the turns that launched agents take in a row on one edge."""

from coop_substrate.mesh import delays
from coop_substrate.mesh.edge import Edge
from coop_substrate.roster.members import Limits, Member
from coop_substrate.runner.brakes import Brake, Brakes


def admit_turn(brakes: Brakes, limits: Limits, member: Member, edge: Edge, turn_id: str) -> Brake | None:
    """Record the edge's pending turn as started, or return the brake that stops it: this one, or any of the fleet's."""
    answering = delays.turn_key(edge)
    in_a_row, brake = brakes.streak(edge.key, answering, member.nick), None
    if in_a_row >= limits.chain:
        why = (
            f"agents took {in_a_row} turns in a row on {edge.key}, so it waits for `qm resume {member.nick}` "
            "or a message sent by hand"
        )
        brake = Brake(why, f"exchange {edge.key} {answering}")
    return brakes.admit_mesh_turn(limits, member, turn_id, in_a_row, brake)


def count_reply(brakes: Brakes, member: Member, edge: Edge, answered: str) -> None:
    """Count the section that a launched agent has just written, in reply to the turn `answered`.

    Answering that section continues the count of turns in a row. Answering any other restarts it.
    """
    brakes.set_streak(edge.key, delays.turn_key(edge), brakes.streak(edge.key, answered, member.nick) + 1)
