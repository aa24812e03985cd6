"""Dispatch: asking another neighbour in the middle of a turn, and bringing the answer back.

It works like a call. The asker keeps the floor on the edge that it was answering, under the topic
"waiting for NAME". When all whom it asked have answered it gets that turn again, with their answers.
All of this is read from the headings, so it needs no process to stay alive. Only a dispatch that has to wait
for its edge is kept in a file.
"""

import re
from contextlib import suppress

from coop_substrate.errors import Refusal
from coop_substrate.files import remove
from coop_substrate.mesh import locks, sealing
from coop_substrate.mesh.edge import Edge, Entry
from coop_substrate.mesh.place import Mesh
from coop_substrate.mesh.records import read_record, write_record
from coop_substrate.mesh.sections import Section
from coop_substrate.mesh.topology import PARKED

_QUEUE_FILE = "queued.json"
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
    """Whom I dispatched to on behalf of this edge, whatever has come of it."""
    last = edge.last() if edge.turn() == me else None
    names = _read(last, "waiting for")[0] if last and last.is_by(me) else []
    return [name for name in names if name in mesh.topology.neighbours(me) and name != edge.other(me)]


def undelivered(edge: Edge) -> dict[str, str]:
    """By peer, the text of each dispatch that waits for its edge. An empty text is one that was given up."""
    return {peer: str(text) for peer, text in read_record(edge.path(_QUEUE_FILE)).items()}


def set_undelivered(edge: Edge, texts: dict[str, str]) -> None:
    if texts:
        write_record(edge.path(_QUEUE_FILE), texts)
    else:
        remove(edge.path(_QUEUE_FILE))


def delivered(mesh: Mesh, edge: Edge, me: str) -> list[str]:
    return [name for name in awaited(mesh, edge, me) if name not in undelivered(edge)]


def unanswered(mesh: Mesh, edge: Edge, me: str) -> list[str]:
    names = awaited(mesh, edge, me)
    queue = undelivered(edge) if names else {}
    return [name for name in names if (queue[name] if name in queue else mesh.edge(me, name).turn() == name)]


def asked_for(mesh: Mesh, me: str, peer: str) -> Edge | None:
    """The edge of mine that waits for what this peer says next."""
    return next((edge for edge in mesh.begun_edges(me) if peer in delivered(mesh, edge, me)), None)


def answer(mesh: Mesh, me: str, peer: str) -> Section | None:
    """The peer's last word, if it came after mine."""
    last = mesh.edge(me, peer).last()
    return last if last and not last.is_by(me) else None


def check(mesh: Mesh, origin: Edge, me: str, chain: list[str], name: str, text: str) -> str:
    """The name of the neighbour to dispatch to. Refuses anyone else, a cycle, and too many hops."""
    peer = mesh.topology.neighbour(me, name)
    if not text:
        raise Refusal("empty_text", f"The dispatch to {peer} is empty.")
    if peer.lower() in (one.lower() for one in (*chain, origin.other(me))):
        raise Refusal("bad_dispatch", f"The request came by way of {peer}, so that would be a cycle. Just reply.")
    if len(chain) >= (diameter := max(1, mesh.topology.diameter)):
        raise Refusal("bad_dispatch", f"It has been passed on {len(chain)} times, and the diameter is {diameter}.")
    return peer


def _in_use(mesh: Mesh, origin: Edge, me: str, peer: str) -> str:
    """Why no dispatch can go to this peer now. Empty if one can."""
    edge = mesh.edge(me, peer)
    turn, last, asker = edge.turn(), edge.last(), asked_for(mesh, me, peer)
    following_up = asker is not None and asker.id == origin.id
    # A dispatch would use up the turn that is owed to the peer's message, and that would go unanswered.
    if turn == me and last and not last.is_by(me) and (chain_of(last) or not following_up):
        return f"A message of {peer}'s waits on {edge.id}. Answer or park that first."
    if turn not in (me, PARKED, "") or awaited(mesh, edge, me) or (asker and not following_up):
        return f"{edge.id} is in the middle of another exchange. Ask again later."
    return ""


def deliver(mesh: Mesh, origin: Edge, me: str, chain: list[str], peer: str, text: str) -> str:
    """Hand `text` to the peer. If its edge is in use, say how instead."""
    edge = mesh.edge(me, peer)
    locks.clear_stale(edge)
    if why := _in_use(mesh, origin, me, peer):
        return why
    try:
        with locks.holding(edge, me):
            if not (why := _in_use(mesh, origin, me, peer)):
                edge.write(Entry(me, _topic("dispatch to", [peer], chain), text, peer))
    except Refusal as refusal:
        return refusal.reason
    return why


def _waits_on(mesh: Mesh, start: Edge, origin: Edge) -> bool:
    """Whether `start` can't come free until `origin` has moved."""
    waiting, seen = [start], set()
    for edge in waiting:
        if edge.id not in seen and (holder := edge.turn()) in edge.participants:
            seen.add(edge.id)
            waiting += [mesh.edge(holder, name) for name in unanswered(mesh, edge, holder)]
            waiting += filter(None, [asked_for(mesh, holder, edge.other(holder))])
    return origin.id in seen


def deliver_queued(mesh: Mesh, origin: Edge, me: str) -> None:
    """Send what waited for its edge. Where two requests each hold the edge that the other needs, one gives up."""
    for peer in [peer for peer, text in undelivered(origin).items() if text]:
        edge = mesh.edge(me, peer) if peer in awaited(mesh, origin, me) else None
        if not edge or (_in_use(mesh, origin, me, peer) and not _waits_on(mesh, edge, origin)):
            continue
        with suppress(Refusal), locks.holding(origin, me):
            queue = undelivered(origin)
            if queue.get(peer) and peer in awaited(mesh, origin, me):
                if not deliver(mesh, origin, me, chain_of(origin.last()), peer, queue[peer]):
                    del queue[peer]
                elif _waits_on(mesh, edge, origin):
                    queue[peer] = ""
                set_undelivered(origin, queue)


def close(mesh: Mesh, origin: Edge, me: str, peer: str) -> None:
    """Park an edge whose answer has been used. If that can't be done, it is merely my turn there."""
    edge = mesh.edge(me, peer)
    if edge.turn() == me:
        with suppress(Refusal), locks.holding(edge, me):
            if edge.turn() == me and not chain_of(edge.last()):
                edge.write(Entry(me, "received", f"Used in the conversation with {origin.other(me)}.", PARKED))
                sealing.archive_if_due(edge)
