"""Write each room's `ROSTER.md`, which lists the addresses that a letter can reach.

The list is the same in every room, so it is stored once and each `ROSTER.md` is a link. It lies in `mail/`, since
every sandbox shows that folder.
"""

import os
from contextlib import suppress

from coop_substrate.formats.names import DESK, LOUNGE, same
from coop_substrate.formats.text import one_line
from coop_substrate.rooms.folder import RoomFolder, list_rooms
from coop_substrate.roster.members import Roster
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import read_note, remove, write_atomic

_LIST = ".roster.md"
_FROM_A_ROOM = f"../../mail/{_LIST}"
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
    """Bring the list up to date, and link to it from each room that does not yet."""
    rooms = [RoomFolder(root, name) for name in list_rooms(root) if not same(name, DESK)]
    entries = []
    for room in rooms:
        with suppress(OSError):
            for member in [] if same(room.name, LOUNGE) else roster.among(room.participants()):
                entries.append(f"- {member.nick}@{room.name}" + (f": {one_line(member.role)}" if member.role else ""))
    with suppress(OSError):  # A folder that can't be written is reported by those who write there.
        _write_list(root, "\n".join([_HEAD, *entries]).strip())
        for room in rooms:
            with suppress(OSError):
                _link(room.file("ROSTER.md"))


def _write_list(root: Root, text: str) -> None:
    path = os.path.join(root.mail, _LIST)
    with suppress(OSError):
        if read_note(path) == text:
            return
    os.makedirs(root.mail, exist_ok=True)
    write_atomic(path, text + "\n", durable=False)


def _link(path: str) -> None:
    if not (os.path.islink(path) and os.readlink(path) == _FROM_A_ROOM):
        remove(path)
        os.symlink(_FROM_A_ROOM, path)
