"""Who a name means. It resolves whole or is refused; nothing is guessed."""

import re

from coop_substrate.errors import Refusal
from coop_substrate.members import Member
from coop_substrate.names import listed
from quartermaster.overseer import Overseer


def resolve_agent(overseer: Overseer, name: str) -> tuple[Member, str]:
    """The agent and the room to ask it in: by exact nick, else by a whole word of one room's name."""
    if overseer.coop_missing:
        raise overseer.coop_missing
    wanted, roster = name.strip().removeprefix("@"), overseer.roster
    if member := roster.find(wanted):
        return member, member.room
    rooms = [
        room
        for room in overseer.rooms.list()
        if wanted.lower() in (room.lower(), *re.findall(r"[\w.-]+", room.lower()))
    ]
    if len(rooms) > 1:
        raise Refusal(
            "ambiguous_name",
            f'"{wanted}" fits the rooms {listed(rooms)}. Nothing was sent.',
            candidates=rooms,
        )
    seated = overseer.rooms.describe(rooms[0]).members if rooms else ()
    agents = list(dict.fromkeys(filter(None, map(roster.find, seated))))
    if len(agents) > 1:
        nicks = [agent.nick for agent in agents]
        raise Refusal(
            "ambiguous_name",
            f'"{wanted}" is a room with {len(nicks)} agents: {listed(nicks)}. Nothing was sent. Name one of them.',
            candidates=nicks,
        )
    return (agents[0] if agents else roster.agent(wanted, "Nothing was sent.")), rooms[0]
