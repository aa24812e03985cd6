"""Work out who is running `coop mesh`, and on which topology. Anything ambiguous is refused, never guessed."""

import os
from dataclasses import dataclass
from itertools import takewhile

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed, same
from coop_substrate.mesh.edge import Edge
from coop_substrate.mesh.processes import ProcessId, ancestors, is_a_cli
from coop_substrate.mesh.sessions import Session, check_not_posing
from coop_substrate.mesh.store import Mesh, MeshStore
from coop_substrate.mesh.topology import mesh_name
from coop_substrate.roster.identity import NAME_FILE, from_name_file


@dataclass(frozen=True)
class Me:
    """The participant that this command runs as, with its topology and session."""

    mesh: Mesh
    name: str
    session: Session
    source: str  # Where the name came from.

    def edge(self, peer: str) -> Edge:
        """Return the edge to `peer`. Refuse unless it is a neighbour, naming another topology where it is one."""
        store = self.mesh.store
        for other in () if self.mesh.topology.find(peer) else store.topology_files():
            try:
                there = store.mesh(other).topology
                there.neighbour(there.named(self.name), peer)
            except Refusal:
                continue
            raise Refusal(
                "unknown_agent",
                f"{peer} is on the topology {other}, and you are on {self.mesh.topology.name}. "
                f"Write `coop mesh --topology {other} ...`.",
                candidates=sorted(self.mesh.topology.everyone),
            )
        return self.mesh.edge(self.name, peer)


def _from_record(session: Session) -> tuple[Session, str, str, str] | None:
    if not (record := session.record()):
        return None
    file = record.get("topology_file")
    topology = file if isinstance(file, str) and os.path.isfile(file) else record["topology"]
    return session, record["agent"], topology, "session"


def _claimed_identity(store: MeshStore, topology_given: bool) -> tuple[Session, str, str, str] | None:
    """Find the identity that the session record, the environment or the name file claims.

    Return the session, the name, the topology if one is named, and the source of the claim.
    """
    session, environ = Session.current(store), os.environ
    name, topology, nick = (environ.get(key, "") for key in ("AGENT_NAME", "AGENT_TOPOLOGY", "COOP_NICK"))
    if nick and environ.get("COOP_LAUNCHED"):  # Anything else that it has was inherited from whoever ran the host.
        return session, nick, topology if same(name, mesh_name(nick)) else "", "COOP_NICK"
    recorded = _from_record(session)
    # A COOP_NICK set since `init`, as in `COOP_NICK=scout coop mesh run`, is more recent, so it wins.
    if recorded and (nick in ("", session.record().get("coop_nick")) or same(mesh_name(nick), recorded[1])):
        return recorded
    if (name and not topology and not topology_given) or (topology and not name and not nick):
        raise Refusal("no_identity", "Only one of AGENT_NAME and AGENT_TOPOLOGY is set. Set both, or neither.")
    if name or nick:
        return session, name or nick, topology, "AGENT_NAME" if name else "COOP_NICK"
    file = {key: value.partition(" #")[0].strip("\"' ") for key, value in from_name_file().items()}
    if file.get("name"):
        return session, file["name"], file.get("topology", ""), NAME_FILE
    # A pipeline inside $(...), or `timeout`, stands between us and the shell in which `init` was run.
    # An agent's CLI is no such go-between: it must not take the name of the shell that started it.
    between = takewhile(lambda ancestor: not is_a_cli(ancestor[1]), ancestors())
    outer = (Session(store, f"pid:{pid}", ProcessId.of(pid)) for pid, _ in between)
    return next(filter(None, map(_from_record, outer)), None) if session.key.startswith("pid:") else None


def choose_mesh(store: MeshStore, name: str = "") -> Mesh:
    """Return the only topology in use, or the only one with a participant called `name`. Refuse if several fit."""
    meshes = [store.mesh(known) for known in store.topology_files()]
    fitting = [mesh for mesh in meshes if not name or mesh.topology.find(name)] or meshes
    if len(fitting) == 1:
        return fitting[0]
    if not fitting:
        raise Refusal(
            "no_mesh",
            f"No topology is in use in {store.folder}. Make one with `coop mesh create pair NICK NICK`, "
            "or write `coop mesh --topology NAME|FILE ...`.",
        )
    names = [mesh.topology.name for mesh in fitting]
    raise Refusal(
        "ambiguous_name",
        f"Several topologies are in use: {listed(names)}. Say which, with `coop mesh --topology NAME ...`.",
        candidates=names,
    )


def find_mesh(store: MeshStore, topology: str | None) -> Mesh:
    """Find the topology for a command that needs no identity. If there is an identity, it decides which."""
    if topology:
        return store.mesh(topology)
    _, name, named, _ = _claimed_identity(store, False) or (None, "", "", "")
    return store.mesh(named) if named else choose_mesh(store, name)


def find_me(store: MeshStore, topology: str | None) -> Me:
    if not (claim := _claimed_identity(store, bool(topology))):
        raise Refusal(
            "no_identity",
            "The mesh does not know who you are. Run `coop mesh init NAME`, set AGENT_NAME and AGENT_TOPOLOGY, "
            f"or write `name:` and `topology:` in a file {NAME_FILE}.",
        )
    session, nick, named, source = claim
    mesh = store.mesh(topology or named) if topology or named else choose_mesh(store, nick)
    name = mesh.topology.named(store.name_for(nick))
    check_not_posing(mesh, name)
    return Me(mesh, name, session, source)


def recorded_session(store: MeshStore) -> Session | None:
    """Return the session whose record names the caller, if that is where the caller's name comes from."""
    claim = _claimed_identity(store, True)
    return claim[0] if claim and claim[3] == "session" else None
