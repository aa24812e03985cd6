"""Sort the rows of closed work in a temporary file, so that a listing of any length takes little memory."""

import json
import sqlite3
from collections.abc import Iterator

from coop_substrate.formats.errors import Refusal
from quartermaster.fold import Assignment
from quartermaster.results import AssignmentRow


class ClosedRows:
    """Rows that can be read any number of times, the latest close first. Close it when done."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # SQLite makes the file only when its cache is full, and leaves none behind.
        self._db.execute("CREATE TABLE rows (closed_at REAL, opened_seq INTEGER, row TEXT)")
        self._db.execute("CREATE INDEX in_order ON rows (closed_at, opened_seq)")

    def add(self, work: Assignment, row: AssignmentRow) -> None:
        assert work.closed_at
        try:
            values = work.closed_at.timestamp(), work.opened_seq, json.dumps(row)
            self._db.execute("INSERT INTO rows VALUES (?, ?, ?)", values)
        except sqlite3.OperationalError as error:
            raise Refusal(
                "io_error",
                f"Could not sort the closed work in a temporary file: {error}.",
                command_hint="Set TMPDIR to a folder with room, or give a limit.",
            ) from None

    def __iter__(self) -> Iterator[AssignmentRow]:
        rows = self._db.execute("SELECT row FROM rows ORDER BY closed_at DESC, opened_seq DESC")
        return (json.loads(row) for (row,) in rows)

    def close(self) -> None:
        self._db.close()
