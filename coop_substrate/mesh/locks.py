"""An edge's lock, in the form that agent-chat honours: a file that names a process.

The lock outlives a killed writer. That is the sign that the turn file may lag behind the last arrow, so
whoever clears such a lock first corrects the turn file.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import quote, unquote

from coop_substrate.formats.errors import Refusal
from coop_substrate.mesh import hosts
from coop_substrate.mesh.edge import Edge
from coop_substrate.mesh.json_files import timestamp
from coop_substrate.mesh.processes import ProcessId
from coop_substrate.mesh.topology import NAME, PARKED
from coop_substrate.system.files import read_plain, remove, write_atomic
from coop_substrate.system.nofollow import Folder

INSIDE_A_TURN = "AGENT_CHAT_INSIDE_LLM_CALL"
# The turn flips a moment before the lock goes, so a prompt answer can meet the lock of a write that is ending.
LOCK_WAIT_SECONDS = 2.0
_ONE_WRITE = "eph:"


@dataclass(frozen=True)
class EdgeLock:
    """The parsed content of an edge's lock file."""

    text: str
    agent: str = ""  # Empty, with no owner, if the file can't be understood.
    owner: ProcessId | None = None
    session: str = ""

    def is_stale(self) -> bool:
        return self.owner is not None and self.owner.is_gone()

    def belongs_to(self, agent: str, session: str, owner: ProcessId) -> bool:
        mine = self.owner is not None and self.owner.is_here() and self.agent.lower() == agent.lower()
        return mine and (self.session == session if self.session else self.owner in (owner, owner._replace(started=0)))

    def as_result(self) -> dict[str, object]:
        host, pid, _ = self.owner or (None, None, None)
        return {"agent": self.agent or None, "host": host, "pid": pid, "stale": self.is_stale()}

    def __str__(self) -> str:
        if not self.owner:
            return "a lock file that can't be read"
        where = "" if self.owner.is_here() else f" on {self.owner.host}"
        return f"{self.agent}, process {self.owner.pid}{where}{', which has ended' if self.is_stale() else ''}"


def read_lock(edge: Edge) -> EdgeLock | None:
    try:
        text = read_plain(edge.lock_file).decode(errors="replace").strip()
    except FileNotFoundError:
        return None
    if found := re.fullmatch(rf"({NAME})@([^:\s]+):(\d{{1,18}})(?::(\d{{1,18}}))?(?::(\S+))? \S+", text):
        host = hosts.present_name(edge.conversations, found[2])
        return EdgeLock(text, found[1], ProcessId(host, int(found[3]), int(found[4] or 0)), unquote(found[5] or ""))
    return EdgeLock(text)


def refusal_for_lock(edge: Edge, lock: EdgeLock, me: str) -> Refusal:
    if lock.is_stale() or not lock.owner:
        advice = f"`coop mesh turn unlock {edge.other(me)} --force-stale` clears it."
    elif lock.owner.is_here():
        advice = "Try again when it has finished."
    else:
        advice = f"If that process has ended, delete {edge.lock_file}."
    return Refusal(
        "edge_locked", f"{edge.id} is locked by {lock}. Nothing was changed. {advice}", lock=lock.as_result()
    )


def check_not_inside_a_turn() -> None:
    if os.environ.get(INSIDE_A_TURN) == "1":
        raise Refusal(
            "inside_turn",
            "This runs inside a mesh turn, whose final text is the reply. Nothing was changed. "
            'To ask another neighbour, put <dispatch peer="NAME">the question</dispatch> in that text.',
        )


@contextmanager
def guard_lock_file(edge: Edge) -> Iterator[None]:
    """Keep our other processes out while this one reads the lock file and acts on what it says."""
    os.makedirs(edge.folder, exist_ok=True)
    with Folder.open(edge.folder) as folder:
        folder.lock()
        yield


def _write(edge: Edge, agent: str, session: str, owner: ProcessId, *, replace: bool) -> None:
    hosts.claim_name(edge.conversations)
    key = quote(session, safe="!*'()")
    text = f"{agent}@{owner.host}:{owner.pid}:{owner.started}:{key} {timestamp()}\n"
    write_atomic(edge.lock_file, text, durable=False, replace=replace)


def create(edge: Edge, agent: str, session: str, owner: ProcessId) -> bool:
    """Create the lock file atomically, so that it is never seen empty. Return False if one exists."""
    try:
        _write(edge, agent, session, owner, replace=False)
    except FileExistsError:
        return False
    return True


def corrected_turn(edge: Edge, lock: EdgeLock | None) -> str:
    """Return whom the turn file should name, if an interrupted write left it out of date. Otherwise empty.

    agent-chat parks an edge without writing a section, which does not count as out of date.
    """
    last, arrow, turn = edge.last(), edge.arrow(), edge.turn()
    if not last or not arrow:
        return PARKED if turn and not edge.holder_named(turn) else ""
    under_this_lock = lock is not None and last.at[:19] >= lock.text.rpartition(" ")[2][:19]
    interrupted = last.is_by(turn) or not edge.holder_named(turn) or under_this_lock
    return arrow if interrupted and arrow != turn else ""


def clear_stale(edge: Edge, only_of: str = "") -> None:
    """Remove a killed writer's lock, after correcting the turn file.

    Do nothing unless the lock is stale and, if `only_of` is given, belongs to that agent.
    """
    if os.path.lexists(edge.lock_file):
        with guard_lock_file(edge):
            lock = read_lock(edge)
            if lock and lock.is_stale() and only_of.lower() in ("", lock.agent.lower()):
                if holder := corrected_turn(edge, lock):
                    edge.set_turn(holder)
                remove(edge.lock_file)


def _acquire(edge: Edge, agent: str, session: str, owner: ProcessId | None) -> EdgeLock | None:
    """Acquire the lock for one write. Return the session's own lock, if that was there and is now borrowed."""
    key, this = _ONE_WRITE + os.urandom(8).hex(), ProcessId.of(os.getpid())
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        with guard_lock_file(edge):
            lock = read_lock(edge)
            if not lock and create(edge, agent, key, this):
                return None
            if lock and owner and lock.belongs_to(agent, session, owner):
                _write(edge, agent, key, this, replace=True)
                return lock
        if lock and (not lock.session.startswith(_ONE_WRITE) or lock.is_stale() or time.monotonic() > deadline):
            raise refusal_for_lock(edge, lock, agent)
        time.sleep(0.01)


@contextmanager
def holding(edge: Edge, agent: str, session: str = "", owner: ProcessId | None = None) -> Iterator[None]:
    """Lock the edge in this process's name. Refuse if anyone else has the lock, stale or not.

    A lock that `session` took by hand is used up by a write, and left as it was by a refusal.
    """
    check_not_inside_a_turn()
    clear_stale(edge, only_of=agent)
    borrowed = _acquire(edge, agent, session, owner)
    try:
        before = edge.last()
        try:
            yield
        except BaseException:
            with suppress(OSError):
                if edge.last() != before and (arrow := edge.arrow()):
                    edge.set_turn(arrow)
            raise
        borrowed = None
    finally:
        if borrowed:
            write_atomic(edge.lock_file, borrowed.text + "\n", durable=False)
        else:
            remove(edge.lock_file)
