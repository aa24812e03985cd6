"""The roster: the coop's members and their settings, read from `coop.toml`."""

import os
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from datetime import timedelta
from typing import TYPE_CHECKING

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import (
    ELDERS,
    OVERSEER,
    check_name,
    check_new_name,
    is_host_nick,
    listed,
    nearest,
    same,
)
from coop_substrate.roster.paths import Root
from coop_substrate.roster.projects import LANDING_MODES, Project, Workspace
from coop_substrate.roster.runtime_kinds import CLI_KINDS, RUNS_A_COMMAND, RUNTIMES
from coop_substrate.system import toml_file

if TYPE_CHECKING:
    from coop_substrate.protocol.records import TermsRecord

ISOLATIONS = ("none", "user", "bwrap", "container")
PROMPTS = ("ask", "deny")
# Those of every CLI, since one may be wrapped in another's `command`.
_NO_PROMPTS = {switch for kind in CLI_KINDS.values() for switch in kind.no_prompt_switches}


@dataclass(frozen=True)
class Limits:
    """The limits in the [brakes] table. Spend is in US dollars, as the CLI reports it."""

    chain: int = 8
    chain_on_assignment: int = 200
    agent_turns_per_hour: int = 60
    fleet_turns_per_hour: int = 300
    agent_spend_per_day: float = 50
    fleet_spend_per_day: float = 200
    running_at_once: int = 8
    delegation_depth: int = 3
    children_per_assignment: int = 20


@dataclass(frozen=True)
class SandboxSettings:
    """The settings in the [sandbox] table."""

    engine: str = ""  # A command line. By default podman if there is one, else docker.
    image: str = "coop-agent"
    run_args: tuple[str, ...] = ()
    env: tuple[str, ...] = ()


@dataclass(frozen=True)
class Member:
    """One agent's settings, from its [members.NICK] table."""

    nick: str
    room: str
    runtime: str = "attached"
    role: str = ""
    owns: tuple[str, ...] = ()
    expect: timedelta | None = None
    command: str = ""
    dir: str = ""
    unsigned: bool = False
    isolation: str = "none"
    sees: tuple[str, ...] = ()
    takes_from_isolated: bool = False  # Whether an isolated agent may delegate to this program, which is not.
    heir: str = ""  # Set once it has retired.
    model: str = ""
    args: tuple[str, ...] = ()
    allowed_tools: tuple[str, ...] = ()
    permission_mode: str = ""
    prompts: str = ""  # One of PROMPTS, or empty for the default: ask in a project, and else its runtime's.
    permission_timeout: timedelta = timedelta(minutes=60)
    billing: str = ""  # "subscription" withholds its CLI's API keys, and "api" passes them on without a warning.
    logs: tuple[str, ...] = ()
    timeout: timedelta | None = None
    turns_per_hour: int | None = None
    spend_per_day: float | None = None
    tmux: str = ""
    project: str = ""  # Where its work goes, unless a request names another.
    workspace: Workspace | None = None  # No setting: where one turn, setup or check of its runs, in place of `dir`.

    @property
    def launched(self) -> bool:
        """Whether a runner starts this agent, rather than somebody else."""
        return self.runtime != "attached"

    @property
    def is_isolated(self) -> bool:
        return self.isolation != "none"

    @property
    def takes_talk(self) -> bool:
        """Whether ordinary conversation can wake this agent. A `command` program runs only on a request."""
        return self.runtime != "command"

    @property
    def runs_a_cli(self) -> bool:
        """Whether it is a launched coding agent, such as Claude Code or Codex."""
        return self.runtime in CLI_KINDS

    @property
    def asks_owner(self) -> bool:
        """Whether a tool call that needs permission waits for the owner, rather than being denied."""
        if self.workspace:
            return self.asks_owner_in_projects
        return self.runs_a_cli and (self.prompts or CLI_KINDS[self.runtime].prompts) == "ask"

    @property
    def asks_owner_in_projects(self) -> bool:
        return self.runs_a_cli and self.prompts != "deny"

    @property
    def expect_minutes(self) -> float | None:
        return self.expect.total_seconds() / 60 if self.expect else None

    def program(self) -> list[str]:
        """Return the command line of a model agent's CLI: `command` if that is set, else the runtime's name."""
        return cli_program(self.command, self.runtime)

    def warning(self) -> str:
        """Return a warning if the agent has its permission prompts off and is not isolated, else ""."""
        asked = (self.permission_mode, self.command, *self.args) if self.runs_a_cli else ()
        if not self.is_isolated and any(switch in setting for setting in asked for switch in _NO_PROMPTS):
            return f"{self.nick} runs without permission prompts and is not isolated: it can do anything that you can."
        return ""

    def check_can_tick(self) -> None:
        """Raise Refusal if this agent can't have a recurring tick."""
        if not self.takes_talk:
            raise Refusal(
                "bad_setting",
                f"{self.nick} is a program, which runs only on a request, so it can't be woken to look around.",
            )

    def folder(self, root: Root) -> str:
        """Return the agent's working directory.

        A relative `dir` is resolved from the folder above COOP_ROOT, so that a home can be moved.
        """
        if self.workspace:
            return self.workspace.folder(root)
        if not self.dir:
            return root.home(self.nick)
        return os.path.normpath(os.path.join(os.path.dirname(root.path), os.path.expanduser(self.dir)))


@dataclass(frozen=True)
class Roster:
    """The contents of coop.toml: the owner, the agents and the coop-wide settings."""

    owner: str
    agents: dict[str, Member] = field(default_factory=dict)  # By nick in lower case.
    brakes: Limits = Limits()
    sandbox: SandboxSettings = SandboxSettings()
    mail_in_git: bool = False
    projects: dict[str, Project] = field(default_factory=dict)  # By name in lower case.

    def find(self, nick: str) -> Member | None:
        return self.agents.get(nick.lower())

    def residents(self, room: str) -> list[str]:
        """Return the nicks of the agents whose home room this is."""
        return [member.nick for member in self.agents.values() if same(member.room, room)]

    def agent(self, nick: str, outcome: str = "") -> Member:
        """Return the agent with this whole nick, or raise a Refusal that lists the known ones.

        `outcome` is a sentence to add to the refusal, such as "Nothing was sent."
        """
        if member := self.find(nick):
            return member
        nicks = [member.nick for member in self.agents.values()]
        known = f"Known agents: {listed(nicks)}." if nicks else "There are none yet."
        if team := self.residents(nick):
            known = f"That is the room of {listed(team)}."
        sentences = (f'No agent is called "{nick[:60]}".', outcome, known)
        raise Refusal(
            "unknown_agent",
            " ".join(filter(None, sentences)),
            command_hint="" if nicks else "See `qm agent add --help`.",
            candidates=sorted(nicks),
        )

    def project(self, name: str, outcome: str = "") -> Project:
        """Return the project with this name, or raise a Refusal that lists the known ones, as `agent` does."""
        if project := self.projects.get(name.lower()):
            return project
        names = [project.name for project in self.projects.values()]
        known = f"Known projects: {listed(names)}." if names else "There are none yet."
        raise Refusal(
            "unknown_project",
            " ".join(filter(None, (f'No project is called "{name[:60]}".', outcome, known))),
            command_hint="" if names else "See `qm project add --help`.",
            candidates=sorted(names),
        )

    def workspace_for(self, terms: "TermsRecord | None") -> Workspace | None:
        """Return where work on these terms is done, or None if it is in no project. Refuses an unknown project."""
        if not (terms and terms.project):
            return None
        purpose = "review" if terms.review_of else ""
        return Workspace(self.project(terms.project), terms.change, terms.branch, purpose, terms.commit, terms.onto)

    def current(self, nick: str) -> str:
        """Return `nick`, or its latest heir if it has retired."""
        for _ in self.agents:  # Bounded, since a hand-edited file could name heirs in a ring.
            if not ((member := self.find(nick)) and member.heir):
                break
            nick = member.heir
        return nick

    def active_agent(self, nick: str, outcome: str = "") -> Member:
        """Return the agent as `agent` does, but refuse a retired one and name its heir."""
        if (member := self.agent(nick, outcome)).heir:
            heir = self.current(nick)
            reason = " ".join(filter(None, [f"{member.nick} has retired, and {heir} carries on.", outcome]))
            raise Refusal("retired", reason, candidates=[heir])
        return member

    def among(self, nicks: Iterable[str]) -> list[Member]:
        """Return the agents that `nicks` names, once each, ignoring other nicks."""
        return list(dict.fromkeys(filter(None, map(self.find, nicks))))

    def names_owner_or_overseer(self, mentions: Iterable[str]) -> bool:
        return any(same(nick, self.owner) or same(nick, OVERSEER) for nick in mentions)

    def knows(self, nick: str) -> bool:
        """Return whether `nick` is an agent, the owner, the overseer or the postman."""
        return nick.lower() in self.agents or same(nick, self.owner) or is_host_nick(nick)


def cli_program(command: str, usual: str) -> list[str]:
    return [os.path.expanduser(part) for part in shlex.split(command)] or [usual]


def _command(value: object) -> str:
    line = shlex.join(map(toml_file.text, value)) if isinstance(value, list) else toml_file.text(value)
    try:
        shlex.split(line, comments=True)
    except ValueError as error:
        raise ValueError(f"{line!r} is not a whole command line ({str(error).lower()}).") from None
    return line.strip()


MEMBER_SETTINGS: dict[str, toml_file.Reader] = {
    "runtime": toml_file.one_of(*RUNTIMES),
    "command": _command,
    "dir": toml_file.text,
    "room": lambda value: check_new_name(toml_file.text(value), "a home room"),
    "role": toml_file.text,
    "owns": toml_file.terms,
    "expect": toml_file.duration,
    "unsigned": toml_file.flag,
    "isolation": toml_file.one_of(*ISOLATIONS),
    "sees": toml_file.texts,
    "takes_from_isolated": toml_file.flag,
    "heir": toml_file.name,
    "model": toml_file.text,
    "args": lambda value: tuple(shlex.split(_command(value))),
    "allowed_tools": toml_file.texts,
    "permission_mode": toml_file.text,
    "prompts": toml_file.one_of(*PROMPTS),
    "permission_timeout": toml_file.duration,
    "billing": toml_file.one_of("subscription", "api"),
    "logs": toml_file.texts,
    "timeout": toml_file.duration,
    "turns_per_hour": toml_file.count,
    "spend_per_day": toml_file.amount,
    "tmux": toml_file.text,
    "project": toml_file.text,
}
PROJECT_SETTINGS: dict[str, toml_file.Reader] = {
    **dict.fromkeys(("path", "target", "check", "reviewer", "remote"), toml_file.text),
    **dict.fromkeys(("setup", "after_push"), _command),
    **dict.fromkeys(("setup_timeout", "keep"), toml_file.duration),
    "land": toml_file.one_of(*LANDING_MODES),
}
BRAKE_SETTINGS: dict[str, toml_file.Reader] = {
    limit.name: toml_file.amount if "spend" in limit.name else toml_file.count for limit in fields(Limits)
}
SANDBOX_SETTINGS: dict[str, toml_file.Reader] = {
    "engine": _command,
    "image": toml_file.text,
    "run_args": MEMBER_SETTINGS["args"],
    "env": toml_file.terms,
}
_TOP_SETTINGS: dict[str, toml_file.Reader] = {
    "owner": toml_file.name,
    "mail_in_git": toml_file.flag,
    **dict.fromkeys(("members", "projects", "brakes", "sandbox"), toml_file.as_is),
}


def _member(path: str, nick: str, table: object) -> Member:
    try:
        check_new_name(nick, "an agent")
    except Refusal as refusal:
        raise Refusal("bad_config", f"{path}: [members]: {refusal}") from None
    found = toml_file.read_table(path, f"members.{nick}", table, MEMBER_SETTINGS)
    member = Member(nick, **{"room": nick, "runtime": "command" if found.get("command") else "attached", **found})
    if member.heir:
        member = replace(member, room=ELDERS, owns=())
    if member.runtime in RUNS_A_COMMAND and not member.command:
        raise Refusal("bad_config", f'{path}: members.{nick} has runtime "{member.runtime}" but no command.')
    if member.is_isolated and not member.launched:
        raise Refusal(
            "bad_config", f"{path}: members.{nick} is attached: somebody else starts it, so it can't be isolated."
        )
    if member.runs_a_cli:
        _check_cli_settings(path, member)
    return member


def _check_cli_settings(path: str, member: Member) -> None:
    kind, table = CLI_KINDS[member.runtime], f"{path}: members.{member.nick}"
    if (modes := kind.permission_modes) and member.permission_mode not in ("", *modes):
        hint = f"for {member.runtime}, one of: {', '.join(modes)}.{nearest(member.permission_mode, modes)}"
        raise Refusal("bad_config", f"{table}.permission_mode should be, {hint}")


def _projects(path: str, tables: object) -> dict[str, Project]:
    if not isinstance(tables, dict):
        raise Refusal("bad_config", f"{path}: each project should be a table, headed [projects.NAME].")
    projects: dict[str, Project] = {}
    for name, table in tables.items():
        try:
            check_name(name, "a project")
        except Refusal as refusal:
            raise Refusal("bad_config", f"{path}: [projects]: {refusal}") from None
        found = toml_file.read_table(path, f"projects.{name}", table, PROJECT_SETTINGS)
        if not found.get("path"):
            raise Refusal("bad_config", f"{path}: projects.{name} has no path.")
        if name.lower() in projects:
            raise Refusal("bad_config", f'{path}: the project "{name}" is named twice. Names compare without case.')
        projects[name.lower()] = Project(name, **found)
    return projects


def parse_roster(path: str, source: str) -> Roster:
    top = toml_file.read_table(path, "", toml_file.parse_versioned(path, source), _TOP_SETTINGS)
    if "owner" not in top:
        raise Refusal("bad_config", f'{path} names no owner. Add a first line such as: owner = "owner"')
    tables = top.get("members", {})
    if not isinstance(tables, dict):
        raise Refusal("bad_config", f"{path}: each agent should be a table, headed [members.NICK].")
    roster = Roster(
        top["owner"],
        brakes=Limits(**toml_file.read_table(path, "brakes", top.get("brakes", {}), BRAKE_SETTINGS)),
        sandbox=SandboxSettings(**toml_file.read_table(path, "sandbox", top.get("sandbox", {}), SANDBOX_SETTINGS)),
        mail_in_git=top.get("mail_in_git", False),
        projects=_projects(path, top.get("projects", {})),
    )
    for nick, table in tables.items():
        if roster.knows(nick) and not is_host_nick(nick):
            raise Refusal("bad_config", f'{path}: "{nick}" is named twice. Names compare without case.')
        roster.agents[nick.lower()] = _member(path, nick, table)
    return roster


def load_roster(root: Root) -> Roster:
    return parse_roster(root.config, toml_file.read_edited(root.config))


def visible_roster(root: Root) -> Roster | None:
    """Load the roster where the keys are readable, as on the host. None elsewhere, as in a sandbox."""
    on_host = os.access(root.keys, os.R_OK | os.X_OK) and os.path.exists(root.config)
    return load_roster(root) if on_host else None
