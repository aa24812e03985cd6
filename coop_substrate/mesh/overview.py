"""The mesh as plain data, for read-only views.

Nothing here writes. The overviews raise for nothing that is on disk: a coop with no mesh
gives empty lists, and what could not be read is in `unreadable`, as `what`, `code` and `reason`.
"""

import os
from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any, TypeVar

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import one_line
from coop_substrate.formats.times import format_duration, iso, read_iso
from coop_substrate.mesh import delays, locks, memory, peer_ratings, relay, sessions
from coop_substrate.mesh import search as searching
from coop_substrate.mesh.archive_store import history
from coop_substrate.mesh.edge import Edge
from coop_substrate.mesh.search import read_error
from coop_substrate.mesh.store import Mesh, MeshStore, conversations_of
from coop_substrate.mesh.topology import PARKED, edge_id
from coop_substrate.roster.paths import Root
from coop_substrate.system import clock

ReadErrors = list[dict[str, str]]
T = TypeVar("T")


def why_unattended(mesh: Mesh, name: str) -> str:
    """Explain why this participant's turn may never be taken. Empty if somebody can be expected to take it."""
    if not mesh.store.roster or name in mesh.topology.humans or mesh.store.member(name):
        return ""
    return "" if sessions.presence(mesh.store, name) else f"{name} is not in the coop, and no session has that name"


def edge_row(mesh: Mesh, edge: Edge) -> dict[str, Any]:
    """Describe an edge's state as a JSON row.

    `turn` is a participant, "parked", or None before the edge has begun. `standing` is the status text.
    """
    turn, last, lock = edge.turn(), edge.last(), locks.read_lock(edge)
    since = read_iso(last.at) if last and turn and edge.holder_named(last.arrow) == turn else None
    if turn and not since:
        since = datetime.fromtimestamp(os.stat(edge.turn_file).st_mtime, UTC)
    waiting = relay.unanswered(mesh, edge, turn) if turn in edge.participants else []
    delay = delays.read(edge) if not lock or lock.is_stale() else None
    status = PARKED if turn == PARKED else f"{turn}'s turn" if turn else "not begun"
    status = status if not turn or edge.holder_named(turn) else f'its turn file says "{one_line(turn)}"'
    status += f" for {format_duration(clock.now() - since)}" if since else ""
    status += f", waiting for {', '.join(waiting)}" if waiting else ""
    if waiting and any(relay.undelivered(mesh, edge, turn).values()):
        status += " (queued until that edge is free)"
    status += f"; {why}" if turn in edge.participants and (why := why_unattended(mesh, turn)) else ""
    status += f"; locked by {one_line(str(lock), 200)}" if lock else ""
    status += f"; {'stalled' if delay.stalled else 'held'}: {one_line(str(delay.why), 300)}" if delay else ""
    return {
        "topology": edge.topology,
        "edge": edge.id,
        "participants": edge.participants,
        "turn": turn or None,
        "since": iso(since) if since else None,
        "waiting_for": waiting,
        "lock": lock.as_result() if lock else None,
        "held": delay.why if delay else None,
        "standing": status,
    }


def _edge_rows(mesh: Mesh, unreadable: ReadErrors, name: str = "") -> list[dict[str, Any]]:
    rows = []
    for edge in mesh.begun_edges(name):
        try:
            rows.append(edge_row(mesh, edge))
        except (Refusal, OSError) as error:
            unreadable.append(read_error(edge.key, error))
    return [row for row in rows if row["turn"] or row["lock"]]


def _nodes(mesh: Mesh, names: tuple[str, ...]) -> list[dict[str, Any]]:
    ratings, nodes = peer_ratings.compute_ratings(mesh.store, names), []
    for name in names:
        member, (role, source) = mesh.store.member(name), memory.role(mesh, name)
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


def graph(mesh: Mesh, unreadable: ReadErrors) -> dict[str, Any]:
    """Describe one topology. `links` lists all its edges, and `edges` has the rows of those that have begun."""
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


def _for_each_mesh(root: Root, unreadable: ReadErrors, read: Callable[[Mesh], list[T]]) -> list[T]:
    """Call `read` on each topology in use and concatenate the results. Failures are added to `unreadable`."""
    found: list[T] = []
    try:
        names = MeshStore(conversations_of(root)).topology_files()
        store = MeshStore.of(root) if names else MeshStore(conversations_of(root))
    except (Refusal, OSError) as error:
        unreadable.append(read_error("*", error))
        return found
    for name in names:
        try:
            found += read(store.mesh(name))
        except (Refusal, OSError) as error:
            unreadable.append(read_error(name, error))
    return found


def edges(root: Root) -> dict[str, Any]:
    """Return a row under `edges` for each conversation that has begun, the parked ones last."""
    unreadable: ReadErrors = []
    rows = _for_each_mesh(root, unreadable, lambda mesh: _edge_rows(mesh, unreadable))
    return {
        "edges": sorted(rows, key=lambda row: (row["turn"] == PARKED, row["since"] or "")),
        "unreadable": unreadable,
    }


def graphs(root: Root) -> dict[str, Any]:
    """Return, under `topologies`, all that is needed to draw each topology."""
    unreadable: ReadErrors = []
    return {
        "topologies": _for_each_mesh(root, unreadable, lambda mesh: [graph(mesh, unreadable)]),
        "unreadable": unreadable,
    }


def conversation(root: Root, topology: str, edge: str) -> dict[str, Any]:
    """Return an edge's row, with all that was said on it under `sections`. Refuse unless it has begun."""
    store = MeshStore.of(root)
    if topology in store.topology_files():
        mesh = store.mesh(topology)
        for begun in mesh.begun_edges():
            if begun.id == edge:
                return edge_row(mesh, begun) | {"sections": [said.as_result() for said in history(begun)]}
    raise Refusal("unknown_topology", f'No conversation "{one_line(edge)}" has begun on "{one_line(topology)}".')


def agent(root: Root, nick: str) -> dict[str, Any]:
    """Describe an agent on each topology that it is on, under `seats`.

    Each has its role, dots, neighbours and edges, and its `rating` as text.
    """
    unreadable: ReadErrors = []

    def seat(mesh: Mesh) -> list[dict[str, Any]]:
        name = mesh.topology.find(nick)
        if not name or mesh.store.name_for(nick).lower() != name.lower():
            return []
        (node,) = _nodes(mesh, (name,))
        more = {
            "rating": peer_ratings.describe_rating(peer_ratings.Rating(**node["dots"])),
            "edges": _edge_rows(mesh, unreadable, name),
        }
        return [{"topology": mesh.topology.name, **node, **more}]

    return {"seats": _for_each_mesh(root, unreadable, seat), "unreadable": unreadable}


def search(root: Root, words: str, limit: int) -> dict[str, Any]:
    """Search every topology. Return the newest `hits` that contain every word, and their `total`.

    An empty query finds nothing.
    """
    unreadable: ReadErrors = []
    begun = _for_each_mesh(root, unreadable, Mesh.begun_edges) if words.strip() else []
    found = searching.grep(begun, searching.patterns(words) if begun else [], limit)
    return found | {"unreadable": unreadable + found["unreadable"]}
