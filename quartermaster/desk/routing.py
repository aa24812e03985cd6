"""Routing a request to an agent by each agent's `owns` terms."""

from coop_substrate.members import Member, Roster
from quartermaster.matching import TextIndex


def agents_owning(roster: Roster, request: str) -> list[Member]:
    """Return the agents with an `owns` term that appears in the request as whole words, in any inflection."""
    with TextIndex.of([request[:20_000]]) as texts:
        return [member for member in roster.agents.values() if any(map(texts.containing, member.owns))]
