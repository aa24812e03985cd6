"""Open the small SQLite files in which readers and runners keep their position. None of them stores history."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from coop_substrate.formats.errors import Refusal
from coop_substrate.system.connection_cache import ConnectionCache
from coop_substrate.system.files import BRIEF_WAIT_SECONDS, LOCK_TIMEOUT_SECONDS, held_too_long
from coop_substrate.system.sqlite_limits import outside_cause
from coop_substrate.system.state_file import newer_state


@contextmanager
def open_state(
    path: str, migrations: Sequence[Sequence[str]], *, hurried: bool = False
) -> Iterator[sqlite3.Connection]:
    """Open a state database, creating or upgrading it if need be. Refuse one that a later release wrote.

    `migrations[n]` holds the statements that take version n to n + 1. A released step is never edited. A `hurried`
    caller waits only briefly for another writer.
    """
    if os.path.islink(path):  # Some of these files are in an agent's own home.
        raise Refusal("io_error", f"{path} is a link, which is never followed. Delete it.")
    try:
        with ConnectionCache.of_this_thread().connection_to(path) as db:
            wait_seconds = BRIEF_WAIT_SECONDS if hurried else LOCK_TIMEOUT_SECONDS
            db.execute(f"PRAGMA busy_timeout = {wait_seconds * 1000:.0f}")
            db.execute("PRAGMA synchronous = FULL")  # With a write-ahead log, macOS's default is weaker.
            if _version(db) != len(migrations):
                with transaction(db):
                    _migrate(db, path, migrations)
            yield db
    except sqlite3.DatabaseError as error:
        raise _refusal(path, error) from None


def _refusal(path: str, error: sqlite3.DatabaseError) -> Refusal:
    """Explain an SQLite error. Deleting the file is advised only if the fault may be in it."""
    code = getattr(error, "sqlite_errorcode", 0)
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE):
        return Refusal("disk_full", f"Could not write {path}: the disk is full.")
    if code & 0xFF == sqlite3.SQLITE_BUSY:
        return held_too_long(path)
    if cause := outside_cause(path):
        return cause
    if os.path.isfile(path) and not (os.access(path, os.W_OK) and os.access(os.path.dirname(path), os.W_OK)):
        return Refusal("io_error", f"Could not use {path}: it or its folder is read-only, or is not yours.")
    return Refusal("io_error", f"Could not use {path}: {error}. If it is damaged, delete it.")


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
