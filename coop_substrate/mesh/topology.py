"""The graph of who may talk to whom. No I/O."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed, nearest

NAME = r"[A-Za-z0-9_-]{1,40}"
PARKED = "parked"


def mesh_name(nick: str) -> str:
    """Return a nick's name in the mesh, whose files don't allow a dot in a name."""
    return nick.replace(".", "_")


def edge_id(first: str, second: str) -> str:
    return "-".join(sorted((first, second)))


@dataclass(frozen=True)
class Topology:
    """A named graph of participants. `agents` and `edges` leave out the humans, who are everyone's neighbours."""

    name: str
    path: str
    agents: tuple[str, ...]
    edges: tuple[tuple[str, str], ...]
    description: str = ""
    roles: dict[str, str] = field(default_factory=dict)
    runtimes: dict[str, str] = field(default_factory=dict)
    humans: tuple[str, ...] = ()
    default_human: str = ""

    @property
    def everyone(self) -> tuple[str, ...]:
        return self.agents + self.humans

    @cached_property
    def pairs(self) -> tuple[tuple[str, str], ...]:
        """Every edge, including those to and between humans."""
        overlay = [(human, agent) for human in self.humans for agent in self.agents]
        return (*self.edges, *overlay, *combinations(self.humans, 2))

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {name.lower(): name for name in self.everyone}

    @cached_property
    def _neighbours(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {name: [] for name in self.everyone}
        for first, second in self.pairs:
            found[first].append(second)
            found[second].append(first)
        return found

    def find(self, name: str) -> str:
        """Return `name` as the topology spells it. Empty if it is not a participant."""
        return self._spellings.get(mesh_name(name).lower(), "")

    def named(self, name: str) -> str:
        if found := self.find(name):
            return found
        raise Refusal(
            "unknown_agent",
            f'Nobody on the topology {self.name} is called "{name[:60]}".{nearest(name, self.everyone)} '
            f"It has: {listed(self.everyone)}.",
            candidates=sorted(self.everyone),
        )

    def neighbours(self, name: str) -> list[str]:
        return self._neighbours[name]

    def neighbour(self, me: str, name: str) -> str:
        """Return a neighbour's name as the topology spells it. Refuse anyone else, saying whom to relay through."""
        peer = self.named(name)
        if peer in self.neighbours(me):
            return peer
        route = self.routes(me).get(peer)
        advice = f"Relay through {route[0]}." if route else f"Its neighbours are {listed(self.neighbours(me))}."
        raise Refusal(
            "not_a_neighbour",
            f"{me} has no edge to {'itself' if peer == me else peer} on {self.name}. Nothing was changed. {advice}",
            route=route or [],
        )

    def routes(self, start: str) -> dict[str, list[str]]:
        """Return a shortest path to each reachable agent, ending with that agent. No path leads through a human."""
        found: dict[str, list[str]] = {start: []}
        waiting = [start]
        for name in waiting:
            for peer in self.neighbours(name):
                if peer not in found and peer not in self.humans:
                    found[peer] = [*found[name], peer]
                    waiting.append(peer)
        return found

    @cached_property
    def diameter(self) -> int:
        """The most hops that one agent needs to reach another."""
        return max((len(route) for name in self.agents for route in self.routes(name).values()), default=0)
