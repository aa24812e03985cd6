"""`claims/`: one file for each line that agents have raced for. It is what makes a win final.

The winner holds the file's lock until it has begun. If it dies first the lock goes with it, and the line passes on.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from coop_substrate.files import flock, open_plain, read_note
from coop_substrate.folders import Folder
from coop_substrate.rooms.folder import RoomFolder

# A file holds one of these and a nick. An empty file, like none, means that the line is free.
STARTED, DONE, REPORTED = "started", "done", "reported"


class Claim:
    def __init__(self, room: RoomFolder, key: str) -> None:
        self._room = room
        self._key = key
        self._fd = -1

    def read(self) -> tuple[str, str]:
        """The state and whose it is. Both are empty while the line is free."""
        state, _, nick = read_note(self._room.file("claims", self._key)).partition(" ")
        return state, nick

    @contextmanager
    def exclusive(self) -> Iterator[bool]:
        """Yields whether the lock was had. It does not wait."""
        with Folder.open(self._room.path, "claims", make=True) as claims:
            self._fd = open_plain(self._key, os.O_RDWR | os.O_CREAT, dir_fd=claims.fd)
        try:
            yield flock(self._fd, 0)
        finally:
            os.close(self._fd)

    def write(self, state: str, nick: str) -> None:
        """With the lock held. One write of a fixed length, so that a reader never sees half."""
        os.pwrite(self._fd, f"{state} {nick}".ljust(63).encode() + b"\n", 0)
        if state == STARTED:
            os.fsync(self._fd)


def show_last_speaker(room: RoomFolder, nick: str) -> None:
    """`delayed-instance.txt` names the agent that is listening for a beat, and is empty when none is."""
    with suppress(OSError):
        if read_note(room.file("delayed-instance.txt")) != nick:
            with Folder.open(room.path) as folder:
                folder.write("delayed-instance.txt", nick and nick + "\n", durable=False)
