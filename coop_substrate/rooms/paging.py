"""Read a range of a room's lines for display, at a cost that grows with their distance from its end."""

import os
from collections.abc import Callable, Iterator
from typing import BinaryIO, Generic, NamedTuple, TypeVar

from coop_substrate.formats.errors import Refusal
from coop_substrate.rooms import cursor as cursors
from coop_substrate.rooms.cursor import Cursor
from coop_substrate.rooms.folder import existing_room
from coop_substrate.rooms.interface import Message
from coop_substrate.rooms.parse import LineParser
from coop_substrate.roster.members import Roster
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import open_plain

_CHUNK_BYTES = 1 << 16
T = TypeVar("T")


class LineRange(NamedTuple, Generic[T]):
    """The messages on lines `first` to `last` of a room that has `room_lines`. With no lines, `last` < `first`."""

    messages: list[T]
    first: int
    last: int
    room_lines: int


def read_line_range(
    root: Root,
    roster: Roster,
    room: str,
    keep: Callable[[Message], T],
    lines: int,
    first: int | None,
    landmark: str | None,
) -> LineRange[T]:
    """Read up to `lines` lines from line `first` on, or the last `lines` if `first` is None.

    A message may be 10 MB, so only what `keep` makes of each is retained. `landmark` is any reader's cursor. Lines are
    counted from it if it is still valid for the room, and else from the top.
    """
    folder = existing_room(root, room)
    try:
        with open(open_plain(folder.log), "rb") as log:
            room_id, size = folder.id(), os.fstat(log.fileno()).st_size
            known = Cursor.parse(landmark) if landmark else Cursor()
            if cursors.what_changed(log, room_id, known) or known.offset > size:
                known = Cursor()
            room_lines = known.line + sum(chunk.count(b"\n") for chunk in _chunks_between(log, known.offset, size))
            first, last = _line_span(room_lines, lines, first)
            if first < room_lines - first:
                cursors.seek_line(log, first)
            else:
                log.seek(_offset_after_break(log, size, room_lines - first + 2))
            parser, messages = LineParser(root, roster, folder, room_id), []
            for number in range(first, last + 1):
                if (line := cursors.next_line(log)) and (message := parser.parse(number, line[0])):
                    messages.append(keep(message))
            return LineRange(messages, first, last, room_lines)
    except OSError as error:
        raise Refusal("room_unreadable", f"Could not read {folder.log}: {error.strerror}.") from None


def _line_span(room_lines: int, lines: int, first: int | None) -> tuple[int, int]:
    first = max(1, room_lines - lines + 1) if first is None else min(first, room_lines + 1)
    return first, min(room_lines, first + lines - 1)


def _chunks_between(log: BinaryIO, start: int, end: int) -> Iterator[bytes]:
    for offset in range(start, end, _CHUNK_BYTES):
        yield os.pread(log.fileno(), min(_CHUNK_BYTES, end - offset), offset)


def _offset_after_break(log: BinaryIO, end: int, breaks: int) -> int:
    """Return the offset just past the `breaks`-th line break before `end`, or 0 if there are not that many."""
    while end > 0:
        start = max(0, end - _CHUNK_BYTES)
        chunk = os.pread(log.fileno(), end - start, start)
        if (count := chunk.count(b"\n")) >= breaks:
            return start + len(chunk.rsplit(b"\n", breaks)[0]) + 1
        end, breaks = start, breaks - count
    return 0
