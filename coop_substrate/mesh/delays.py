"""Record why a launched agent has not taken its mesh turn.

The record is kept beside the transcript, and expires when the conversation moves on.
"""

from dataclasses import asdict, dataclass

from coop_substrate.mesh.edge import Edge
from coop_substrate.mesh.json_files import write_state
from coop_substrate.system.files import remove
from coop_substrate.system.state_file import NUMBER, StateFormat

_DELAY = StateFormat(
    required={"answering": str, "why": str, "since": NUMBER},
    optional={"stalled": bool, "until": NUMBER, "told": bool},
    remedy="Delete it. The turn that it held back is then taken, even if it was partly done.",
)


@dataclass(frozen=True)
class Delay:
    """The reason why a mesh turn has not been taken. `answering` is the `turn_key` that it applies to."""

    answering: str
    why: str
    since: float
    stalled: bool = False  # It was tried and failed, so it is not tried again by itself, except after `until`.
    until: float = 0
    told: bool = False


def _file(edge: Edge) -> str:
    return edge.path("held.json")


def turn_key(edge: Edge) -> str:
    """Identify the pending turn, by whose it is and the digest of the section that it would answer."""
    return f"{edge.turn()} {last.digest if (last := edge.last()) else ''}"


def read(edge: Edge) -> Delay | None:
    """Return the delay of the pending turn. None if there is none, or it was recorded for an earlier turn."""
    stored = _DELAY.read(_file(edge))
    return Delay(**stored) if stored and stored["answering"] == turn_key(edge) else None


def save(edge: Edge, delay: Delay) -> None:
    write_state(_DELAY, _file(edge), asdict(delay))


def clear(edge: Edge) -> None:
    remove(_file(edge))
