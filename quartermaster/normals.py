"""How long an agent may be silent before that is unusual."""

from coop_substrate.members import Member
from quartermaster.journal.events import Expectation
from quartermaster.overseer import Overseer


def expectation(overseer: Overseer, member: Member) -> Expectation:
    """For work whose delegation names no normal."""
    return Expectation(expect_minutes=member.expect_minutes, expect_source="agent" if member.expect else None)
