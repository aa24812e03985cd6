"""Digest what the overseer has read of each room, and check the rooms against those digests.

A digest covers only the bytes that were read since the one before it, so the cost follows the new lines, and a check
can say which lines differ. A remote room is digested as its copy on this host.
"""

import json
import os
import zlib
from collections.abc import Iterator
from hashlib import sha256
from typing import BinaryIO, NamedTuple

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.names import same
from coop_substrate.rooms.bookmarks import Bookmark
from coop_substrate.rooms.cursor import Cursor, chunks, what_changed
from coop_substrate.rooms.folder import RoomFolder, list_rooms
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import open_plain, read_note
from quartermaster.journal.events import RoomDigest
from quartermaster.overseer import Overseer

_MARK = "digested "  # Then a room in lower case. It is written with the digest, so a backup holds both or neither.


class _Position(NamedTuple):
    """How far one reading of a room has been digested, with the reader's checksum of the bytes up to there."""

    reading: int
    offset: int = 0
    line: int = 0
    checksum: int = 0


def _hashes(log: BinaryIO, start: int, end: int, checksum: int = 0) -> tuple[str, int]:
    digest = sha256()
    for chunk in chunks(log, end, start):
        digest.update(chunk)
        checksum = zlib.crc32(chunk, checksum)
    return digest.hexdigest(), checksum


def new_digests(overseer: Overseer) -> tuple[list[RoomDigest], dict[str, str]]:
    """Digest the lines that were read since last time. Return the digests, and the marks to store with them.

    A room that can't be read, or that has lost lines since it was read, is left until the overseer has read it again.
    """
    digests, marks, root = [], {}, overseer.home.coop
    rooms = list_rooms(root) if os.path.isdir(root.rooms) else []
    for room in rooms:
        with overseer.journal.reading():
            bookmark, stored = overseer.bookmarks.get(room), overseer.journal.mark(mark := _MARK + room.lower())
        try:
            found = _digest(RoomFolder(root, room), bookmark, _Position(*json.loads(stored or "[0]")))
        except (OSError, Refusal, ValueError):
            continue  # The sweep's report and the doctor name such a room.
        if found:
            digests.append(found[0])
            marks[mark] = json.dumps(found[1])
    return digests, marks


def _digest(folder: RoomFolder, bookmark: Bookmark, done: _Position) -> tuple[RoomDigest, _Position] | None:
    cursor = Cursor.parse(bookmark.cursor) if bookmark.cursor else Cursor()
    if done.reading != bookmark.reading:
        done = _Position(bookmark.reading)
    if cursor.offset <= done.offset:
        return None
    with open(open_plain(folder.log), "rb") as log:
        if what_changed(log, folder.id(), cursor):
            return None
        digest, checksum = _hashes(log, done.offset, cursor.offset, done.checksum)
    return RoomDigest(
        room=folder.name,
        room_id=cursor.room_id,
        start=done.offset,
        end=cursor.offset,
        first_line=done.line + 1,
        last_line=cursor.line,
        sha256=digest,
        altered=checksum != cursor.checksum,
    ), _Position(bookmark.reading, cursor.offset, cursor.line, cursor.checksum)


class StoredRooms:
    """The chat-logs under a coop, those of removed rooms included."""

    def __init__(self, root: Root) -> None:
        self._folders = [(name, path, self._id_in(path)) for name, path in self._find(root)]

    @staticmethod
    def _find(root: Root) -> Iterator[tuple[str, str]]:
        yield from ((room, RoomFolder(root, room).path) for room in list_rooms(root))
        if os.path.isdir(root.removed):
            yield from (("", entry.path) for entry in os.scandir(root.removed) if entry.is_dir(follow_symlinks=False))

    @staticmethod
    def _id_in(folder: str) -> str:
        return read_note(os.path.join(folder, "room-id"))

    def holds(self, digest: RoomDigest) -> bool | None:
        """Return whether the room still has the bytes that were digested. None if no such room is here."""
        folders = self._in_use(digest) or [
            path for name, path, id in self._folders if id == digest.room_id or same(name, digest.room)
        ]
        return any(self._has_bytes(folder, digest) for folder in folders) if folders else None

    def is_removed(self, digest: RoomDigest) -> bool:
        """Return whether the room that was digested is no longer in use, and is kept among the removed ones."""
        return not self._in_use(digest) and any(not name and id == digest.room_id for name, _, id in self._folders)

    def _in_use(self, digest: RoomDigest) -> list[str]:
        """Return the room's own folder, if it is in use. People read that one, so no copy may answer for it."""
        return [path for name, path, id in self._folders if id == digest.room_id and same(name, digest.room)]

    @staticmethod
    def _has_bytes(folder: str, digest: RoomDigest) -> bool:
        try:
            with open(open_plain(os.path.join(folder, "chat-log.md")), "rb") as log:
                is_there = 0 <= digest.start <= digest.end <= os.fstat(log.fileno()).st_size
                return is_there and _hashes(log, digest.start, digest.end)[0] == digest.sha256
        except FileNotFoundError:
            return False
        except OSError as error:
            raise refusal_for(error, f"read the room {digest.room}") from None
