"""A reader's position in a chat-log, and reading on from it at a cost that depends only on the new lines."""

import os
import re
import zlib
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

from coop_substrate.rooms.stamp import MOST_TEXT_BYTES

_CHUNK_BYTES = 1 << 20
_EDGE_BYTES = 256


class Cursor(NamedTuple):
    """A position in a chat-log, with checksums that show whether the log has been replaced."""

    line: int = 0
    offset: int = 0
    room_id: str = ""
    inode: int = 0
    checksum: int = 0  # Of every byte before `offset`.
    edges: int = 0  # Of the first and last few of those bytes.

    def __str__(self) -> str:
        return " ".join(map(str, self))

    @classmethod
    def parse(cls, text: str) -> "Cursor":
        """Parse the output of `str(cursor)`. Raise ValueError for anything else."""
        line, offset, room_id, *numbers = text.split()
        inode, checksum, edges = map(int, numbers)
        if not 0 <= int(line) <= int(offset) < 1 << 62:
            raise ValueError(text)
        return cls(int(line), int(offset), room_id, inode, checksum, edges)


def edges_of(log: BinaryIO, offset: int) -> int:
    """Return a checksum of the first and last few bytes before `offset`."""
    size = min(offset, _EDGE_BYTES)
    return zlib.crc32(os.pread(log.fileno(), size, 0) + os.pread(log.fileno(), size, offset - size))


def chunks(log: BinaryIO, end: int, start: int = 0) -> Iterator[bytes]:
    for offset in range(start, end, _CHUNK_BYTES):
        yield os.pread(log.fileno(), min(_CHUNK_BYTES, end - offset), offset)


def what_changed(log: BinaryIO, room_id: str, cursor: Cursor) -> str | None:
    """Return why the cursor is no longer valid for this log, or None if it is. An identical copy is valid."""
    status = os.fstat(log.fileno())
    if room_id != cursor.room_id:
        return "re-made"
    if status.st_size < cursor.offset:
        return "cut short"
    if edges_of(log, cursor.offset) != cursor.edges:
        return "replaced"
    if status.st_ino != cursor.inode:
        checksum = 0
        for chunk in chunks(log, cursor.offset):
            checksum = zlib.crc32(chunk, checksum)
        if checksum != cursor.checksum:
            return "replaced"
    return None


def next_line(log: BinaryIO, checksum: int = 0) -> tuple[bytes, int] | None:
    """Read the next whole line, and return it with the updated checksum.

    Return None at the end of the log or before a half-written line. A line too long to be a message is returned as a
    placeholder, without being loaded whole.
    """
    raw = piece = log.readline(MOST_TEXT_BYTES)
    while len(piece) == MOST_TEXT_BYTES and not piece.endswith(b"\n"):
        checksum = zlib.crc32(piece, checksum)
        raw, piece = b"(too long)", log.readline(MOST_TEXT_BYTES)
    return (raw, zlib.crc32(piece, checksum)) if piece.endswith(b"\n") else None


def seek_line(log: BinaryIO, number: int) -> bool:
    """Seek to the start of a line. Return False if the log ends before it."""
    offset, to_pass = 0, number - 1
    for chunk in chunks(log, os.fstat(log.fileno()).st_size):
        if (breaks := chunk.count(b"\n")) >= to_pass:
            log.seek(offset + len(chunk) - len(chunk.split(b"\n", to_pass)[-1]))
            return True
        offset, to_pass = offset + len(chunk), to_pass - breaks
    return False


def find_lines(log: BinaryIO, end: int, pattern: bytes, is_wanted: Callable[[str], bool]) -> dict[int, int]:
    """Return the offset, by number, of each whole line before `end` whose lower case has a wanted match."""
    found, number, offset, rest = {}, 1, 0, b""
    for chunk in chunks(log, end):
        text, counted = (rest + chunk).lower(), 0
        whole = text.rfind(b"\n") + 1
        for match in re.finditer(pattern, text[:whole]):
            if is_wanted(match[0].decode()):
                start = text.rfind(b"\n", 0, match.start()) + 1
                number, counted = number + text.count(b"\n", counted, start), start
                found[number] = offset + start
        number, offset, rest = number + text.count(b"\n", counted), offset + whole, text[whole:]
    return found


def count_lines(log: BinaryIO) -> int:
    return sum(chunk.count(b"\n") for chunk in chunks(log, os.fstat(log.fileno()).st_size))
