"""Create a coop, and add, change and remove its members. Every step is safe to repeat."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK, ELDERS, LOUNGE, OVERSEER, POSTMAN, check_new_name, is_name, same
from coop_substrate.lineage import guidance, memory
from coop_substrate.mail.addresses import write_rosters
from coop_substrate.membership.tables import add_table, change_table, remove_table
from coop_substrate.rooms.folder import RoomFolder, find_room, list_rooms
from coop_substrate.roster.members import MEMBER_SETTINGS, Member, Roster, load_roster, parse_roster
from coop_substrate.roster.paths import Root
from coop_substrate.system import toml_file
from coop_substrate.system.files import write_atomic

_TEMPLATE = """\
# Who is in this coop. `qm agent add` writes here, and so may you:
#
#   [members.librarian]
#   runtime = "command"
#   command = "./file-receipts.sh"
#   expect = "30m"
#   room = "office"    # Agents that share a room are a team.

owner = "{owner}"
"""


def create_coop(root: Root, owner: str) -> None:
    """Create whatever the coop lacks: the config, secrets, the desk and the members' rooms."""
    os.makedirs(root.rooms, exist_ok=True)
    if not os.path.exists(root.config):
        write_atomic(root.config, _TEMPLATE.format(owner=owner))
    with toml_file.editing(root.config, parse_roster) as document:
        document["owner"] = owner
    roster = load_roster(root)
    root.issue_secret(OVERSEER)
    root.issue_secret(POSTMAN)
    root.issue_secret(owner)
    os.makedirs(root.mail, exist_ok=True)
    if not os.path.lexists(guidance.agreement_path(root)):
        write_atomic(guidance.agreement_path(root), guidance.agreement(root) + "\n")
    for name in {DESK, *list_rooms(root)}:
        make_room(root, roster, name)
    for member in roster.agents.values():
        provision_member(root, roster, member)
    introduce(root, roster)


def make_room(root: Root, roster: Roster, name: str) -> RoomFolder:
    """Create a room, or its missing files, and add the owner, the overseer and the agents whose home room it is."""
    folder = find_room(root, name) or RoomFolder(root, name)
    folder.make()
    residents = [
        member.nick
        for member in roster.agents.values()
        if same(member.room, name) or same(name, ELDERS) or (same(name, LOUNGE) and not member.heir)
    ]
    folder.seat(roster.owner, OVERSEER, *residents)
    return folder


def provision_member(root: Root, roster: Roster, member: Member) -> None:
    """Create a member's home room, secret and memory folder, where they are missing."""
    make_room(root, roster, member.room)
    root.issue_secret(member.nick)
    with (
        suppress(OSError),
        memory.open_lineage(root, member.nick),
    ):  # If the agent has damaged this folder, it is told when it next writes.
        pass


def has_lounge(root: Root, roster: Roster, *new_rooms: str) -> bool:
    """Return whether the lounge exists, or is needed because there will be more than one team."""
    teams = {room.lower() for room in (*new_rooms, *(agent.room for agent in roster.agents.values() if not agent.heir))}
    return len(teams) > 1 or find_room(root, LOUNGE) is not None


def introduce(root: Root, roster: Roster) -> None:
    """Let the agents find one another: update the shared rooms and each ROSTER.md.

    The lounge is created once there is more than one team.
    """
    if has_lounge(root, roster):
        make_room(root, roster, LOUNGE)
    if find_room(root, ELDERS):
        make_room(root, roster, ELDERS)
    write_rosters(root, roster)


def provision_new_members(root: Root, roster: Roster) -> None:
    """Give a secret and a room to members who were added to coop.toml by hand."""
    if not os.path.isdir(root.keys):
        return
    keyed = set(os.listdir(root.keys))
    new = [
        member for nick, member in roster.agents.items() if nick not in keyed and not os.path.exists(root.home(nick))
    ]
    for member in new:
        provision_member(root, roster, member)
    if new:
        introduce(root, roster)


def check_free(roster: Roster, nick: str) -> None:
    """Raise Refusal if `nick` is invalid, reserved or taken."""
    check_new_name(nick, "an agent")
    if roster.knows(nick):
        hint = f" To change it: qm agent set {nick}" if roster.find(nick) else " That is the owner."
        raise Refusal("name_taken", f'"{nick}" is taken.{hint}')


def add_member(root: Root, nick: str, changes: Mapping[str, object]) -> Member:
    if is_name(nick) and os.path.lexists(root.home(nick, "retired.flag")):
        raise Refusal("name_taken", f'"{nick}" is an elder\'s name, and its heir takes lines under it for its own.')
    with toml_file.editing(root.config, parse_roster) as document:
        check_free(parse_roster(root.config, document.as_string()), nick)
        change_table(add_table(document, "members", nick), changes, MEMBER_SETTINGS)
    roster = load_roster(root)
    provision_member(root, roster, roster.agent(nick))
    introduce(root, roster)
    return roster.agent(nick)


def change_member(root: Root, nick: str, changes: Mapping[str, object]) -> Member:
    with toml_file.editing(root.config, parse_roster) as document:
        members: Any = document.get("members")
        change_table(
            members[parse_roster(root.config, document.as_string()).agent(nick).nick], changes, MEMBER_SETTINGS
        )
    roster = load_roster(root)
    if "room" in changes:
        provision_member(root, roster, roster.agent(nick))
    introduce(root, roster)
    return roster.agent(nick)


def remove_member(root: Root, nick: str) -> Member:
    """Remove a member from coop.toml and from every room's participants, and return it.

    Its key, home and rooms stay, so its messages can still be verified.
    """
    member = load_roster(root).agent(nick)
    remove_table(root, "members", member.nick)
    for name in list_rooms(root):
        RoomFolder(root, name).unseat(nick)
    write_rosters(root, load_roster(root))
    return member
