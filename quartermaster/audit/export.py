"""The events as JSON lines or CSV. `data` stays the exact text that was hashed, so an export can be verified."""

import csv
import json
from typing import TextIO

from quartermaster.journal.store import Journal

COLUMNS = ("seq", "at", "kind", "stream", "actor", "data", "hash")


def _inert(cell: object) -> object:
    """No cell that we write starts like a formula. One in a tampered journal might."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip()[:1] in ("=", "+", "-", "@") else cell


def export(journal: Journal, out: TextIO, style: str) -> None:
    with journal.reading():
        rows = journal.db.execute(f"SELECT {', '.join(COLUMNS)} FROM events ORDER BY seq")
        if style == "csv":
            writer = csv.writer(out)
            writer.writerow(COLUMNS)
            writer.writerows(map(_inert, row) for row in rows)
        else:
            out.writelines(json.dumps(dict(zip(COLUMNS, row, strict=True))) + "\n" for row in rows)
