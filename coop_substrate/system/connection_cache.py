"""Keep one thread's SQLite connections open between uses, so that a queue of quick jobs does not pay for each anew.

A file in steady use is switched to a write-ahead log, in which a commit is as durable and takes one fsync, not four.
It is switched back when it goes idle, since reading such a file needs free space and a folder that can be written.
"""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from coop_substrate.system.files import signature

STEADY_USES = 10  # Switching there and back costs as much as three commits.
_MOST_KEPT = 4  # Each has up to three files open.
_IDLE_SECONDS = 1.0
_this_thread = threading.local()


def _inode(path: str) -> int | None:
    return (signature(path) or (None,))[0]


class _CachedConnection:
    """An open connection, with the count of its uses."""

    def __init__(self, path: str) -> None:
        self.db = sqlite3.connect(path, isolation_level=None)
        self.used_at = 0.0
        self._path, self._inode, self._uses = path, _inode(path), 0

    def is_in_place(self) -> bool:
        """Return whether its file has been neither deleted nor replaced."""
        return self._inode == _inode(self._path)

    def note_use(self) -> None:
        """Count a use, and switch the file to a write-ahead log once there have been enough."""
        self.used_at, self._uses = time.monotonic(), self._uses + 1
        if self._uses % STEADY_USES == 0:
            with suppress(sqlite3.Error):  # It is tried again after as many uses.
                self.db.execute("PRAGMA journal_mode = WAL")

    def close(self) -> None:
        """Switch the file back from a write-ahead log, if it has one, and close the connection."""
        with closing(self.db), suppress(sqlite3.Error):  # If others have it open, the last of them switches it back.
            if self._uses and self.is_in_place():
                self.db.execute("PRAGMA journal_mode = DELETE")


class ConnectionCache:
    """A context in which this thread's `open_state` keeps the latest few connections for their next use."""

    def __init__(self, most_kept: int = _MOST_KEPT) -> None:
        self._most_kept = most_kept
        self._kept: dict[str, _CachedConnection] = {}  # The least recently used first.

    def __enter__(self) -> "ConnectionCache":
        _this_thread.cache = self
        return self

    def __exit__(self, *_: object) -> None:
        _this_thread.cache = None
        self.close_idle(0)

    @staticmethod
    def of_this_thread() -> "ConnectionCache":
        """Return the cache whose context this thread is in, or else one that keeps nothing."""
        return getattr(_this_thread, "cache", None) or ConnectionCache(most_kept=0)

    def close_idle(self, seconds: float = _IDLE_SECONDS) -> None:
        """Close the connections that have not been used for so long, and any too many."""
        for path, kept in list(self._kept.items()):
            if len(self._kept) > self._most_kept or time.monotonic() - kept.used_at >= seconds:
                self._kept.pop(path).close()

    @contextmanager
    def connection_to(self, path: str) -> Iterator[sqlite3.Connection]:
        """Yield a connection to the file that is at `path` now. It is kept unless the block raises."""
        kept = self._kept.pop(path, None)
        if kept and not kept.is_in_place():
            kept.close()
            kept = None
        kept = kept or _CachedConnection(path)
        try:
            yield kept.db
        except BaseException:
            kept.close()
            raise
        if opened_meanwhile := self._kept.pop(path, None):
            opened_meanwhile.close()
        kept.note_use()
        self._kept[path] = kept
        self.close_idle()
