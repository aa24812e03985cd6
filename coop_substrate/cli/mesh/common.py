"""Helpers for every mesh command: find the caller and the topology, and print the answer."""

from argparse import Namespace
from collections.abc import Iterable, Mapping

from coop_substrate.cli import output
from coop_substrate.formats.text import indented, one_line
from coop_substrate.mesh import identity, sessions
from coop_substrate.mesh.edge import Edge
from coop_substrate.mesh.identity import Me
from coop_substrate.mesh.sections import Section
from coop_substrate.mesh.store import Mesh, MeshStore


def find_mesh(arguments: Namespace) -> Mesh:
    return identity.find_mesh(MeshStore.find(arguments.conversations), arguments.topology)


def reader(arguments: Namespace) -> Me:
    """Identify the caller of a command that only reads."""
    return identity.find_me(MeshStore.find(arguments.conversations), arguments.topology)


def writer(arguments: Namespace) -> Me:
    """Identify the caller of a command that writes. Refuse a name that is live in another session."""
    me = reader(arguments)
    sessions.check_free(me.session, me.name)
    return me


def edges_asked_for(arguments: Namespace) -> list[Edge]:
    return [reader(arguments).edge(arguments.peer)] if arguments.peer else find_mesh(arguments).begun_edges()


def answer(arguments: Namespace, result: Mapping[str, object], *lines: str) -> None:
    output.print_result(arguments, "\n".join(lines), **result)


def format_sections(sections: Iterable[Section]) -> list[str]:
    """Format sections for the terminal. Bodies are indented, so that none can pose as a heading."""
    return [
        f"{section.author}  {section.at}  {one_line(section.topic, 200)}{section.arrow and '  → ' + section.arrow}\n"
        f"    {indented(section.body)}\n"
        for section in sections
    ]
