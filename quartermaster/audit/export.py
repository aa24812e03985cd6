"""Export the events as JSON lines or CSV. `data` stays the exact text that was hashed, so it can be verified."""

import csv
import json
from typing import TextIO

from quartermaster.journal.store import COLUMNS, Journal


def _escape_formula(cell: object) -> object:
    """Escape a cell that a spreadsheet would read as a formula. Only a tampered journal could contain one."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip()[:1] in ("=", "+", "-", "@") else cell


def export(journal: Journal, out: TextIO, style: str) -> None:
    with journal.reading():
        rows = journal.stored_rows()
        if style == "csv":
            writer = csv.writer(out)
            writer.writerow(COLUMNS)
            writer.writerows(map(_escape_formula, row) for row in rows)
        else:
            out.writelines(json.dumps(dict(zip(COLUMNS, row, strict=True))) + "\n" for row in rows)
