"""Open the small SQLite files in which readers and runners keep their position. None of them stores history."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from coop_substrate.formats.errors import Refusal


@contextmanager
def open_state(path: str, schema: Sequence[str], version: int = 1) -> Iterator[sqlite3.Connection]:
    """Open a state database, creating it if need be.

    `schema` is run again on a file of an earlier `version`, so it must be safe to repeat.
    """
    if os.path.islink(path):  # Some of these files are in an agent's own home.
        raise Refusal("io_error", f"{path} is a link, which is never followed. Delete it.")
    try:
        with closing(sqlite3.connect(path, isolation_level=None, timeout=30)) as db:
            if db.execute("PRAGMA user_version").fetchone()[0] < version:
                with transaction(db):
                    for statement in (*schema, f"PRAGMA user_version = {version}"):
                        db.execute(statement)
            yield db
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL:
            raise Refusal("disk_full", f"Could not write {path}: the disk is full.") from None
        raise Refusal("io_error", f"Could not use {path}: {error}. If it is damaged, delete it.") from None


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield
