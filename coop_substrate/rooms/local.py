"""Read and post to the room folders on this machine. `routing` adds the chat services of which some are copies."""

import hashlib
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.names import is_name
from coop_substrate.rooms import cursor as cursors
from coop_substrate.rooms.cursor import Cursor
from coop_substrate.rooms.folder import RoomFolder, existing_room, list_rooms
from coop_substrate.rooms.interface import Message, Page, PostedQuestion, RoomInfo
from coop_substrate.rooms.parse import LineParser
from coop_substrate.rooms.post import append_posts, check_can_post
from coop_substrate.rooms.presence import observe
from coop_substrate.rooms.stamp import MOST_TEXT_BYTES
from coop_substrate.roster.members import Roster
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import open_plain, read_note, write_atomic

_PAGE_LINES = 2_000


class FileRooms:
    """The file-based implementation of `Rooms`. With no roster, stamps are not checked.

    It contacts no service: it reads a remote room's copy as it is, and only the postman may post in one.
    """

    def __init__(
        self,
        root: Root,
        roster: Roster | None,
        epoch_seconds: Callable[[], float] | None = None,
        *,
        hurried: bool = False,
    ) -> None:
        self.root = root
        self.roster = roster
        self._epoch_seconds = epoch_seconds
        self.hurried = hurried  # Whether the caller has others to serve, and so waits only briefly for any one lock.

    @contextmanager
    def hurrying(self) -> Iterator[None]:
        usual, self.hurried = self.hurried, True
        try:
            yield
        finally:
            self.hurried = usual

    def list(self) -> Sequence[str]:
        try:
            return list_rooms(self.root)
        except OSError as error:
            raise Refusal("room_unreadable", f"Could not list {self.root.rooms}: {error.strerror}.") from None

    def unlisted(self) -> Mapping[str, Refusal]:
        return {}

    def describe(self, room: str) -> RoomInfo:
        with self._open_log(room) as (folder, _, _):
            return RoomInfo(folder.name, folder.participants())

    def check_open(self, room: str, nick: str) -> None:
        with self._open_log(room) as (folder, _, _):
            try:
                check_can_post(folder, nick, hurried=self.hurried)
            except OSError as error:
                raise refusal_for(error, f"post in the room {folder.name}") from None

    def post(
        self,
        room: str,
        nick: str,
        text: str,
        nonce: str,
        *,
        asking: PostedQuestion | None = None,
        only_after: str | None = None,
    ) -> int:
        """Post a message and return its line number.

        With `only_after`, raise Overtaken instead if the room has whole lines past that cursor.
        """
        size = None
        if only_after:
            with self._open_log(room) as (_, log, _):
                offset = Cursor.parse(only_after).offset
                size = os.fstat(log.fileno()).st_size
                log.seek(offset)
                if cursors.next_line(log):
                    size = offset
        return self._store_post(self._folder(room), nick, text, nonce, asking, size)

    def _store_post(
        self, folder: RoomFolder, nick: str, text: str, nonce: str, asking: PostedQuestion | None, size: int | None
    ) -> int:
        at = self._epoch_seconds() if self._epoch_seconds else time.time()
        return append_posts(
            self.root, folder, nick, [(text, nonce)], epoch_seconds=at, only_at_size=size, hurried=self.hurried
        )

    def read(self, room: str, cursor: str | None) -> Page:
        with self._open_log(room) as (folder, log, room_id):
            place = Cursor.parse(cursor) if cursor else Cursor(room_id=room_id)
            if reset := cursors.what_changed(log, room_id, place):
                place = Cursor(room_id=room_id)
            parser = LineParser(self.root, self.roster, folder, room_id)
            number, offset, checksum = place.line, place.offset, place.checksum
            messages, starts, skipped, page_characters = [], {}, 0, 0
            log.seek(offset)
            more = True
            while number < place.line + _PAGE_LINES and page_characters < MOST_TEXT_BYTES:
                if not (line := cursors.next_line(log, checksum)):
                    more = False
                    break
                number, start, offset, checksum = number + 1, offset, log.tell(), line[1]
                if message := parser.parse(number, line[0]):
                    messages.append(message)
                    starts[number] = start
                    page_characters += len(message.text)
                elif line[0].strip():
                    skipped += 1
            inode = os.fstat(log.fileno()).st_ino
            after = Cursor(number, offset, room_id, inode, checksum, cursors.edges_of(log, offset))
            room_lines = cursors.count_lines(log) if reset else 0
            return Page(messages, str(after), number, room_lines, skipped, reset, more, starts)

    def fetch(self, room: str, line: int) -> Message | None:
        with self._open_log(room) as (folder, log, room_id):
            found = cursors.next_line(log) if line > 0 and cursors.seek_line(log, line) else None
            return LineParser(self.root, self.roster, folder, room_id).parse(line, found[0]) if found else None

    def fetch_at(self, room: str, places: Iterable[tuple[int, int]]) -> Iterator[Message]:
        with self._open_log(room) as (folder, log, room_id):
            parser = LineParser(self.root, self.roster, folder, room_id)
            for line, start in places:
                log.seek(start)
                if (found := cursors.next_line(log)) and (message := parser.parse(line, found[0])):
                    yield message

    def fits(self, room: str, cursor: str) -> bool:
        """Return whether the log still has the lines that were before a cursor."""
        with self._open_log(room) as (_, log, room_id):
            return not cursors.what_changed(log, room_id, Cursor.parse(cursor))

    def find_ids(self, room: str, is_wanted: Callable[[str], bool], before: str | None) -> Mapping[int, int]:
        """Return the offset, by number, of each line that names a wanted assignment, up to a cursor or the end."""
        with self._open_log(room) as (_, log, _):
            end = Cursor.parse(before).offset if before else os.fstat(log.fileno()).st_size
            return cursors.find_lines(log, end, rb"a-[0-9]{1,18}", is_wanted)

    def cursor_near_end(self, room: str, lines: int) -> str:
        """Return a cursor from which a read gives the last `lines` lines. For display: do not store it."""
        with self._open_log(room) as (_, log, room_id):
            before = max(0, cursors.count_lines(log) - lines)
            offset = log.tell() if cursors.seek_line(log, before + 1) else 0
            inode = os.fstat(log.fileno()).st_ino
            return str(Cursor(before, offset, room_id, inode, 0, cursors.edges_of(log, offset)))

    def read_up_to(self, room: str, nick: str) -> int:
        with self._open_log(room) as (folder, log, room_id):
            try:
                receipt = read_note(folder.file(f".read-{nick.lower()}"))
                if receipt.isdecimal():  # A shell agent may keep its place with `wc -l`.
                    return int(receipt) if int(receipt) <= cursors.count_lines(log) else 0
                place = Cursor.parse(receipt)
            except (OSError, ValueError):
                return 0
            return 0 if cursors.what_changed(log, room_id, place) else place.line

    def leave_receipt(self, room: str, nick: str, cursor: str) -> None:
        """Record how far `nick` has read, for others to see. A failure to write is ignored."""
        with suppress(OSError):
            if Cursor.parse(cursor).line > self.read_up_to(room, nick):
                write_atomic(self._folder(room).file(f".read-{nick.lower()}"), cursor + "\n", durable=False)

    def presence(self, room: str, nick: str) -> tuple[str, float] | None:
        return observe(self._folder(room), nick)

    def send_close_hint(self, nick: str, tag: str) -> None:
        """Do nothing: no other host reads these folders."""

    def attach(self, room: str, name: str, content: bytes) -> str:
        kept_as = f"{hashlib.sha256(content).hexdigest()[:12]}-{re.sub(r'[^A-Za-z0-9._-]+', '_', name)[-80:]}"
        try:
            return self._store_file(self._folder(room), kept_as, content)
        except OSError as error:
            raise refusal_for(error, f"store {name} in the room {room}") from None

    def _store_file(self, folder: RoomFolder, name: str, content: bytes) -> str:
        return folder.keep(name, content)

    def _folder(self, room: str) -> RoomFolder:
        folder = RoomFolder(self.root, room)
        if is_name(room) and os.path.isdir(folder.path) and not os.path.islink(folder.path):
            return folder
        return existing_room(self.root, room)

    @contextmanager
    def _open_log(self, room: str) -> Iterator[tuple[RoomFolder, BinaryIO, str]]:
        try:
            folder = self._folder(room)
            if not os.path.lexists(folder.log):
                raise folder.incomplete("chat-log.md")
            with open(open_plain(folder.log), "rb") as log:
                yield folder, log, folder.id()
        except OSError as error:
            raise unreadable(error, room) from None


def unreadable(error: OSError, room: str) -> Refusal:
    """Build the refusal for a room that could not be read."""
    return Refusal("room_unreadable", f"Could not read {error.filename or room}: {error.strerror}.")
