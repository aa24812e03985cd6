"""The owner's actions on rooms: make one, remove one, seat somebody, and post."""

from typing import Literal

from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK, ELDERS, LOUNGE, RESERVED, check_new_name, same
from coop_substrate.formats.text import counted
from coop_substrate.mail.addresses import write_rosters
from coop_substrate.membership.enrol import introduce, make_room
from coop_substrate.remote.accounts import load_account
from coop_substrate.remote.services import TITLES
from coop_substrate.remote.status import Marker
from coop_substrate.rooms.folder import existing_room, find_room, set_aside
from coop_substrate.rooms.stamp import new_nonce
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import Key, Prose, Text, ToolArguments


class RoomArguments(ToolArguments):
    room: Text


class InviteArguments(RoomArguments):
    nick: Text


class SayArguments(RoomArguments):
    text: Prose
    key: Key = None


class RoomResult(TypedDict):
    ok: Literal[True]
    room: str


class AddResult(RoomResult):
    members: list[str]
    created: bool


class RemoveResult(RoomResult):
    kept_in: str
    note: str | None


class InviteResult(RoomResult):
    nick: str
    members: list[str]


class SayResult(RoomResult):
    line: int
    message: str


def _describe_room(context: Context, arguments: RoomArguments, result: AddResult) -> str:
    did = (
        f"Made the room {result['room']}"
        if result["created"]
        else f"The room {result['room']} was there, and anything missing from it has been made"
    )
    return f"{did}. In it: {', '.join(result['members'])}."


@action(_describe_room)
def room_add(context: Context, arguments: RoomArguments) -> AddResult:
    """Make a room, or restore its missing files."""
    overseer, room = context.overseer, arguments.room
    name = room.lower() if room.lower() in (DESK, LOUNGE, ELDERS) else check_new_name(room, "a room")
    existed = find_room(overseer.home.coop, name) is not None
    folder = make_room(overseer.home.coop, overseer.roster, name)
    introduce(overseer.home.coop, overseer.roster)
    return {"ok": True, "room": folder.name, "members": folder.participants(), "created": not existed}


@action(lambda context, arguments, result: f"Removed the room {result['room']}. Its files are in {result['kept_in']}.")
def room_remove(context: Context, arguments: RoomArguments) -> RemoveResult:
    """Move a room to coop/removed. Nothing in it is deleted."""
    overseer = context.overseer
    folder = existing_room(overseer.home.coop, arguments.room)
    if folder.name.lower() in RESERVED:
        raise Refusal("reserved_name", f"The room {folder.name} can't be removed.")
    context.catch_up()
    if (marker := Marker.of(folder)) and marker.code != "room_unreadable":
        fix = "Remove the overseer from it there, and then run this again."
        raise Refusal(
            "still_open", f"The room {folder.name} is on {TITLES[marker.service]}, and would come back. {fix}"
        )
    kept, notes = set_aside(overseer.home.coop, folder), []
    if residents := overseer.roster.residents(folder.name):
        notes.append(f"It was the home room of {', '.join(residents)}; see `qm agent set NICK --room ROOM`.")
    with overseer.ledger.reading():
        if still_open := overseer.ledger.open(room=folder.name).total():
            notes.append(f"It leaves {counted(still_open, 'assignment')} open, which `qm follow-up` restates.")
    return {"ok": True, "room": folder.name, "kept_in": kept, "note": " ".join(notes) or None}


@action(lambda context, arguments, result: f"{result['nick']} is in the room {result['room']}.")
def room_invite(context: Context, arguments: InviteArguments) -> InviteResult:
    """Seat an agent in a room."""
    overseer = context.overseer
    folder = existing_room(overseer.home.coop, arguments.room)
    is_owner = same(arguments.nick, overseer.config.owner)
    seated = overseer.config.owner if is_owner else overseer.roster.agent(arguments.nick).nick
    if same(folder.name, DESK) and not is_owner:
        raise Refusal(
            "reserved_name", "The desk is for you and the overseer alone. Make another room: qm room add ROOM"
        )
    if (marker := Marker.of(folder)) and (address := load_account(overseer.home.coop, marker.service).address(seated)):
        overseer.rooms.list()
        if not folder.seats(seated):
            raise Refusal(
                "not_a_participant",
                f"The room {folder.name} is on {TITLES[marker.service]}. Invite {address} to it there, from your app.",
            )
    folder.seat(seated)
    write_rosters(overseer.home.coop, overseer.roster)
    return {"ok": True, "room": folder.name, "nick": seated, "members": folder.participants()}


@action(lambda context, arguments, result: f"Posted at {result['message']}.")
def room_say(context: Context, arguments: SayArguments) -> SayResult:
    """Post in a room as the owner. This opens no assignment."""
    overseer, nonce = context.overseer, new_nonce(arguments.key and f"web post {arguments.key}")
    overseer.rooms.list()  # Discovers rooms that were just created on a remote service.
    name = overseer.rooms.describe(arguments.room).name
    line = overseer.rooms.post(name, overseer.config.owner, arguments.text, nonce)
    return {"ok": True, "room": name, "line": line, "message": f"{name}:{line}"}
