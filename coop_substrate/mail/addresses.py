"""Write each room's `ROSTER.md`, which lists the addresses that a letter can reach."""

from contextlib import suppress

from coop_substrate.formats.names import DESK, LOUNGE, same
from coop_substrate.formats.text import one_line
from coop_substrate.rooms.folder import RoomFolder, list_rooms
from coop_substrate.roster.members import Roster
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import read_note, write_atomic

_HEAD = """\
# Who can be reached

This file is rewritten as the rooms change. To write to somebody, put a file in this room's `outbox/`:

    ---
    to: nick@room
    from: your nick
    subject: a few words
    ---
    The letter.
"""


def write_rosters(root: Root, roster: Roster) -> None:
    rooms = [RoomFolder(root, name) for name in list_rooms(root) if not same(name, DESK)]
    entries = []
    for room in rooms:
        with suppress(OSError):
            for member in [] if same(room.name, LOUNGE) else roster.among(room.participants()):
                entries.append(f"- {member.nick}@{room.name}" + (f": {one_line(member.role)}" if member.role else ""))
    text = "\n".join([_HEAD, *entries]).strip()
    for room in rooms:
        with suppress(OSError):  # A room that can't be written is reported by those who post there.
            if read_note(room.file("ROSTER.md")) != text:
                write_atomic(room.file("ROSTER.md"), text + "\n", durable=False)
