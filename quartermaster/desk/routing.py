"""Whose job a request is, by each agent's `owns` terms."""

from coop_substrate.members import Member, Roster
from quartermaster.matching import Texts


def owners_of(roster: Roster, request: str) -> list[Member]:
    """The agents with a term that stands in the request as whole words, in any inflection."""
    with Texts.of([request[:20_000]]) as texts:
        return [member for member in roster.agents.values() if any(map(texts.holding, member.owns))]
