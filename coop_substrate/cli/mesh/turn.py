"""`coop mesh turn`. Every step prints the edge's state afterwards."""

from argparse import Namespace

from coop_substrate.cli.mesh.common import answer, reader, writer
from coop_substrate.mesh import locks, overview, turns
from coop_substrate.mesh.edge import Edge
from coop_substrate.mesh.identity import Me


def _open(arguments: Namespace) -> tuple[Me, Edge]:
    locks.check_not_inside_a_turn()
    me = writer(arguments)
    return me, me.edge(arguments.peer)


def _report(arguments: Namespace, me: Me, edge: Edge, *lines: str, **more: object) -> None:
    row = overview.edge_row(me.mesh, edge)
    answer(arguments, row | {"transcript": edge.transcript_file} | more, f"{edge.id}: {row['standing']}", *lines)


def init(arguments: Namespace) -> None:
    me, edge = _open(arguments)
    turns.begin(me, edge, arguments.first or me.name)
    _report(arguments, me, edge)


def peek(arguments: Namespace) -> None:
    me = reader(arguments)
    edge = me.edge(arguments.peer)
    _report(arguments, me, edge, f"Transcript: {edge.transcript_file}")


def lock(arguments: Namespace) -> None:
    me, edge = _open(arguments)
    turns.lock(me, edge)
    _report(arguments, me, edge, f"Transcript: {edge.transcript_file}")


def flip(arguments: Namespace) -> None:
    me, edge = _open(arguments)
    turns.flip(me, edge, arguments.next)
    _report(arguments, me, edge)


def park(arguments: Namespace) -> None:
    me, edge = _open(arguments)
    turns.park(me, edge)
    _report(arguments, me, edge)


def resume(arguments: Namespace) -> None:
    me, edge = _open(arguments)
    turns.resume(me, edge, arguments.first or me.name)
    _report(arguments, me, edge)


def unlock(arguments: Namespace) -> None:
    me, edge = _open(arguments)
    turns.unlock(me, edge, force_stale=arguments.force_stale)
    _report(arguments, me, edge)


def recover(arguments: Namespace) -> None:
    me, edge = _open(arguments)
    repairs = turns.recover(me, edge, apply=arguments.apply)
    message = f"{'Done' if arguments.apply else '--apply would'}: {'; '.join(repairs)}."
    applied = arguments.apply and bool(repairs)
    _report(arguments, me, edge, message if repairs else "Nothing needs repair.", repairs=repairs, applied=applied)
