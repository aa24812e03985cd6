"""The separate steps of a mesh turn, for participants who write their sections by hand."""

import os

from coop_substrate.formats.errors import Refusal
from coop_substrate.mesh import locks
from coop_substrate.mesh.edge import Edge, NewSection
from coop_substrate.mesh.identity import Me
from coop_substrate.mesh.topology import PARKED, mesh_name
from coop_substrate.system.files import remove


def check_turn(edge: Edge, me: str, *also: str) -> None:
    """Refuse unless it is the turn of `me`, or the turn is one of `also`."""
    if (turn := edge.turn()) in (me, *also):
        return
    peer = edge.other(me)
    found = {
        peer: f"It is {peer}'s turn on {edge.id}. Nothing was changed. Wait with `coop mesh watch --notify --once`.",
        PARKED: f"{edge.id} is parked. Nothing was changed. `coop mesh turn resume {peer}` resumes it.",
        "": f"{edge.id} has not begun. Nothing was changed. Begin it with `coop mesh send {peer} TEXT`.",
    }
    damaged = f'The turn file of {edge.id} says "{turn}". Nothing was changed. See `coop mesh turn recover {peer}`.'
    raise Refusal("not_your_turn", found.get(turn, damaged), turn=turn or None)


def check_can_write(edge: Edge, me: str, *also: str) -> None:
    """Check the lock and turn before locking, so that a write out of turn is refused as such and changes nothing."""
    locks.check_not_inside_a_turn()
    locks.clear_stale(edge, only_of=me)
    if (lock := locks.read_lock(edge)) and lock.is_stale():
        raise locks.refusal_for_lock(edge, lock, me)
    check_turn(edge, me, *also)


def _holder(edge: Edge, name: str, *, or_parked: bool = False) -> str:
    holder = edge.holder_named(mesh_name(name))
    if not holder or (holder == PARKED and not or_parked):
        choices = " or ".join([*edge.participants, *([PARKED] if or_parked else [])])
        raise Refusal("bad_argument", f'"{name[:60]}" can\'t have the turn on {edge.id}. Write {choices}.')
    return holder


def _check_arrow(edge: Edge, me: str, holder: str) -> None:
    if edge.last() and (arrow := edge.arrow()) != holder:
        found = f"ends with → {arrow}" if arrow else "ends with no arrow, or leaves a code fence open"
        raise Refusal(
            "arrow_mismatch",
            f"The turn on {edge.id} can't go to {holder}: its last section {found}. Nothing was changed. "
            f"Append a section that ends with → {holder}, or use `coop mesh send {edge.other(me)} TEXT`.",
        )


def begin(me: Me, edge: Edge, first: str) -> None:
    first = _holder(edge, first)
    with locks.holding(edge, me.name, me.session.key, me.session.owner):
        if turn := edge.turn():
            raise Refusal("already_begun", f"{edge.id} has begun, and its turn is: {turn}. Nothing was changed.")
        _check_arrow(edge, me.name, first)
        edge.replace_text(edge.text())
        edge.set_turn(first)


def lock(me: Me, edge: Edge) -> None:
    """Lock the edge for this session, until `unlock` or until the session ends."""
    check_can_write(edge, me.name, "")
    with locks.guard_lock_file(edge):
        if not locks.create(edge, me.name, me.session.key, me.session.owner):
            _check_lock_is_mine(me, edge)
    if not os.path.exists(edge.transcript_file):
        edge.replace_text(edge.text())


def _check_lock_is_mine(me: Me, edge: Edge) -> None:
    if (found := locks.read_lock(edge)) and not found.belongs_to(me.name, me.session.key, me.session.owner):
        raise locks.refusal_for_lock(edge, found, me.name)


def flip(me: Me, edge: Edge, to: str) -> None:
    """Hand over the turn, which may only go where the last arrow points. The lock stays."""
    holder = _holder(edge, to, or_parked=True)
    check_can_write(edge, me.name, *([""] if edge.last() else []))
    with locks.guard_lock_file(edge):
        _check_lock_is_mine(me, edge)
        _check_arrow(edge, me.name, holder)
        edge.set_turn(holder)


def park(me: Me, edge: Edge) -> None:
    """Park the edge, appending a short section unless the last arrow says so already."""
    check_can_write(edge, me.name)
    with locks.holding(edge, me.name, me.session.key, me.session.owner):
        check_turn(edge, me.name)
        if edge.arrow() == PARKED:
            edge.set_turn(PARKED)
        else:
            edge.write(NewSection(me.name, "parked", "Nothing more for now.", PARKED))


def resume(me: Me, edge: Edge, first: str) -> None:
    """Resume a parked edge, giving the turn to `first`. Either participant may."""
    first = _holder(edge, first)

    def check_parked() -> None:
        if (turn := edge.turn()) != PARKED:
            found = f"it is {turn}'s turn" if turn else "it has not begun"
            raise Refusal("not_parked", f"{edge.id} is not parked: {found}. Nothing was changed.")

    locks.clear_stale(edge, only_of=me.name)
    check_parked()
    with locks.holding(edge, me.name):
        check_parked()
        edge.write(NewSection(me.name, "resumed", "Taking this up again.", first))


def unlock(me: Me, edge: Edge, *, force_stale: bool) -> None:
    """Release the lock, and hand over the turn if a section was appended without that. No lock is not an error."""
    if not locks.read_lock(edge):
        return
    with locks.guard_lock_file(edge):
        found = locks.read_lock(edge)
        if found and not (found.is_stale() and (force_stale or found.agent.lower() == me.name.lower())):
            if found.owner or not force_stale:
                _check_lock_is_mine(me, edge)
        if holder := locks.corrected_turn(edge, found):
            edge.set_turn(holder)
        remove(edge.lock_file)


def recover(me: Me, edge: Edge, *, apply: bool) -> list[str]:
    """List the repairs that an interrupted write needs, and make them if `apply`.

    Refuse while the writer may still be running.
    """
    if not os.path.isdir(edge.folder):
        return []
    with locks.guard_lock_file(edge):
        found = locks.read_lock(edge)
        if found and not found.is_stale():
            _check_lock_is_mine(me, edge)
        holder = locks.corrected_turn(edge, found)
        if apply and holder:
            edge.set_turn(holder)
        if apply:
            remove(edge.lock_file)
    return [*([f"set the turn to {holder}"] if holder else []), *([f"remove the lock of {found}"] if found else [])]
