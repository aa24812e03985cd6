"""Resolve a typed name to an agent or a team. It matches exactly or is refused; nothing is guessed."""

import re
from collections import Counter

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import is_team_room, listed
from quartermaster.overseer import Overseer


def resolve_addressee(overseer: Overseer, name: str) -> tuple[str, str]:
    """Return the agent and the room to ask it in: by exact nick, else by a whole word of one room's name.

    The agent is empty for a room of several, whose team decides who takes the work.
    """
    if overseer.coop_missing:
        raise overseer.coop_missing
    wanted, roster = name.strip().removeprefix("@"), overseer.roster
    if roster.find(wanted):
        member = roster.active_agent(wanted, "Nothing was sent.")
        return member.nick, member.room
    rooms = [
        room
        for room in filter(is_team_room, overseer.rooms.list())
        if wanted.lower() in (room.lower(), *re.findall(r"[\w.-]+", room.lower()))
    ]
    if len(rooms) > 1:
        raise Refusal(
            "ambiguous_name",
            f'"{wanted}" fits the rooms {listed(rooms)}. Nothing was sent.',
            candidates=rooms,
        )
    agents = roster.among(overseer.rooms.describe(rooms[0]).members) if rooms else []
    if len(agents) > 1:
        return "", rooms[0]
    if agents:
        return agents[0].nick, rooms[0]
    homes = Counter(member.room for member in roster.agents.values() if not member.heir)
    teams = [room for room, size in homes.items() if size > 1]
    member = roster.agent(wanted, "Nothing was sent." + (f" Teams: {listed(teams)}." if teams else ""))
    return member.nick, member.room
