"""Who is calling an action, and by what way. Authority is decided from this, and never from the journal's actor."""

import os
from enum import Enum
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER, same


class Role(Enum):
    """The kinds of caller."""

    OWNER = "owner"
    AUDITOR = "auditor"  # Holds the web desk's second token.
    RULES = "rules"  # The brain with no model, which does just what the owner's line says.
    BRAIN = "brain"  # A model, in a turn that the owner's message began.
    BRAIN_FOR_AGENT = "brain for an agent"  # A model, in a turn that an agent's message began.
    BRAIN_FOR_GOAL = "brain for a goal"  # A model, in a turn that news of a goal began.
    MCP_CLIENT = "MCP client"
    SCRIPT = "script"  # A program that calls Python's methods for the six tools and the tick.
    AGENT = "agent"  # A process whose COOP_NICK is not the owner's.


class Via(Enum):
    """The ways in which a call arrives."""

    HOST = "this host"  # From a process here: the command line, Python, MCP or a brain.
    HOST_CHAT = "qm say"  # A slash line that was typed on this host, in `qm say` or `qm chat`.
    ROOM = "a room"  # Any other slash line. It may have come from a phone, or been posted over HTTP.
    HTTP = "HTTP"


class Principal(NamedTuple):
    """A caller. `name` is an agent's nick, or the kind of a brain."""

    role: Role
    via: Via = Via.HOST
    name: str = ""

    @property
    def has_owners_word(self) -> bool:
        """Whether the call is the owner's own decision, with no model or program judging in between."""
        return self.role in (Role.OWNER, Role.RULES)

    def actor(self, owner: str) -> str:
        """Return the name under which the journal records this caller."""
        match self.role:
            case Role.OWNER:
                return owner
            case Role.SCRIPT:
                return OVERSEER
            case Role.MCP_CLIENT:
                return f"{OVERSEER}/mcp"
            case Role.RULES | Role.BRAIN | Role.BRAIN_FOR_AGENT | Role.BRAIN_FOR_GOAL:
                return f"{OVERSEER}/{self.name}"
            case Role.AUDITOR | Role.AGENT:
                return self.name or self.role.value


OWNER = Principal(Role.OWNER)
AUDITOR = Principal(Role.AUDITOR)
RULES = Principal(Role.RULES, name="rules")
MCP_CLIENT = Principal(Role.MCP_CLIENT)
SCRIPT = Principal(Role.SCRIPT)

# The sets in which actions and their arguments state who may use them, and from where.
EVERYONE = frozenset(Role)
OWNER_ONLY = frozenset({Role.OWNER})
READERS = frozenset({Role.OWNER, Role.AUDITOR, Role.AGENT})  # Those who may see the reports that no model is offered.
DIRECTORS = frozenset({Role.OWNER, Role.RULES, Role.BRAIN, Role.MCP_CLIENT, Role.SCRIPT})  # Those who give out work.
JUDGES = DIRECTORS | {Role.BRAIN_FOR_AGENT}  # Those who say what an agent's prose means.
BRAINS = frozenset({Role.BRAIN, Role.BRAIN_FOR_AGENT, Role.BRAIN_FOR_GOAL})
MODELS = BRAINS | {Role.MCP_CLIENT}  # They have their tools, and no command line.
ANYWHERE = frozenset(Via)
ON_HOST = frozenset({Via.HOST, Via.HOST_CHAT})


def of_this_process(owner: str | None) -> Principal:
    """Return the owner or, if COOP_NICK names anyone else, that agent."""
    nick = os.environ.get("COOP_NICK")
    return Principal(Role.AGENT, name=nick) if nick and not same(nick, owner or "") else OWNER


def not_the_owner(agent: Principal) -> Refusal:
    """Build the refusal for an agent that has tried to act as the owner."""
    return Refusal(
        "not_the_owner",
        f"This command acts as the owner, but COOP_NICK says that you are {agent.name}. Nothing was done. "
        "Agents speak with `coop`. If you are the owner: unset COOP_NICK",
    )
