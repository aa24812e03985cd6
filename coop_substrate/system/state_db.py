"""Open the small SQLite files in which readers and runners keep their position. None of them stores history."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.system.files import signature
from coop_substrate.system.sqlite_limits import outside_cause
from coop_substrate.system.state_file import newer_state

_MOST_KEPT = 4  # Each has three files open.
_KEPT_SECONDS = 1.0
_this_thread = threading.local()


class _Kept(NamedTuple):
    db: sqlite3.Connection
    inode: int | None
    used_at: float


class ConnectionCache:
    """A context in which one thread's `open_state` keeps the latest connections for their next use.

    Those files are switched to a write-ahead log, in which a commit takes one fsync and not four. It is as durable.
    """

    def __init__(self) -> None:
        self._kept: dict[str, _Kept] = {}  # The least recently used first.

    def __enter__(self) -> "ConnectionCache":
        _this_thread.cache = self
        return self

    def __exit__(self, *_: object) -> None:
        _this_thread.cache = None
        self.close_idle(0)

    def close_idle(self, seconds: float = _KEPT_SECONDS) -> None:
        """Close the connections that have not been used for so long, and any too many."""
        for path, kept in list(self._kept.items()):
            if len(self._kept) > _MOST_KEPT or time.monotonic() - kept.used_at >= seconds:
                self._kept.pop(path).db.close()

    @contextmanager
    def lend(self, path: str) -> Iterator[sqlite3.Connection]:
        """Yield a connection to the file that is at `path` now. It is kept unless the block raises."""
        kept = self._kept.pop(path, None)
        if kept and kept.inode != _inode(path):  # The file has been deleted or replaced.
            kept.db.close()
            kept = None
        db = kept.db if kept else _connect(path)
        inode = kept.inode if kept else _inode(path)
        try:
            yield db
            if not kept:  # Only now is it known to be a sound file, in a format of ours.
                with suppress(sqlite3.OperationalError):  # If it is in use, the next connection tries again.
                    db.execute("PRAGMA journal_mode = WAL")
        except BaseException:
            db.close()
            raise
        if inner := self._kept.pop(path, None):
            inner.db.close()
        self._kept[path] = _Kept(db, inode, time.monotonic())
        self.close_idle()


def _inode(path: str) -> int | None:
    return (signature(path) or (None,))[0]


def _connect(path: str) -> sqlite3.Connection:
    # In a folder that we can't write to, SQLite could not make the shared-memory file that goes with such a log.
    if os.path.isfile(path) and not os.access(os.path.dirname(path), os.W_OK) and not os.path.exists(f"{path}-wal"):
        from pathlib import Path

        return sqlite3.connect(f"{Path(path).absolute().as_uri()}?immutable=1", uri=True, isolation_level=None)
    return sqlite3.connect(path, isolation_level=None, timeout=30)


@contextmanager
def open_state(path: str, migrations: Sequence[Sequence[str]]) -> Iterator[sqlite3.Connection]:
    """Open a state database, creating or upgrading it if need be. Refuse one that a later release wrote.

    `migrations[n]` holds the statements that take version n to n + 1. A released step is never edited.
    """
    if os.path.islink(path):  # Some of these files are in an agent's own home.
        raise Refusal("io_error", f"{path} is a link, which is never followed. Delete it.")
    try:
        cache: ConnectionCache | None = getattr(_this_thread, "cache", None)
        with cache.lend(path) if cache else closing(_connect(path)) as db:
            db.execute("PRAGMA synchronous = FULL")  # With a write-ahead log, macOS's default is weaker.
            if _version(db) != len(migrations):
                with transaction(db):
                    _migrate(db, path, migrations)
            yield db
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL:
            raise Refusal("disk_full", f"Could not write {path}: the disk is full.") from None
        damaged = Refusal("io_error", f"Could not use {path}: {error}. If it is damaged, delete it.")
        raise outside_cause(path) or damaged from None


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _migrate(db: sqlite3.Connection, path: str, migrations: Sequence[Sequence[str]]) -> None:
    if (version := _version(db)) > len(migrations):  # Read again under the lock: another process may have been first.
        raise newer_state(path, version, len(migrations))
    for step in migrations[version:]:
        for statement in step:
            db.execute(statement)
    db.execute(f"PRAGMA user_version = {len(migrations)}")


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield
