"""Reading and writing `agents.NAME.yaml` and `agents.users.yaml`."""

import json
import os
import re
from collections.abc import Collection, Sequence
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed, nearest
from coop_substrate.mesh.topology import NAME, PARKED, Topology, edge_id, mesh_name
from coop_substrate.system.toml_file import read_edited

SHIPPED_FOLDER = os.path.join(os.path.dirname(__file__), "topologies")
SHIPPED = ("pair", "ring", "star", "petersen")
USERS_FILE = "agents.users.yaml"
RUNTIMES = ("claude", "codex")  # Those of agent-chat, which must be able to read the same file.


def file_in(folder: str, name: str) -> str:
    return os.path.join(folder, f"agents.{name}.yaml")


def check_name(name: str) -> str:
    if name.lower() == PARKED:
        raise Refusal("reserved_name", f'"{name}" marks a conversation at rest, so nobody can be called that.')
    if not re.fullmatch(NAME, name):
        spelling = f' Write it as "{mesh_name(name)}".' if re.fullmatch(NAME, mesh_name(name)) else ""
        raise Refusal("bad_name", f'"{name[:60]}" is not a mesh name: up to 40 letters, digits, "_" or "-".{spelling}')
    return name


class _Document:
    """A YAML file parsed into nodes, which keep their line numbers and leave `no` or `007` as text."""

    def __init__(self, path: str, source: str) -> None:
        import yaml

        self.path = path
        # agent-chat takes the rest of a line as the value, so its files may hold prose that YAML would reject.
        prose = r"(?m)^(description:[ \t]+| {1,2}[\w-]+:[ \t]+)([^\s\"'|>#][^#\r\n]*)"
        lenient = re.sub(prose, lambda found: found[1] + json.dumps(found[2].strip(), ensure_ascii=False) + " ", source)
        problems = []
        for text in (source, lenient):
            try:
                self.top: Any = yaml.compose(text, yaml.BaseLoader)
                return
            except (yaml.YAMLError, RecursionError) as error:
                mark = getattr(error, "problem_mark", None)
                problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
                problems.append(f"{f', line {mark.line + 1},' if mark else ''} is not valid YAML: {problem}.")
        raise Refusal("bad_config", path + problems[-1])

    def fault(self, node: Any, problem: str) -> Refusal:
        return Refusal("bad_config", f"{self.path}, line {node.start_mark.line + 1}: {problem}")

    def table(self, node: Any, what: str, keys: Collection[str]) -> dict[str, Any]:
        if node is None or node.value == "":
            return {}
        if node.id != "mapping":
            raise self.fault(node, f"{what} should be lines of the form `key: value`.")
        found = {}
        for key, value in node.value:
            name = self.text(key, "a key")
            if name not in keys:
                hint = nearest(name, keys) or f" It takes: {listed(keys)}."
                raise self.fault(key, f'"{name[:60]}" has no place in {what}.{hint}')
            if name in found:
                raise self.fault(key, f'"{name}" is given twice.')
            found[name] = value
        return found

    def items(self, node: Any, what: str) -> list[Any]:
        if node is None or node.value == "":
            return []
        if node.id != "sequence":
            raise self.fault(node, f'{what} should be a list, with "- " before each item.')
        return list(node.value)

    def text(self, node: Any, what: str) -> str:
        if node is not None and node.id != "scalar":
            raise self.fault(node, f"{what} should be plain text.")
        return "" if node is None else str(node.value).strip()

    def name(self, node: Any, taken: Collection[str] = ()) -> str:
        name = self.text(node, "a name")
        if name.lower() in map(str.lower, taken):
            raise self.fault(node, f'"{name}" is named twice. Names compare without case.')
        try:
            return check_name(name)
        except Refusal as refusal:
            raise self.fault(node, refusal.reason) from None


def read_users(path: str) -> tuple[tuple[str, ...], str]:
    """Read a users file. Return the humans, and the default one if there is one."""
    document = _Document(path, read_edited(path))
    top = document.table(document.top, "a users file", ("description", "users"))
    names: list[str] = []
    default = ""
    for node in document.items(top.get("users"), "users"):
        entry = {"name": node} if node.id == "scalar" else document.table(node, "a user", ("name", "default"))
        if "name" not in entry:
            raise document.fault(node, "this user has no name.")
        names.append(document.name(entry["name"], names))
        flag = document.text(entry.get("default"), "default").lower()
        if flag not in ("", "true", "false"):
            raise document.fault(node, "default should be true or false.")
        if flag == "true" and default:
            raise document.fault(node, f"{default} is the default already, and there can be only one.")
        default = names[-1] if flag == "true" else default
    return tuple(names), default


def parse_topology(path: str, source: str, humans: tuple[str, ...] = (), default_human: str = "") -> Topology:
    """Parse a topology file. A refusal gives the file, the line and the nearest valid spelling."""
    document = _Document(path, source)
    keys = ("topology", "description", "agents", "edges", "roles", "runtimes")
    top = document.table(document.top, "a topology", keys)
    for key in ("topology", "agents", "edges"):
        if key not in top or not top[key].value:
            raise Refusal("bad_config", f"{path} has no `{key}:`, or it is empty. `coop mesh create` writes a model.")
    names: list[str] = []
    for node in document.items(top["agents"], "agents"):
        names.append(document.name(node, names))
    edges = {
        frozenset(pair): pair
        for pair in (_edge(document, node, names) for node in document.items(top["edges"], "edges"))
    }
    runtimes = {}
    for name, node in document.table(top.get("runtimes"), "runtimes", names).items():
        runtimes[name] = document.text(node, "a runtime").lower()
        if runtimes[name] not in RUNTIMES:
            raise document.fault(node, f"the runtime of {name} should be {' or '.join(RUNTIMES)}.")
    roles = document.table(top.get("roles"), "roles", [*names, *humans])
    agents = tuple(name for name in names if name.lower() not in map(str.lower, humans))
    topology = Topology(
        document.name(top["topology"]),
        path,
        agents,
        tuple(pair for ends, pair in edges.items() if ends.issubset(agents)),
        document.text(top.get("description"), "description"),
        {name: document.text(node, "a role") for name, node in roles.items()},
        runtimes,
        humans,
        default_human,
    )
    folders: dict[str, tuple[str, str]] = {}
    for pair in topology.pairs:
        if (first := folders.setdefault(edge_id(*pair).lower(), pair)) != pair:
            both = f"[{', '.join(first)}] and [{', '.join(pair)}]"
            raise Refusal("bad_config", f"{path}: {both} would share the folder {edge_id(*pair)}. Rename one of them.")
    return topology


def _edge(document: _Document, node: Any, names: list[str]) -> tuple[str, str]:
    if node.id != "sequence" or len(node.value) != 2:
        raise document.fault(node, "an edge should be two names in brackets, such as [scout, coder].")
    first, second = map(document.name, node.value)
    for end in (first, second):
        if end not in names:
            raise document.fault(node, f'"{end}" is not among the agents.{nearest(end, names)}')
    if first == second:
        raise document.fault(node, f"an edge joins {first} to itself.")
    return first, second


def render_topology(shape: str, name: str, agents: Sequence[str]) -> str:
    """Return the text of a topology with a shipped one's shape, in the subset of YAML that agent-chat reads."""
    path = file_in(SHIPPED_FOLDER, shape)
    model = parse_topology(path, read_edited(path))
    agents = agents or model.agents
    if shape == "ring" and len(agents) >= 3:
        edges = list(zip(agents, [*agents[1:], agents[0]], strict=True))
    elif shape == "star" and len(agents) >= 2:
        edges = [(agents[0], spoke) for spoke in agents[1:]]
    elif len(agents) == len(model.agents):
        seat = dict(zip(model.agents, agents, strict=True))
        edges = [(seat[first], seat[second]) for first, second in model.edges]
    else:
        needed = {"ring": "3 or more", "star": "2 or more"}.get(shape, len(model.agents))
        raise Refusal("bad_argument", f"A {shape} takes {needed} agents, not {len(agents)}. Nothing was written.")
    lines = [f"topology: {name}", f"description: {model.description}", "agents:", *(f"  - {agent}" for agent in agents)]
    return "\n".join([*lines, "edges:", *(f"  - [{first}, {second}]" for first, second in edges), ""])
