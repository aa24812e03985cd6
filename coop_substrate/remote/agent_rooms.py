"""Find which agents are on other hosts, and the room in which each can be asked. It contacts no service.

Such an agent sees only rooms on its service, whoever a local room's list of participants names.
"""

from collections.abc import Mapping
from contextlib import suppress

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import is_team_room, same
from coop_substrate.remote.accounts import Account, load_accounts
from coop_substrate.remote.status import LASTING_CODES, Marker
from coop_substrate.rooms.folder import find_room
from coop_substrate.roster.members import Member, Roster
from coop_substrate.roster.paths import Root


def far_agents(root: Root, roster: Roster) -> dict[str, Account]:
    """Return the overseer's account through which each far agent is reached, by lower-case nick.

    Empty while the settings can't be read, which is reported elsewhere.
    """
    with suppress(Refusal, OSError):
        accounts = [account.inherited(roster) for account in load_accounts(root, as_written=True).values()]
        return {
            member.nick.lower(): account
            for account in accounts
            if account.oversees
            for member in roster.among(account.members)
            if not member.launched
        }
    return {}


def is_remote(root: Root, room: str) -> bool:
    return bool((folder := find_room(root, room)) and folder.is_remote())


def rooms_to_ask_in(member: Member, markers: Mapping[str, Marker]) -> list[str]:
    """Return the usable rooms among `markers` that have this agent: those where it is the only agent, if any."""
    having = {
        name: marker
        for name, marker in markers.items()
        if is_team_room(name) and marker.code not in LASTING_CODES and any(same(member.nick, far) for far in marker.far)
    }
    return [name for name, marker in having.items() if len(marker.far) == 1] or list(having)


def room_of(root: Root, member: Member, account: Account) -> str:
    """Return the room in which a far agent is asked, through `account`.

    That is its home room, unless its home room is local and just one room on the service suits it.
    """
    if is_remote(root, member.room):
        return member.room
    found = rooms_to_ask_in(member, Marker.on(root, account.service))
    return found[0] if len(found) == 1 else member.room


def why_no_room(root: Root, member: Member, account: Account) -> str:
    """Say why `room_of` finds no room on the service for a far agent, and what the owner can do in an app."""
    unseen = f"{member.nick} is on {account.title}, and can't see the local room {member.room}."
    return f"{unseen} {how_to_give_a_room(root, member, account)}"


def how_to_give_a_room(root: Root, member: Member, account: Account) -> str:
    address = account.address(member.nick)
    if found := rooms_to_ask_in(member, Marker.on(root, account.service)):
        return f"It is in {', '.join(found)}. Choose one with `qm agent set {member.nick} --room ROOM`."
    return f"Make a room there with {address} and {account.address(account.nick)} in it."
