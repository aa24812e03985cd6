"""Append to a chat-log: one write under a lock, then fsync."""

import os
import time
import zlib
from collections.abc import Sequence

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.names import LOUNGE, POSTMAN, same
from coop_substrate.formats.text import well_formed
from coop_substrate.rooms import stamp
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import BRIEF_WAIT_SECONDS, flock, open_plain, read_note, write_all

POST_TIMEOUT_SECONDS = 10.0
_RETRY_WINDOW_BYTES = 1 << 18

_held_logs: set[str] = set()  # Those whose lock this process last waited for in vain.


class Overtaken(Exception):
    """Raised by a conditional post when the room has grown past what the poster had read."""


def append_posts(
    root: Root,
    folder: RoomFolder,
    nick: str,
    posts: Sequence[tuple[str, str | None]],
    *,
    epoch_seconds: float | None = None,
    only_at_size: int | None = None,
    hurried: bool = False,
) -> int:
    """Append a stamped line for each text and nonce, in one write, and return the last line's number.

    Raises Refusal, leaving the log as it was. Repeating a recent nonce writes nothing. An older repeat is written, and
    readers skip it. A post for a chat service is refused: `routing.post` sends those. A `hurried` post waits only
    briefly for the log's lock, and not at all if the last wait failed.
    """
    forms = [(stamp.written_form(checked_text(folder, text)), nonce) for text, nonce in posts]
    if goes_to_a_service(folder, nick):
        raise Refusal("busy", f"The room {folder.name} has moved to a chat service. Nothing was sent. Try again.")
    try:
        secret = root.secret_for_posting(nick)
        fd = open_for_posting(folder, nick)
        try:
            room_id = folder.id()
            for (_, spilled), _ in forms:
                if spilled:
                    folder.keep(*spilled)
            lock_log(fd, folder, hurried=hurried)
            size, lines = os.fstat(fd).st_size, []
            at = time.time() if epoch_seconds is None else epoch_seconds
            for (written, _), nonce in forms:
                if not (nonce and (end := _end_of_repeat(fd, size, secret, room_id, nick, nonce))):
                    lines.append(stamp.stamped_line(secret, room_id, nick, written, nonce or stamp.new_nonce(), at))
            if lines and only_at_size not in (None, size):
                raise Overtaken
            return _lines_before(fd, folder, _append(fd, size, b"".join(lines)) if lines else end)
        finally:
            os.close(fd)
    except OSError as error:
        raise refusal_for(error, f"post in the room {folder.name}") from None


def lock_log(fd: int, folder: RoomFolder, *, hurried: bool) -> None:
    """Take the lock on a room's log, which is open as `fd`, or raise Refusal (`busy`)."""
    brief_seconds = 0 if folder.log in _held_logs else BRIEF_WAIT_SECONDS
    if not flock(fd, brief_seconds if hurried else POST_TIMEOUT_SECONDS):
        _held_logs.add(folder.log)
        raise Refusal("busy", f"Another writer is holding {folder.log}. Nothing was sent. Try again.")
    _held_logs.discard(folder.log)


def check_can_post(folder: RoomFolder, nick: str, *, hurried: bool) -> None:
    """Raise what a post by `nick` would, if the room is closed to it or a hurried post would find it still locked."""
    fd = open_for_posting(folder, nick)
    try:
        if hurried and folder.log in _held_logs:
            lock_log(fd, folder, hurried=True)
    finally:
        os.close(fd)


def goes_to_a_service(folder: RoomFolder, nick: str) -> bool:
    """Return whether a post must be sent to a chat service.

    The postman writes about this host's files, so its lines stay in this host's copy of a remote room.
    """
    return folder.is_remote() and not same(nick, POSTMAN)


def checked_text(folder: RoomFolder, text: str) -> str:
    """Return `text` as valid Unicode, or refuse it if this room can't take it."""
    text = well_formed(text)
    stamp.check_text(text)
    if same(folder.name, LOUNGE):
        from coop_substrate.protocol.team_rules import mentions_too_many

        if mentions_too_many(text):
            raise Refusal("too_many_mentions", "A post in the lounge may mention three at most. Nothing was sent.")
    return text


def open_for_posting(folder: RoomFolder, nick: str) -> int:
    """Open the log for appending. Refuse if `nick` is not a participant; raise OSError if it is read-only."""
    try:
        fd = open_plain(folder.log, os.O_RDWR | os.O_APPEND)
    except FileNotFoundError:
        raise folder.incomplete("chat-log.md") from None
    try:
        # Root may write anywhere, but an owner who ran `chmod a-w` meant the room to be read-only.
        if not os.fstat(fd).st_mode & 0o222:
            raise PermissionError(13, "read-only", folder.log)
        if not folder.seats(nick):
            raise Refusal(
                "not_a_participant",
                f"{nick} is not in the room {folder.name}.",
                command_hint=f"The owner can run: qm room invite {folder.name} {nick}",
            )
    except BaseException:
        os.close(fd)
        raise
    return fd


def _append(fd: int, size: int, line: bytes) -> int:
    if size and os.pread(fd, 1, size - 1) != b"\n":
        line = b"\n" + line
    try:
        write_all(fd, line)
    except OSError:
        # Take back our own fragment, but never a line that somebody echoed in without the lock.
        if line.startswith(os.pread(fd, len(line) + 1, size)):
            os.ftruncate(fd, size)
        raise
    os.fsync(fd)
    return os.lseek(fd, 0, os.SEEK_CUR)


def _end_of_repeat(fd: int, size: int, secret: str, room_id: str, nick: str, nonce: str) -> int:
    """Return the end offset of this member's own line with this nonce, or 0 if none is near the log's end."""
    start = max(0, size - _RETRY_WINDOW_BYTES)
    tail = os.pread(fd, size - start, start)
    found = tail.find(f"Z {nonce} ".encode())
    while found >= 0 and (end := tail.find(b"\n", found) + 1):
        line = tail[tail.rfind(b"\n", 0, found) + 1 : end].decode(errors="replace").rstrip()
        written, _, closing = line.partition("> ")[2].rpartition(" <!-- v1 ")
        at = closing.partition(" ")[0]
        if closing == f"{at} {nonce} {stamp.mac(secret, room_id, at, nonce, nick, written)} -->":
            return start + end
        found = tail.find(f"Z {nonce} ".encode(), end)
    return 0


def _lines_before(fd: int, folder: RoomFolder, end: int) -> int:
    """Count the lines before `end`, going on from the last poster's tally. The tally is only a hint to posters."""

    def mark(offset: int) -> int:
        return zlib.crc32(os.pread(fd, min(offset, 200), max(0, offset - 200)), os.fstat(fd).st_ino & 0xFFFFFFFF)

    try:
        offset, lines, expected = map(int, read_note(folder.file(".lines")).split())
        if not 0 <= offset <= end or mark(offset) != expected:
            raise ValueError
    except (ValueError, OSError):
        offset = lines = 0
    while offset < end and (chunk := os.pread(fd, min(1 << 20, end - offset), offset)):
        lines += chunk.count(b"\n")
        offset += len(chunk)
    try:
        tally = open_plain(folder.file(".lines"), os.O_WRONLY | os.O_CREAT)
        try:
            os.write(tally, f"{offset} {lines} {mark(offset)}".ljust(60).encode())
        finally:
            os.close(tally)
    except OSError:
        pass  # The post is stored. Without a tally the next poster only counts further.
    return lines
