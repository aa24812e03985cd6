"""What a brake says when it stops a turn."""

from enum import StrEnum
from typing import NamedTuple

FLEET = "*"  # Stands for every agent, in place of a nick.


class BrakeScope(StrEnum):
    """Whom the owner resumes in order to lift a brake."""

    AGENT = "agent"  # `qm resume NICK`
    FLEET = "fleet"  # `qm resume`


class Brake(NamedTuple):
    """The reason why a turn may not start now."""

    why: str
    trip: str = ""  # Names this trip of the brake, if the owner should be told of it.
    scope: BrakeScope = BrakeScope.AGENT
