"""Who is in the coop: `coop.toml`."""

import os
import shlex
from dataclasses import dataclass, field
from datetime import timedelta

from coop_substrate import settings
from coop_substrate.errors import Refusal
from coop_substrate.names import OVERSEER, check_new_name, listed, same
from coop_substrate.root import Root

RUNTIMES = ("attached", "command")


@dataclass(frozen=True)
class Member:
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

    @property
    def launched(self) -> bool:
        """Whether a runner starts this agent, rather than somebody else."""
        return self.runtime != "attached"

    def folder(self, root: Root) -> str:
        """Where it works. A relative `dir` counts from the folder above COOP_ROOT, so a home can move."""
        if not self.dir:
            return root.home(self.nick)
        return os.path.normpath(os.path.join(os.path.dirname(root.path), os.path.expanduser(self.dir)))


@dataclass(frozen=True)
class Roster:
    owner: str
    agents: dict[str, Member] = field(default_factory=dict)  # By nick in lower case.

    def find(self, nick: str) -> Member | None:
        return self.agents.get(nick.lower())

    def agent(self, nick: str, outcome: str = "") -> Member:
        """Raises Refusal, with the real names, for anything but an agent's whole nick."""
        if member := self.find(nick):
            return member
        nicks = [member.nick for member in self.agents.values()]
        known = f"Known agents: {listed(nicks)}." if nicks else "There are none yet: see `qm agent add --help`."
        sentences = (f'No agent is called "{nick[:60]}".', outcome, known)
        raise Refusal("unknown_agent", " ".join(filter(None, sentences)), candidates=sorted(nicks))

    def knows(self, nick: str) -> bool:
        return nick.lower() in self.agents or same(nick, self.owner) or same(nick, OVERSEER)


def _command(value: object) -> str:
    line = shlex.join(map(settings.text, value)) if isinstance(value, list) else settings.text(value)
    try:
        shlex.split(line, comments=True)
    except ValueError as error:
        raise ValueError(f"{line!r} is not a whole command line ({str(error).lower()}).") from None
    return line.strip()


def _isolation(value: object) -> str:
    if settings.text(value).lower() != "none":
        raise ValueError(f'"{value}" isolation is not available, and is never faked. The only kind is "none".')
    return "none"


MEMBER_SETTINGS: dict[str, settings.Reader] = {
    "runtime": settings.one_of(*RUNTIMES),
    "command": _command,
    "dir": settings.text,
    "room": lambda value: check_new_name(settings.text(value), "a home room"),
    "role": settings.text,
    "owns": settings.terms,
    "expect": settings.duration,
    "unsigned": settings.flag,
    "isolation": _isolation,
}


def _member(path: str, nick: str, table: object) -> Member:
    try:
        check_new_name(nick, "an agent")
    except Refusal as refusal:
        raise Refusal("bad_config", f"{path}: [members]: {refusal}") from None
    member = Member(nick, **{"room": nick, **settings.read_table(path, f"members.{nick}", table, MEMBER_SETTINGS)})
    if member.runtime == "command" and not member.command:
        raise Refusal("bad_config", f'{path}: members.{nick} has runtime "command" but no command.')
    return member


def parse_roster(path: str, source: str) -> Roster:
    readers: dict[str, settings.Reader] = {"owner": settings.name, "members": settings.as_is}
    top = settings.read_table(path, "", settings.parse_toml(path, source), readers)
    if "owner" not in top:
        raise Refusal("bad_config", f'{path} names no owner. Add a first line such as: owner = "owner"')
    tables = top.get("members", {})
    if not isinstance(tables, dict):
        raise Refusal("bad_config", f"{path}: each agent should be a table, headed [members.NICK].")
    roster = Roster(top["owner"])
    for nick, table in tables.items():
        if roster.knows(nick) and not same(nick, OVERSEER):
            raise Refusal("bad_config", f'{path}: "{nick}" is named twice. Names compare without case.')
        roster.agents[nick.lower()] = _member(path, nick, table)
    return roster


def load_roster(root: Root) -> Roster:
    return parse_roster(root.config, settings.read_edited(root.config))
