"""Write and read `.status-NICK`, which says what an agent is doing. Its modification time is a heartbeat."""

import os
import re
from contextlib import suppress

from coop_substrate.rooms.folder import RoomFolder, rooms_of
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import open_plain, read_note

HEARTBEAT_SECONDS = 30.0


def show(root: Root, nick: str, status: str, rooms: list[str] | None = None) -> None:
    """Write the agent's status in `rooms`, by default all of its rooms. A failure to write is ignored."""
    for folder in rooms_of(root, nick) if rooms is None else [RoomFolder(root, room) for room in rooms]:
        with suppress(OSError):
            # Written in place: a rename would change the folder, and wake every watcher for nothing.
            fd = open_plain(folder.file(f".status-{nick.lower()}"), os.O_WRONLY | os.O_CREAT)
            try:
                os.ftruncate(fd, os.write(fd, f"{status}\n".encode()))
            finally:
                os.close(fd)


def show_racing(root: Root, nick: str, status: str, rooms: list[str], claiming: tuple[str, int] | None) -> None:
    """Write the agent's status in each room, but `claiming:LINE` where it is competing for a line.

    `claiming` is the room and number of that line.
    """
    for room in rooms:
        show(root, nick, f"claiming:{claiming[1]}" if claiming and claiming[0] == room else status, [room])


def observe(folder: RoomFolder, nick: str) -> tuple[str, float] | None:
    """Return an agent's status and when it was written, in epoch seconds, or None if it has none."""
    path = folder.file(f".status-{nick.lower()}")
    with suppress(OSError):
        if match := re.match(r"(idle|busy|claiming:[0-9]{1,12})(?:\s|$)", read_note(path)):
            return match[1], os.lstat(path).st_mtime
    return None
