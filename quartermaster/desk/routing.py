"""Routing a request to an agent by each agent's `owns` terms."""

from coop_substrate.members import Member, Roster
from quartermaster.matching import Texts


def owners_of(roster: Roster, request: str) -> list[Member]:
    """Return the agents with an `owns` term that appears in the request as whole words, in any inflection."""
    with Texts.of([request[:20_000]]) as texts:
        return [member for member in roster.agents.values() if any(map(texts.holding, member.owns))]
