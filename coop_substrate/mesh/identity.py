"""Who is running `coop mesh`, and on which topology. It never guesses."""

import os
from dataclasses import dataclass
from itertools import takewhile

from coop_substrate.errors import Refusal
from coop_substrate.identity import NAME_FILE, from_name_file
from coop_substrate.mesh.edge import Edge
from coop_substrate.mesh.place import Mesh, Place
from coop_substrate.mesh.processes import Owner, ancestors, is_a_cli
from coop_substrate.mesh.sessions import Session, check_not_posing
from coop_substrate.mesh.topology import mesh_name
from coop_substrate.names import listed, same


@dataclass(frozen=True)
class Me:
    mesh: Mesh
    name: str
    session: Session
    source: str  # Where the name came from.

    def edge(self, peer: str) -> Edge:
        """Refuses unless `peer` is a neighbour, naming another topology if it is one there."""
        place = self.mesh.place
        for other in () if self.mesh.topology.find(peer) else place.topology_files():
            try:
                there = place.mesh(other).topology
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


def _claim(place: Place, topology_given: bool) -> tuple[Session, str, str, str] | None:
    """The session, the name, the topology if one is named, and the source."""
    session, environ = Session.current(place), os.environ
    name, topology, nick = (environ.get(key, "") for key in ("AGENT_NAME", "AGENT_TOPOLOGY", "COOP_NICK"))
    if nick and environ.get("COOP_LAUNCHED"):  # Anything else that it has was inherited from whoever ran the host.
        return session, nick, topology if same(name, mesh_name(nick)) else "", "COOP_NICK"
    recorded = _from_record(session)
    # A COOP_NICK set since `init`, as in `COOP_NICK=scout coop mesh run`, is the more recent word.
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
    outer = (Session(place, f"pid:{pid}", Owner.of(pid)) for pid, _ in between)
    return next(filter(None, map(_from_record, outer)), None) if session.key.startswith("pid:") else None


def choose_mesh(place: Place, name: str = "") -> Mesh:
    """The only topology in use, or the only one that has this name. It never picks among several."""
    meshes = [place.mesh(known) for known in place.topology_files()]
    fitting = [mesh for mesh in meshes if not name or mesh.topology.find(name)] or meshes
    if len(fitting) == 1:
        return fitting[0]
    if not fitting:
        raise Refusal(
            "no_mesh",
            f"No topology is in use in {place.folder}. Make one with `coop mesh create pair NICK NICK`, "
            "or write `coop mesh --topology NAME|FILE ...`.",
        )
    names = [mesh.topology.name for mesh in fitting]
    raise Refusal(
        "ambiguous_name",
        f"Several topologies are in use: {listed(names)}. Say which, with `coop mesh --topology NAME ...`.",
        candidates=names,
    )


def find_mesh(place: Place, topology: str | None) -> Mesh:
    """For commands that need no identity. If there is one, it settles which topology is meant."""
    if topology:
        return place.mesh(topology)
    _, name, named, _ = _claim(place, False) or (None, "", "", "")
    return place.mesh(named) if named else choose_mesh(place, name)


def find_me(place: Place, topology: str | None) -> Me:
    if not (claim := _claim(place, bool(topology))):
        raise Refusal(
            "no_identity",
            "The mesh does not know who you are. Run `coop mesh init NAME`, set AGENT_NAME and AGENT_TOPOLOGY, "
            f"or write `name:` and `topology:` in a file {NAME_FILE}.",
        )
    session, nick, named, source = claim
    mesh = place.mesh(topology or named) if topology or named else choose_mesh(place, nick)
    name = mesh.topology.named(place.name_for(nick))
    check_not_posing(mesh, name)
    return Me(mesh, name, session, source)


def recorded_session(place: Place) -> Session | None:
    """The session whose record names me, if that is where my name comes from."""
    claim = _claim(place, True)
    return claim[0] if claim and claim[3] == "session" else None
