"""Watch edges and take turns unattended. `MeshService` does so for a coop's launched agents, on the host's watcher."""

import logging
import os
import queue
import threading
import time
from collections.abc import Iterable, Iterator

from coop_substrate.formats.errors import Refusal
from coop_substrate.mesh import delays, locks, turn_runner
from coop_substrate.mesh.edge import Edge
from coop_substrate.mesh.store import Mesh, MeshStore, conversations_of
from coop_substrate.mesh.topology_files import USERS_FILE
from coop_substrate.mesh.turn_runner import MeshTurnOutcome
from coop_substrate.rooms.watcher import POLL_SECONDS
from coop_substrate.roster.paths import Root
from coop_substrate.runner.daemon import drain
from coop_substrate.system.files import signature
from coop_substrate.system.log_once import LogOnce

log = logging.getLogger("coop")

RETRY_SECONDS = 2.0
# Two changes within one tick of a file system's clock look like one, so all is read afresh this often.
_RECHECK_SECONDS = 10.0


class _TurnCache:
    """A cache of whose turn each edge is. An edge where nothing has happened costs one `stat`."""

    def __init__(self) -> None:
        self._seen: dict[str, tuple[object, str]] = {}
        self._recheck_at = 0.0

    def holder(self, edge: Edge) -> str:
        """Return whose turn it is. Empty while the edge is locked."""
        if time.monotonic() > self._recheck_at:
            self._seen, self._recheck_at = {}, time.monotonic() + _RECHECK_SECONDS
        current = signature(edge.folder)
        if edge.folder not in self._seen or self._seen[edge.folder][0] != current:
            locks.clear_stale(edge)
            if os.path.lexists(edge.lock_file):
                return ""
            self._seen[edge.folder] = (current, edge.turn())
        return self._seen[edge.folder][1]


class MeshService:
    """The host's service that takes launched agents' mesh turns.

    While the coop has no conversations folder, a notice costs it one `stat`.
    """

    def __init__(self, root: Root) -> None:
        self._root = root
        self._news: queue.SimpleQueue[str | None] = queue.SimpleQueue()  # A nick whose turn ended; None for a notice.
        self._stop = threading.Event()
        self._settings: object = None
        self._meshes: dict[str, Mesh] = {}
        self._turn_cache = _TurnCache()
        self._complaints = LogOnce("mesh: ")
        self._busy: dict[str, threading.Thread] = {}
        self._tried: dict[str, tuple[str, float]] = {}  # By edge: for whom, and when to try again.
        self._looked_at = float("-inf")

    def notice(self, rooms: set[str]) -> None:
        if os.path.isdir(conversations_of(self._root)):
            self._news.put(None)

    def stop(self) -> None:
        self._stop.set()
        self._news.put(None)

    def run(self) -> None:
        """Take turns as they fall due, until `stop`. Turns still running then are ended and reported."""
        try:
            while True:
                ended = list(filter(None, drain(self._news, None)))
                if self._stop.is_set():
                    return
                for name in ended:
                    self._busy.pop(name).join()
                if ended or time.monotonic() - self._looked_at > POLL_SECONDS:  # Busy rooms bring many notices.
                    self._looked_at = time.monotonic()
                    self._look()
        finally:
            self._stop.set()
            for thread in self._busy.values():
                thread.join()

    def _reload(self) -> None:
        """Reload the settings if they have changed. A topology with a mistake in it keeps its last good form."""
        files = MeshStore(conversations_of(self._root)).topology_files()
        folders = [conversations_of(self._root), *(os.path.dirname(os.path.realpath(file)) for file in files.values())]
        paths = [self._root.config, *files.values(), *(os.path.join(folder, USERS_FILE) for folder in folders)]
        if (settings := [(path, signature(path)) for path in paths]) == self._settings:
            return
        self._settings = settings
        store, meshes = MeshStore.of(self._root), {}
        for name in files:
            try:
                meshes[name] = store.mesh(name)
            except (Refusal, OSError) as error:
                self._complaints.about(name, error)
                meshes |= {name: Mesh(store, self._meshes[name].topology)} if name in self._meshes else {}
        self._meshes = meshes

    def _look(self) -> None:
        try:
            self._reload()
        except (Refusal, OSError) as error:
            self._complaints.about("settings", error)
        due = []
        for mesh in self._meshes.values():
            try:
                due += list(self._due(mesh))
            except OSError as error:
                self._complaints.about(mesh.topology.name, error)
        # The edge that has gone longest without a try comes first, so a lively one starves no other.
        for mesh, edge, name in sorted(due, key=lambda candidate: self._tried.get(candidate[1].key, ("", 0))[1]):
            if name.lower() not in self._busy:
                thread = threading.Thread(target=self._take_turn, args=(mesh, edge, name), name=f"mesh {name}")
                self._busy[name.lower()] = thread
                thread.start()

    def _due(self, mesh: Mesh) -> Iterator[tuple[Mesh, Edge, str]]:
        for edge in mesh.begun_edges():
            try:
                name = self._turn_cache.holder(edge)
                tried_for, again_at = self._tried.get(edge.key, ("", 0))
                if name in edge.participants and (tried_for != name or again_at <= time.monotonic()):
                    if turn_runner.runs_unattended(mesh, name):
                        yield mesh, edge, name
            except (Refusal, OSError) as error:
                self._complaints.about(edge.key, error)

    def _take_turn(self, mesh: Mesh, edge: Edge, name: str) -> None:
        """Take one turn on a worker thread. Errors are logged, so that one agent's failure stops no other."""
        pause_seconds = RETRY_SECONDS
        try:
            outcome = turn_runner.take_turn(mesh, edge, name, self._stop, retry=False)
            if outcome and outcome.state == "replied":
                log.info("mesh: %s took its turn on %s", name, edge.key)
                pause_seconds = 0
                for other in mesh.begun_edges(edge.other(name)):  # This may be the answer that one of them waits for.
                    self._tried[other.key] = ("", self._tried.get(other.key, ("", 0))[1])
            self._complaints.about(edge.key, str(outcome) if outcome and outcome.state in ("held", "failed") else "")
        except Exception as error:
            self._complaints.about(edge.key, error)
        finally:
            self._tried[edge.key] = (name, time.monotonic() + pause_seconds)
            self._news.put(name.lower())


def _my_edges(mesh: Mesh, me: str, peers: Iterable[str]) -> list[Edge]:
    return [mesh.edge(me, peer) for peer in peers] or mesh.begun_edges(me)


def arrivals(mesh: Mesh, me: str, peers: list[str], stop: threading.Event) -> Iterator[Edge]:
    """Yield each edge on which it is the turn of `me`, now and whenever it becomes so. This changes nothing."""
    seen: dict[str, object] = {}
    told: dict[str, str] = {}
    while not stop.is_set():
        for edge in _my_edges(mesh, me, peers):
            if (current := signature(edge.turn_file)) != seen.get(edge.id):
                seen[edge.id] = current
                if edge.turn() == me and (answering := delays.turn_key(edge)) != told.get(edge.id):
                    told[edge.id] = answering
                    if not edge.is_parked_by_peer_of(me):
                        yield edge
        stop.wait(POLL_SECONDS)


def keep_running(mesh: Mesh, me: str, peers: list[str], stop: threading.Event) -> Iterator[MeshTurnOutcome]:
    """Take one agent's turns until `stop`. A delay is reported once."""
    turn_cache, complaints = _TurnCache(), LogOnce("mesh: ")
    again_at: dict[str, float] = {}
    told: dict[tuple[str, str], str] = {}
    while not stop.is_set():
        for edge in _my_edges(mesh, me, peers):
            try:
                if turn_cache.holder(edge) != me or again_at.get(edge.id, 0) > time.monotonic():
                    continue
                again_at[edge.id] = time.monotonic() + RETRY_SECONDS
                for outcome in turn_runner.run(mesh, edge, me, stop, retry=False):
                    key = (outcome.agent, outcome.edge.id)
                    if outcome.state == "replied" or told.get(key) != outcome.why:
                        yield outcome
                    told[key] = outcome.why
                    again_at[edge.id] = 0 if outcome.state == "replied" else time.monotonic() + RETRY_SECONDS
            except (Refusal, OSError) as error:
                complaints.about(edge.id, error)
        stop.wait(POLL_SECONDS)
