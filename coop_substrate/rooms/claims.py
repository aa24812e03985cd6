"""Claim files in a room's `claims/`: one for each line that agents have raced for, which makes a win final.

The winner keeps the file locked until it has started. If it dies first, the lock is released and another agent can take
the line.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.system.files import flock, open_plain, read_note
from coop_substrate.system.nofollow import Folder

# A file holds one of these and a nick. An empty file, like none, means that the line is free.
STARTED, DONE, REPORTED = "started", "done", "reported"


class Claim:
    """The claim file of one line."""

    def __init__(self, room: RoomFolder, key: str) -> None:
        self._room = room
        self._key = key
        self._fd = -1

    def read(self) -> tuple[str, str]:
        """Return the claim's state and its owner's nick. Both are empty while the line is free."""
        state, _, nick = read_note(self._room.file("claims", self._key)).partition(" ")
        return state, nick

    @contextmanager
    def exclusive(self) -> Iterator[bool]:
        """Try to lock the claim file without waiting, and yield whether that succeeded."""
        with Folder.open(self._room.path, "claims", make=True) as claims:
            self._fd = open_plain(self._key, os.O_RDWR | os.O_CREAT, dir_fd=claims.fd)
        try:
            yield flock(self._fd, 0)
        finally:
            os.close(self._fd)

    def write(self, state: str, nick: str) -> None:
        """Record the state and its owner. Call it inside `exclusive`.

        It is one write of a fixed length, so that a reader never sees half.
        """
        os.pwrite(self._fd, f"{state} {nick}".ljust(63).encode() + b"\n", 0)
        if state == STARTED:
            os.fsync(self._fd)


def show_last_speaker(room: RoomFolder, nick: str) -> None:
    """Write to `delayed-instance.txt` the nick of the agent that is waiting a beat, or nothing if none is."""
    with suppress(OSError):
        if read_note(room.file("delayed-instance.txt")) != nick:
            with Folder.open(room.path) as folder:
                folder.write("delayed-instance.txt", nick and nick + "\n", durable=False)
