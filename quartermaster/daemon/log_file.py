"""Rotate `run/up.log`, to which `qm up --detach` and launchd send the daemon's stderr.

A logging handler would rotate only its own stream. Tracebacks and other libraries write straight to stderr, so the
descriptor itself is pointed at the new file.
"""

import os
from contextlib import closing, suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

from coop_substrate.system.files import open_plain

MOST_BYTES = 5_000_000
OLDER_LOGS = 2
_STDOUT, _STDERR = 1, 2


def open_new(path: Path) -> int:
    """Move the log to `NAME.1`, and that to `NAME.2`. Return a descriptor that appends to a new log."""
    with closing(RotatingFileHandler(path, backupCount=OLDER_LOGS, delay=True)) as handler:
        handler.doRollover()
    return _open(path)


def _open(path: Path) -> int:
    return open_plain(str(path), os.O_WRONLY | os.O_CREAT | os.O_APPEND)


def _is_open_on(fd: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(fd), path.lstat())
    except OSError:
        return False


class LogFile:
    """The log, if this process's output goes there. Output that goes anywhere else is left alone."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._streams = [fd for fd in (_STDOUT, _STDERR) if _is_open_on(fd, path)]

    def rotate_if_full(self) -> None:
        """Go on in a new file if the log is full, or has been moved or deleted. A failure leaves it as it is."""
        if not self._streams:
            return
        with suppress(OSError):
            if not _is_open_on(self._streams[0], self._path):
                self._point_at(_open(self._path))
            elif os.fstat(self._streams[0]).st_size >= MOST_BYTES:
                self._point_at(open_new(self._path))

    def _point_at(self, fd: int) -> None:
        for stream in self._streams:
            os.dup2(fd, stream)
        os.close(fd)
