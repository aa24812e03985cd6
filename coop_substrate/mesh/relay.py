"""Dispatch: asking another neighbour in the middle of a turn, and bringing the answer back.

It works like a call. The asker keeps the floor on the edge that it was answering, under the topic
"waiting for NAME". When all whom it asked have answered it gets that turn again, with their answers.
All of this is read from the headings, so it needs no process to stay alive and no file of its own.
"""

import re
from contextlib import suppress

from coop_substrate.errors import Refusal
from coop_substrate.mesh import locks, sealing
from coop_substrate.mesh.edge import Edge, Entry
from coop_substrate.mesh.place import Mesh
from coop_substrate.mesh.sections import Section
from coop_substrate.mesh.topology import PARKED

_TOPIC = re.compile(r"(dispatch to|waiting for) ([\w, -]+?)(?: · via ([\w, -]+))?")


def _topic(verb: str, names: list[str], chain: list[str]) -> str:
    return f"{verb} {', '.join(names)}" + (f" · via {', '.join(chain)}" if chain else "")


def waiting_topic(asked: list[str], chain: list[str]) -> str:
    return _topic("waiting for", asked, chain)


def _read(section: Section | None, verb: str) -> tuple[list[str], list[str]]:
    """Whom the heading names, and the chain. Both are empty for another kind of section."""
    found = _TOPIC.fullmatch(section.topic) if section else None
    if not section or not found or found[1] != verb or section.is_by(section.arrow) != (verb == "waiting for"):
        return [], []
    return found[2].split(", "), found[3].split(", ") if found[3] else []


def chain_of(last: Section | None) -> list[str]:
    """Those whose dispatches led to the turn after this section, the first asker first."""
    names, chain = _read(last, "dispatch to")
    return [*chain, last.author] if last and names else _read(last, "waiting for")[1]


def awaited(mesh: Mesh, edge: Edge, me: str) -> list[str]:
    """Whom I asked on behalf of this edge, whether or not they have answered."""
    last = edge.last() if edge.turn() == me else None
    names = _read(last, "waiting for")[0] if last and last.is_by(me) else []
    return [name for name in names if name in mesh.topology.neighbours(me) and name != edge.other(me)]


def unanswered(mesh: Mesh, edge: Edge, me: str) -> list[str]:
    return [name for name in awaited(mesh, edge, me) if mesh.edge(me, name).turn() == name]


def asked_for(mesh: Mesh, me: str, peer: str) -> Edge | None:
    """The edge of mine that waits for what this peer says next."""
    return next((edge for edge in mesh.begun_edges(me) if peer in awaited(mesh, edge, me)), None)


def answer(mesh: Mesh, me: str, peer: str) -> Section | None:
    """The peer's last word, if it came after mine."""
    last = mesh.edge(me, peer).last()
    return last if last and not last.is_by(me) else None


def dispatch(mesh: Mesh, origin: Edge, me: str, chain: list[str], name: str, text: str) -> str:
    """Hand `text` to a neighbour, and return its name. Refuses a cycle, too many hops, and an edge that is in use."""
    edge = mesh.edge(me, name)
    peer = edge.other(me)
    if not text:
        raise Refusal("empty_text", f"The dispatch to {peer} is empty.")
    if peer.lower() in (one.lower() for one in (*chain, origin.other(me))):
        raise Refusal("bad_dispatch", f"The request came by way of {peer}, so that would be a cycle. Just reply.")
    if len(chain) >= (diameter := max(1, mesh.topology.diameter)):
        raise Refusal("bad_dispatch", f"It has been passed on {len(chain)} times, and the diameter is {diameter}.")

    def check_free() -> None:
        turn, last, asker = edge.turn(), edge.last(), asked_for(mesh, me, peer)
        following_up = asker is not None and asker.id == origin.id
        # A dispatch would use up the turn that is owed to the peer's message, and that would go unanswered.
        if turn == me and last and not last.is_by(me) and (chain_of(last) or not following_up):
            raise Refusal("bad_dispatch", f"A message of {peer}'s waits on {edge.id}. Answer or park that first.")
        if turn not in (me, PARKED, "") or awaited(mesh, edge, me) or (asker and not following_up):
            raise Refusal("bad_dispatch", f"{edge.id} is in the middle of another exchange. Ask again later.")

    locks.clear_stale(edge)
    check_free()
    with locks.holding(edge, me):
        check_free()
        edge.write(Entry(me, _topic("dispatch to", [peer], chain), text, peer))
    return peer


def close(mesh: Mesh, origin: Edge, me: str, peer: str) -> None:
    """Park an edge whose answer has been used. If that can't be done, it is merely my turn there."""
    edge = mesh.edge(me, peer)
    if edge.turn() == me:
        with suppress(Refusal), locks.holding(edge, me):
            if edge.turn() == me and not chain_of(edge.last()):
                edge.write(Entry(me, "received", f"Used in the conversation with {origin.other(me)}.", PARKED))
                sealing.archive_if_due(edge)
