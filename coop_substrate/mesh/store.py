"""Locate the conversations folder, its topologies, and the coop that they belong to, if any."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed, nearest
from coop_substrate.isolation import bundle
from coop_substrate.mesh import topology_files
from coop_substrate.mesh.edge import Edge
from coop_substrate.mesh.json_files import read_record
from coop_substrate.mesh.topology import NAME, Topology, edge_id, mesh_name
from coop_substrate.mesh.topology_files import SHIPPED, SHIPPED_FOLDER, USERS_FILE, file_in
from coop_substrate.roster.identity import find_root
from coop_substrate.roster.members import Member, Roster, load_roster
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import write_atomic
from coop_substrate.system.toml_file import read_edited

AGENT_CHAT_CONFIG = "~/.claude/data/agent-chat/config.json"


def conversations_of(root: Root) -> str:
    return os.path.join(root.path, "conversations")


@dataclass(frozen=True)
class MeshStore:
    """A conversations folder, with its coop and roster if it has them. The folder need not exist yet."""

    folder: str
    root: Root | None = None
    roster: Roster | None = None

    @classmethod
    def of(cls, root: Root) -> "MeshStore":
        return cls(conversations_of(root), root, load_roster(root))

    @classmethod
    def find(cls, given: str | None) -> "MeshStore":
        root = None
        with suppress(Refusal):
            root = find_root()
        if root and bundle.is_inside_sandbox(root):
            raise Refusal(
                "no_mesh",
                "The mesh can't be seen from inside a sandbox. The host takes your turns: "
                "the prompt holds the conversation, and your final text is the reply.",
            )
        root = root if root and os.path.exists(root.config) else None
        folder = given or os.environ.get("AGENT_CHAT_CONVERSATIONS_DIR") or (root and conversations_of(root))
        folder = folder or read_record(os.path.expanduser(AGENT_CHAT_CONFIG)).get("conversations_dir")
        if not folder or not isinstance(folder, str):
            raise Refusal(
                "no_mesh",
                "Found no coop and no conversations folder. Run this in a home, set COOP_ROOT, "
                "or write `coop mesh --conversations DIR ...`.",
            )
        return cls(os.path.abspath(os.path.expanduser(folder)), root, load_roster(root) if root else None)

    def path(self, *parts: str) -> str:
        return os.path.join(self.folder, *parts)

    def topology_files(self) -> dict[str, str]:
        """Map each topology in use to its file: the owner's files here, and shipped ones with conversations."""
        try:
            entries = sorted(os.listdir(self.folder))
        except FileNotFoundError:
            return {}
        own = [found[1] for entry in entries if (found := re.fullmatch(rf"agents\.({NAME})\.yaml", entry))]
        shipped = {name: file_in(SHIPPED_FOLDER, name) for name in SHIPPED if name in entries}
        return shipped | {name: file_in(self.folder, name) for name in own if name != "users"}

    def mesh(self, name_or_file: str) -> "Mesh":
        known = {name: file_in(SHIPPED_FOLDER, name) for name in SHIPPED} | self.topology_files()
        path = known.get(name_or_file) or os.path.abspath(os.path.expanduser(name_or_file))
        if not os.path.isfile(path):
            raise Refusal(
                "unknown_topology",
                f'"{name_or_file[:200]}" is neither a topology nor a file.{nearest(name_or_file, known)} '
                f"Known topologies: {listed(known)}.",
                candidates=sorted(known),
            )
        topology = self._parse(path, read_edited(path))
        if name_or_file in known and topology.name != name_or_file:  # Two files would share their conversations.
            raise Refusal("bad_config", f"{path} says `topology: {topology.name}`. Make that match the file's name.")
        return Mesh(self, topology)

    def _parse(self, path: str, source: str) -> Topology:
        """Parse a topology, together with its list of humans.

        That list is beside the topology's file, else in this folder. With no list, the owner is the only human.
        """
        for folder in (os.path.dirname(os.path.realpath(path)), self.folder):
            if os.path.exists(users := os.path.join(folder, USERS_FILE)):
                return topology_files.parse_topology(path, source, *topology_files.read_users(users))
        if self.roster:
            owner = mesh_name(self.roster.owner)
            return topology_files.parse_topology(path, source, (owner,), owner)
        return topology_files.parse_topology(path, source)

    def create(self, shape: str, name: str, nicks: list[str]) -> "Mesh":
        if topology_files.check_name(name) == "users":
            raise Refusal("reserved_name", f"{USERS_FILE} lists the humans. Choose another --name.")
        if name in self.topology_files():
            edit = f"Edit {own}, or choose" if os.path.exists(own := file_in(self.folder, name)) else "Choose"
            raise Refusal("file_exists", f"The topology {name} is in use already. {edit} another --name.")
        agents = [topology_files.check_name(self.name_for(nick)) for nick in nicks]
        if twice := [agent for number, agent in enumerate(agents) if agent.lower() in map(str.lower, agents[:number])]:
            raise Refusal("bad_argument", f"{twice[0]} is named twice. Nothing was written.")
        path, source = file_in(self.folder, name), topology_files.render_topology(shape, name, agents)
        topology = self._parse(path, source)
        os.makedirs(self.folder, exist_ok=True)
        write_atomic(path, source)
        return Mesh(self, topology)

    def member(self, name: str) -> Member | None:
        """Return the member whom a mesh name stands for. An exact nick wins, and a name that fits two fits none."""
        if not self.roster:
            return None
        if exact := self.roster.find(name):
            return exact
        fitting = [member for nick, member in self.roster.agents.items() if mesh_name(nick) == name.lower()]
        return fitting[0] if len(fitting) == 1 else None

    def name_for(self, nick: str) -> str:
        """Return a nick's name in the mesh. Refuse if another member would have the same one."""
        member = self.roster.find(nick) if self.roster else None
        if member and self.member(mesh_name(nick)) != member:
            raise Refusal(
                "ambiguous_name",
                f'In the mesh {member.nick} would be "{mesh_name(nick)}", and so would another member. '
                "Give one of them a different nick.",
            )
        return mesh_name(member.nick if member else nick)


@dataclass(frozen=True)
class Mesh:
    """One topology's conversations."""

    store: MeshStore
    topology: Topology

    def edge(self, me: str, peer: str) -> Edge:
        """Return the edge between two participants. Refuse unless `peer` is a neighbour."""
        return Edge(self.store.folder, self.topology.name, me, self.topology.neighbour(me, peer))

    def begun_edges(self, name: str = "") -> list[Edge]:
        """Return the edges that have a folder: all of them, or one participant's."""
        try:
            there = set(os.listdir(self.store.path(self.topology.name)))
        except FileNotFoundError:
            return []
        pairs = [(name, peer) for peer in self.topology.neighbours(name)] if name else self.topology.pairs
        return [Edge(self.store.folder, self.topology.name, *pair) for pair in pairs if edge_id(*pair) in there]
