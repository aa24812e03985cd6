"""Resolve a typed name to an agent or a team. It matches exactly or is refused; nothing is guessed."""

import re
from collections import Counter

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import is_team_room, listed
from coop_substrate.remote import agent_rooms
from quartermaster.dispatch.remote_agents import room_seen_by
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
        return member.nick, room_seen_by(overseer, member.room, member.nick)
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
    for nick in roster.residents(rooms[0]) if rooms else ():  # They may all be on other hosts, and the room local.
        if not agent_rooms.is_remote(overseer.home.coop, rooms[0]) and nick.lower() in overseer.far_agents():
            why = f"Nobody can see the local room {rooms[0]}: its agents are on other hosts. Nothing was sent."
            raise Refusal("not_a_participant", f"{why} Ask one of them by its nick.", command_hint="See `qm doctor`.")
    homes = Counter(member.room for member in roster.agents.values() if not member.heir)
    teams = [room for room, size in homes.items() if size > 1]
    member = roster.agent(wanted, "Nothing was sent." + (f" Teams: {listed(teams)}." if teams else ""))
    return member.nick, room_seen_by(overseer, member.room, member.nick)
