"""The mesh as plain data, for those who only look.

Nothing here writes. The functions that take a Root raise for nothing that is on disk: a coop with no mesh
gives empty lists, and what could not be read is in `unreadable`, as `what`, `code` and `reason`.
"""

import os
from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any, TypeVar

from coop_substrate import clock
from coop_substrate.errors import Refusal
from coop_substrate.mesh import dots, holds, locks, memory, relay, sessions
from coop_substrate.mesh import search as searching
from coop_substrate.mesh.edge import Edge
from coop_substrate.mesh.place import Mesh, Place, conversations_of
from coop_substrate.mesh.search import trouble
from coop_substrate.mesh.topology import PARKED, edge_id
from coop_substrate.root import Root
from coop_substrate.text import one_line
from coop_substrate.times import iso, read_iso, spoken

Troubles = list[dict[str, str]]
T = TypeVar("T")


def nobody_plays(mesh: Mesh, name: str) -> str:
    """Why a turn of this participant's may never be taken. Empty if somebody can be expected to."""
    if not mesh.place.roster or name in mesh.topology.humans or mesh.place.member(name):
        return ""
    return "" if sessions.presence(mesh.place, name) else f"{name} is not in the coop, and no session has that name"


def edge_row(mesh: Mesh, edge: Edge) -> dict[str, Any]:
    """`turn` is a participant, "parked", or None before the edge has begun. `standing` says it all in words."""
    turn, last, lock = edge.turn(), edge.last(), locks.read_lock(edge)
    since = read_iso(last.at) if last and turn and edge.holder_named(last.arrow) == turn else None
    if turn and not since:
        since = datetime.fromtimestamp(os.stat(edge.turn_file).st_mtime, UTC)
    waiting = relay.unanswered(mesh, edge, turn) if turn in edge.participants else []
    held = holds.read(edge) if not lock or lock.is_stale() else None
    standing = PARKED if turn == PARKED else f"{turn}'s turn" if turn else "not begun"
    standing = standing if not turn or edge.holder_named(turn) else f'its turn file says "{one_line(turn)}"'
    standing += f" for {spoken(clock.now() - since)}" if since else ""
    standing += f", waiting for {', '.join(waiting)}" if waiting else ""
    if waiting and any(relay.undelivered(mesh, edge, turn).values()):
        standing += " (queued until that edge is free)"
    standing += f"; {why}" if turn in edge.participants and (why := nobody_plays(mesh, turn)) else ""
    standing += f"; locked by {one_line(str(lock), 200)}" if lock else ""
    standing += f"; {'stalled' if held.stalled else 'held'}: {one_line(str(held.why), 300)}" if held else ""
    return {
        "topology": edge.topology,
        "edge": edge.id,
        "participants": edge.participants,
        "turn": turn or None,
        "since": iso(since) if since else None,
        "waiting_for": waiting,
        "lock": lock.as_result() if lock else None,
        "held": held.why if held else None,
        "standing": standing,
    }


def _edge_rows(mesh: Mesh, unreadable: Troubles, name: str = "") -> list[dict[str, Any]]:
    rows = []
    for edge in mesh.begun_edges(name):
        try:
            rows.append(edge_row(mesh, edge))
        except OSError as error:
            unreadable.append(trouble(edge.key, error))
    return [row for row in rows if row["turn"] or row["lock"]]


def _nodes(mesh: Mesh, names: tuple[str, ...]) -> list[dict[str, Any]]:
    ratings, nodes = dots.ratings(mesh.place, names), []
    for name in names:
        member, (role, source) = mesh.place.member(name), memory.role(mesh, name)
        nodes.append(
            {
                "name": name,
                "nick": member.nick if member else None,
                "human": name in mesh.topology.humans,
                "role": role or None,
                "role_from": source or None,
                "neighbours": list(mesh.topology.neighbours(name)),
                "dots": asdict(ratings[name]),
            }
        )
    return nodes


def graph(mesh: Mesh, unreadable: Troubles) -> dict[str, Any]:
    """`links` are all the edges, and `edges` the rows of those that have begun."""
    topology = mesh.topology
    return {
        "topology": topology.name,
        "description": topology.description,
        "file": topology.path,
        "diameter": topology.diameter,
        "nodes": _nodes(mesh, topology.everyone),
        "links": [{"edge": edge_id(*pair), "participants": sorted(pair)} for pair in topology.pairs],
        "edges": _edge_rows(mesh, unreadable),
    }


def _each(root: Root, unreadable: Troubles, read: Callable[[Mesh], list[T]]) -> list[T]:
    """What `read` gives for each topology in use, end to end."""
    found: list[T] = []
    try:
        names = Place(conversations_of(root)).topology_files()
        place = Place.of(root) if names else Place(conversations_of(root))
    except (Refusal, OSError) as error:
        unreadable.append(trouble("*", error))
        return found
    for name in names:
        try:
            found += read(place.mesh(name))
        except (Refusal, OSError) as error:
            unreadable.append(trouble(name, error))
    return found


def edges(root: Root) -> dict[str, Any]:
    """`edges`: a row for each conversation that has begun, the parked ones last."""
    unreadable: Troubles = []
    rows = _each(root, unreadable, lambda mesh: _edge_rows(mesh, unreadable))
    return {
        "edges": sorted(rows, key=lambda row: (row["turn"] == PARKED, row["since"] or "")),
        "unreadable": unreadable,
    }


def graphs(root: Root) -> dict[str, Any]:
    """`topologies`: all that it takes to draw each."""
    unreadable: Troubles = []
    return {"topologies": _each(root, unreadable, lambda mesh: [graph(mesh, unreadable)]), "unreadable": unreadable}


def agent(root: Root, nick: str) -> dict[str, Any]:
    """`seats`: for each topology that it is on, its role, dots, neighbours and edges, with `rating` in words."""
    unreadable: Troubles = []

    def seat(mesh: Mesh) -> list[dict[str, Any]]:
        name = mesh.topology.find(nick)
        if not name or mesh.place.name_for(nick).lower() != name.lower():
            return []
        (node,) = _nodes(mesh, (name,))
        more = {"rating": dots.in_words(dots.Rating(**node["dots"])), "edges": _edge_rows(mesh, unreadable, name)}
        return [{"topology": mesh.topology.name, **node, **more}]

    return {"seats": _each(root, unreadable, seat), "unreadable": unreadable}


def search(root: Root, words: str, limit: int) -> dict[str, Any]:
    """The newest `hits` that hold every word, and their `total`. No words find nothing."""
    unreadable: Troubles = []
    begun = _each(root, unreadable, Mesh.begun_edges) if words.strip() else []
    found = searching.grep(begun, searching.patterns(words) if begun else [], limit)
    return found | {"unreadable": unreadable + found["unreadable"]}
