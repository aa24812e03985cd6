"""Why a launched agent has not taken its turn. It is noted beside the transcript, and lapses when that moves on."""

from dataclasses import asdict, dataclass

from coop_substrate.files import remove
from coop_substrate.mesh.edge import Edge
from coop_substrate.mesh.records import read_record, write_record


@dataclass(frozen=True)
class Held:
    answering: str
    why: str
    since: float
    stalled: bool = False  # It was tried and failed, so it is not tried again by itself, except after `until`.
    until: float = 0
    told: bool = False


def _file(edge: Edge) -> str:
    return edge.path("held.json")


def answering(edge: Edge) -> str:
    """Names what the next turn would answer."""
    return f"{edge.turn()} {last.digest if (last := edge.last()) else ''}"


def read(edge: Edge) -> Held | None:
    try:
        held = Held(**read_record(_file(edge)))
    except TypeError:
        return None
    return held if held.answering == answering(edge) else None


def note(edge: Edge, held: Held) -> None:
    write_record(_file(edge), asdict(held))


def clear(edge: Edge) -> None:
    remove(_file(edge))
