"""How far each room is known to have reached, so that a runner can tell that a log has lost lines which it never read.

The overseer sets a room's watermark after each line of its own about work. The file is outside the room's folder,
and git ignores it, so whatever rewinds the log leaves it alone. While the log no longer reaches its watermark, no
work starts there. The overseer moves the watermark once it has restated what the room lost.
"""

import os
from contextlib import suppress

from coop_substrate.formats.errors import Refusal
from coop_substrate.rooms.cursor import Cursor, what_changed
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import open_plain
from coop_substrate.system.state_file import StateFormat

_FORMAT = StateFormat()


def _path(root: Root, room: str) -> str:
    return root.run_path(".watermarks", room.lower())


def set_watermark(root: Root, room: str, cursor: str) -> None:
    with suppress(OSError):  # The old one stays, and only guards fewer lines.
        os.makedirs(os.path.dirname(_path(root, room)), exist_ok=True)
        _FORMAT.write(_path(root, room), {"cursor": cursor}, durable=False)


def has_lost_lines(root: Root, room: str) -> bool:
    """Return whether the room's log falls short of its watermark. False if either can't be read."""
    with suppress(OSError, Refusal, KeyError, ValueError):
        if watermark := _FORMAT.read(_path(root, room)):
            folder = RoomFolder(root, room)
            with open(open_plain(folder.log), "rb") as log:
                return what_changed(log, folder.id(), Cursor.parse(watermark["cursor"])) is not None
    return False
