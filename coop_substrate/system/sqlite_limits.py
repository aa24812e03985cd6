"""Name the causes of an SQLite error that lie outside the file, so that a sound file is never called damaged."""

import os
import sqlite3
from contextlib import ExitStack

from coop_substrate.formats.errors import Refusal, refusal_for

OLDEST_SQLITE = (3, 37)  # The first with STRICT tables.
_FILES_OF_A_DATABASE = 4  # Itself, its log, its shared memory and its folder.


def outside_cause(path: str) -> Refusal | None:
    """Return a refusal if this process can use no database: its SQLite is too old, or it can open no more files."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        return Refusal(
            "io_error",
            f"Could not use {path}: this Python has SQLite {sqlite3.sqlite_version}, and "
            f"{'.'.join(map(str, OLDEST_SQLITE))} or later is needed. Install with a newer Python.",
        )
    try:
        with ExitStack() as opened:
            for _ in range(_FILES_OF_A_DATABASE):
                opened.callback(os.close, os.open(os.devnull, os.O_RDONLY))
    except OSError as error:
        return refusal_for(error, f"use {path}")
    return None
