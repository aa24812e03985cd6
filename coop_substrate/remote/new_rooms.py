"""Put rooms on Matrix at the owner's request: create those that are missing or can't be used, and invite people.

It is safe to run again after any failure. A room that works is kept, and only those whom it lacks are invited.
"""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK, listed, nearest, same
from coop_substrate.remote import access, agent_rooms, setup
from coop_substrate.remote.accounts import Account, load_account
from coop_substrate.remote.http import HttpClient
from coop_substrate.remote.mirror import name_for
from coop_substrate.remote.services import MATRIX, TITLES
from coop_substrate.remote.status import LASTING_CODES, Marker, link_file
from coop_substrate.remote.transport import open_client, room_admin
from coop_substrate.rooms.folder import find_room, list_rooms
from coop_substrate.roster.members import Roster
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import Lock

_PAUSE_SECONDS = 0.1


class RoomOnMatrix(TypedDict):
    """What was done for one room."""

    name: str
    id: str
    created: bool
    invited: list[str]


def create_rooms(
    root: Root, roster: Roster, names: Sequence[str], progress: Callable[[int], None]
) -> tuple[list[RoomOnMatrix], list[str]]:
    """Put these rooms on Matrix or, with no names, the desk and every far agent's. Return them, and notes.

    `progress` is told how many are done.
    """
    account, done = load_account(root, MATRIX), list[RoomOnMatrix]()
    if not account.address(roster.owner):
        fix = f"Say who you are first: qm remote map matrix {roster.owner} @YOU:SERVER"
        raise Refusal("bad_config", f"You have no Matrix id here, so you can't be invited. {fix}")
    os.makedirs(os.path.dirname(lock := link_file(root, MATRIX, "creating.lock")), mode=0o700, exist_ok=True)
    with Lock(lock):  # Or two commands could each create the same room.
        if (found := setup.survey(root, account))["code"]:
            raise Refusal(found["code"], f"{found['reason']} No room was created.")
        rooms = [_room_named(root, roster, name) for name in names] or _usual_rooms(root, roster, account)
        notes = [_what_is_replaced(root, room) for room in dict.fromkeys(rooms)]
        try:
            with closing(open_client(root, account)) as caller:
                for room in dict.fromkeys(rooms):
                    done.append(_put_on_matrix(root, roster, account, caller, room))
                    progress(len(done))
        except Refusal as refusal:
            so_far = f" Done so far: {listed([room['name'] for room in done])}." if done else ""
            again = "" if refusal.code == "room_encrypted" else " It is safe to run this again."
            raise Refusal(refusal.code, refusal.reason + so_far + again) from None
        finally:
            if late := _wait_until_copied(root, account, done):
                notes.append(f"Matrix has not listed {listed(late)} yet. `qm remote list` shows when it has.")
    return done, list(filter(None, notes))


def _marker(root: Root, room: str) -> Marker | None:
    folder = find_room(root, room)
    return Marker.of(folder) if folder else None


def _room_named(root: Root, roster: Roster, name: str) -> str:
    """Return the room that the owner means by a room's name or an agent's nick. Refuse one that can't go on Matrix."""
    member = roster.find(name)
    folder = find_room(root, name) or (member and find_room(root, member.room))
    if not folder:
        hint = nearest(name, list_rooms(root)) or " Make it here first: qm room add ROOM"
        raise Refusal("room_missing", f'There is no room or agent "{name[:40]}". No room was created.{hint}')
    if (marker := Marker.of(folder)) and marker.service != MATRIX:
        raise Refusal("name_taken", f"The room {folder.name} is on {TITLES[marker.service]}. No room was created.")
    if not same(name_for(folder.name), folder.name):
        raise Refusal("bad_name", f'A room called "{folder.name}" on Matrix would not be this one. None was created.')
    return folder.name


def _usual_rooms(root: Root, roster: Roster, account: Account) -> list[str]:
    """Return the desk and the far agents' rooms, except any that is on another service."""
    far = [member for member in roster.among(account.members) if not member.launched]
    wanted = [DESK, *(agent_rooms.room_of(root, member, account) for member in far)]
    ours = [room for room in wanted if not (marker := _marker(root, room)) or marker.service == MATRIX]
    return [_room_named(root, roster, room) for room in ours]


def _what_is_replaced(root: Root, room: str) -> str:
    """Tell the owner what creating this room does to the one that has its name now. Empty if nothing is lost."""
    marker, folder = _marker(root, room), find_room(root, room)
    if marker and marker.code not in LASTING_CODES:
        return ""
    if folder and (marker or room != DESK) and os.path.isfile(folder.log) and os.path.getsize(folder.log):
        return f"The earlier lines of {room} are in coop/removed/, and the next tick restates its open work."
    return ""


def _put_on_matrix(root: Root, roster: Roster, account: Account, caller: HttpClient, room: str) -> RoomOnMatrix:
    """Create one room with the agents that it seats or, if it works, invite the owner and residents whom it lacks."""
    marker, folder, owner = _marker(root, room), find_room(root, room), account.address(roster.owner)

    def addresses(nicks: Sequence[str]) -> list[str]:
        members = [] if room == DESK else roster.among([*roster.residents(room), *nicks])
        return [address for member in members if (address := account.address(member.nick))]

    if marker and marker.code not in LASTING_CODES:
        invited = room_admin().invite(caller, marker.id, [owner, *addresses([])])
        return {"name": room, "id": marker.id, "created": False, "invited": invited}
    agents = addresses(folder.participants() if folder else [])
    id = room_admin().create_room(caller, account, room, owner, agents)
    return {"name": room, "id": id, "created": True, "invited": [owner, *agents]}


def _wait_until_copied(root: Root, account: Account, rooms: list[RoomOnMatrix]) -> list[str]:
    """Wait until a link has given each room its folder and its members. Return the names of any that it has not."""
    deadline, late = time.monotonic() + access.POST_SECONDS, [room["name"] for room in rooms]
    while late and time.monotonic() < deadline:
        with suppress(Refusal):
            if setup.survey(root, account)["code"]:
                break
            late = [room["name"] for room in rooms if not _is_copied(root, account, room)]
        time.sleep(_PAUSE_SECONDS if late else 0)
    return late


def _is_copied(root: Root, account: Account, room: RoomOnMatrix) -> bool:
    marker = _marker(root, room["name"])
    if not marker or marker.id != room["id"] or marker.code == "busy":
        return False
    return set(room["invited"]) <= set(setup.members_of(root, account.service, marker) or ())


def format_rooms(rooms: Sequence[RoomOnMatrix]) -> str:
    """Format the result of `create_rooms` for a terminal."""
    lines = []
    for room in rooms:
        did = f"Created {room['name']}, without encryption." if room["created"] else f"{room['name']} is there already."
        lines.append(f"{did} Invited {', '.join(room['invited'])}." if room["invited"] else did)
    return "\n".join(lines) or "The desk is on another service, and no agent is mapped on Matrix. Nothing was created."
