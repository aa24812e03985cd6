"""`qm room`: creating, removing, reading and posting in rooms."""

import json
import threading
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coop_substrate.cli.arguments import text_argument
from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import counted
from coop_substrate.rooms.folder import find_room
from quartermaster.cli.completion import Nick, RoomName, TextArgument
from quartermaster.cli.display import show_unreachable
from quartermaster.cli.fleet import show_rooms
from quartermaster.cli.frame import Call, command, group, print_note

if TYPE_CHECKING:
    from coop_substrate.routing.rooms import RoutedRooms

app = group("Make, read and speak in rooms.")


@command(app, "add", "qm room add workshop")
def add(call: Call, room: Annotated[str, typer.Argument(metavar="ROOM", help="What to call it.")]) -> None:
    """Make a room, or restore its missing files."""
    call.perform("room_add", room=room)


@command(app, "list", "qm room list")
def list_(call: Call) -> None:
    """List the rooms."""
    from quartermaster.tools import registry

    def show(result: dict[str, Any]) -> None:
        show_rooms(result["rooms"])
        show_unreachable(result)

    fleet = registry.read(call.overseer(), "fleet")
    call.answer({name: fleet[name] for name in ("ok", "checked_at", "rooms", "unreachable")}, show)


@command(app, "remove", "qm room remove workshop")
def remove(call: Call, room: RoomName) -> None:
    """Move a room to coop/removed. Nothing in it is deleted."""
    call.perform("room_remove", room=room)


@command(app, "invite", "qm room invite workshop librarian")
def invite(call: Call, room: RoomName, nick: Nick) -> None:
    """Seat an agent in a room."""
    call.perform("room_invite", room=room, nick=nick)


@command(app, "say", 'qm room say workshop "good morning"')
def say(call: Call, room: RoomName, text: TextArgument) -> None:
    """Post in a room as the owner. This opens no assignment."""
    result = call.run("room_say", room=room, text=text_argument(text))
    call.answer(result, result["message"])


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
                    notes.append(f"The room {name} was {page.reset}, so it is read again from its start.")
                for message in history.without_repeats(page, counted_nonces):
                    print_whole(json.dumps(history.as_json(message)) if call.as_json else history.as_line(message))
        except Refusal as refusal:
            notes.append(refusal.reason)
        while notes:
            print_note(notes.pop(0))
