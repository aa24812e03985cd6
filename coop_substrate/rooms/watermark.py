"""How far each room is known to have reached, so that a runner can tell that a log has lost lines which it never read.

The overseer sets a room's watermark after each line that decides what runs. The file is outside the room's folder,
and git ignores it, so whatever rewinds the log leaves it alone. While the log no longer reaches its watermark, no
work starts there. Once the overseer has noticed, only the requests from before the loss are held back, until it has
restated what is open.
"""

from contextlib import suppress

from coop_substrate.formats.errors import Refusal
from coop_substrate.rooms.cursor import Cursor, what_changed
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import open_plain
from coop_substrate.system.state_file import StateFormat

EVERY_LINE = 1 << 62
_FORMAT = StateFormat()


def _path(root: Root, room: str) -> str:
    return root.state_path("watermarks", room.lower())


def set_watermark(root: Root, room: str, cursor: str, held_through: int | None) -> None:
    with suppress(OSError):  # The old one stays, and only guards fewer lines.
        root.make_state_dir("watermarks")
        _FORMAT.write(_path(root, room), {"cursor": cursor, "held_through": held_through}, durable=False)


def held_through(root: Root, room: str) -> int | None:
    """Return the line up to which a room's requests may be out of date. None if it is not known to have lost any."""
    with suppress(OSError, Refusal, KeyError, ValueError):
        if watermark := _FORMAT.read(_path(root, room)):
            folder = RoomFolder(root, room)
            with open(open_plain(folder.log), "rb") as log:
                if what_changed(log, folder.id(), Cursor.parse(watermark["cursor"])):
                    return EVERY_LINE
            return None if watermark["held_through"] is None else int(watermark["held_through"])
    return None


def last_line(root: Root, room: str) -> int | None:
    """Return the line that the overseer is known to have read up to. None if the room has no watermark."""
    with suppress(OSError, Refusal, KeyError, ValueError):
        if watermark := _FORMAT.read(_path(root, room)):
            return Cursor.parse(watermark["cursor"]).line
    return None


def has_lost_lines(root: Root, room: str) -> bool:
    """Return whether a room has lost lines, and has yet to be restated."""
    return held_through(root, room) is not None
