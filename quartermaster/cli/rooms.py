"""`qm room`: creating, removing, reading and posting in rooms."""

import json
import threading
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coop_substrate.cli.arguments import text_argument
from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK, ELDERS, LOUNGE, RESERVED, check_new_name, same
from coop_substrate.formats.text import counted
from coop_substrate.rooms.folder import existing_room, find_room, set_aside
from quartermaster.cli.completion import Nick, RoomName, TextArgument
from quartermaster.cli.display import catch_up_with_progress, show_unreachable
from quartermaster.cli.fleet import show_rooms
from quartermaster.cli.frame import Call, command, group, print_note

if TYPE_CHECKING:
    from coop_substrate.routing.rooms import RoutedRooms

app = group("Make, read and speak in rooms.")


@command(app, "add", "qm room add workshop")
def add(call: Call, room: Annotated[str, typer.Argument(metavar="ROOM", help="What to call it.")]) -> None:
    """Make a room, or restore its missing files."""
    from coop_substrate.membership.enrol import introduce, make_room

    overseer = call.as_owner()
    name = room.lower() if room.lower() in (DESK, LOUNGE, ELDERS) else check_new_name(room, "a room")
    existed = find_room(overseer.home.coop, name) is not None
    folder = make_room(overseer.home.coop, overseer.roster, name)
    introduce(overseer.home.coop, overseer.roster)
    result = {"ok": True, "room": folder.name, "members": folder.participants(), "created": not existed}
    did = (
        f"The room {folder.name} was there, and anything missing from it has been made"
        if existed
        else f"Made the room {folder.name}"
    )
    call.answer(result, f"{did}. In it: {', '.join(folder.participants())}.")


@command(app, "list", "qm room list")
def list_(call: Call) -> None:
    """List the rooms."""
    from quartermaster.tools import registry

    def show(result: dict[str, Any]) -> None:
        show_rooms(result["rooms"])
        show_unreachable(result)

    fleet = registry.call(call.overseer(), "fleet", {})
    call.answer({name: fleet[name] for name in ("ok", "checked_at", "rooms", "unreachable")}, show)


@command(app, "remove", "qm room remove workshop")
def remove(call: Call, room: RoomName) -> None:
    """Move a room to coop/removed. Nothing in it is deleted."""
    from coop_substrate.remote.services import TITLES
    from coop_substrate.remote.status import Marker

    overseer = call.as_owner()
    folder = existing_room(overseer.home.coop, room)
    if folder.name.lower() in RESERVED:
        raise Refusal("reserved_name", f"The room {folder.name} can't be removed.")
    catch_up_with_progress(overseer)
    if (marker := Marker.of(folder)) and marker.code != "room_unreadable":
        fix = "Remove the overseer from it there, and then run this again."
        raise Refusal(
            "still_open", f"The room {folder.name} is on {TITLES[marker.service]}, and would come back. {fix}"
        )
    kept = set_aside(overseer.home.coop, folder)
    with overseer.ledger.reading():
        still_open = overseer.ledger.open(room=folder.name).total()
    residents = overseer.roster.residents(folder.name)
    notes = [
        *(
            [f"It was the home room of {', '.join(residents)}; see `qm agent set NICK --room ROOM`."]
            if residents
            else []
        ),
        *(
            [f"It leaves {counted(still_open, 'assignment')} open, which `qm follow-up` restates."]
            if still_open
            else []
        ),
    ]
    result = {"ok": True, "room": folder.name, "kept_in": kept, "note": " ".join(notes) or None}
    call.answer(result, f"Removed the room {folder.name}. Its files are in {kept}.")


@command(app, "invite", "qm room invite workshop librarian")
def invite(call: Call, room: RoomName, nick: Nick) -> None:
    """Seat an agent in a room."""
    from coop_substrate.mail.addresses import write_rosters
    from coop_substrate.remote.accounts import load_account
    from coop_substrate.remote.services import TITLES
    from coop_substrate.remote.status import Marker

    overseer = call.as_owner()
    folder = existing_room(overseer.home.coop, room)
    is_owner = same(nick, overseer.config.owner)
    seated = overseer.config.owner if is_owner else overseer.roster.agent(nick).nick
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
    call.answer(
        {"ok": True, "room": folder.name, "members": folder.participants()},
        f"{seated} is in the room {folder.name}.",
    )


@command(app, "say", 'qm room say workshop "good morning"')
def say(call: Call, room: RoomName, text: TextArgument) -> None:
    """Post in a room as the owner. This opens no assignment."""
    from coop_substrate.rooms.stamp import new_nonce

    overseer = call.as_owner()
    overseer.rooms.list()  # Discovers rooms that were just created on a remote service.
    name = overseer.rooms.describe(room).name
    line = overseer.rooms.post(name, overseer.config.owner, text_argument(text), new_nonce())
    call.answer({"ok": True, "room": name, "line": line, "message": f"{name}:{line}"}, f"{name}:{line}")


@command(app, "tail", "qm room tail desk -f")
def tail(
    call: Call,
    room: RoomName,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep printing. With --json, one object a line.")
    ] = False,
    lines: Annotated[int, typer.Option("--lines", "-n", metavar="N", min=0, help="How many lines to start with.")] = 20,
) -> None:
    """Print the end of a room."""
    from coop_substrate.remote.service import linked
    from coop_substrate.rooms import history
    from coop_substrate.routing.rooms import open_rooms

    root = call.home().coop
    rooms = open_rooms(root, as_stored=True)
    if not find_room(root, room):
        open_rooms(root).look_for_new_rooms()
    name = rooms.describe(room).name
    behind = rooms.why_behind(name)
    cursor = rooms.cursor_near_end(name, lines)
    notes = [] if rooms.roster else [history.UNCHECKED_NOTE]
    notes += [f"This is as far as the room has reached this host. {behind.reason}"] if behind else []
    if not follow:
        messages = list(history.history(rooms, name, cursor))
        if earlier := rooms.read(name, rooms.cursor_near_end(name, 0)).last_line - lines > 0:
            notes.append(f"These are the last {counted(lines, 'line')}; --lines N shows more.")
        elif not (messages or behind):
            notes.append(f"Nothing has been said in {name}.")
        result = {
            "ok": True,
            "room": name,
            "messages": list(map(history.as_json, messages)),
            "complete": not (earlier or behind),
            "note": " ".join(notes) or None,
        }
        call.answer(result, lambda _: [print(history.as_line(message)) for message in messages])
        return
    with linked(root):
        _follow(call, rooms, name, cursor, notes)


def _follow(call: Call, rooms: "RoutedRooms", name: str, cursor: str, notes: list[str]) -> None:
    """Print a room's new messages as they arrive, until interrupted."""
    from coop_substrate.cli.output import print_whole
    from coop_substrate.rooms import history
    from coop_substrate.rooms.watcher import Watcher

    counted_nonces: set[tuple[str, str]] = set()
    for changed in Watcher(rooms.root, threading.Event()).changes():
        try:
            for page in history.pages(rooms, name, cursor) if name in changed else ():
                cursor = page.cursor
                if page.reset:
                    notes.append(f"The room {name} was {page.reset}, so it is read afresh.")
                for message in history.without_repeats(page, counted_nonces):
                    print_whole(json.dumps(history.as_json(message)) if call.as_json else history.as_line(message))
        except Refusal as refusal:
            notes.append(refusal.reason)
        while notes:
            print_note(notes.pop(0))
