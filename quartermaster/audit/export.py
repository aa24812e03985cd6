"""Export the events as JSON lines or CSV, and read the first back. `data` stays the exact text that was hashed."""

import csv
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

from coop_substrate.formats.errors import Refusal
from quartermaster.journal import schema
from quartermaster.journal.store import COLUMNS, Journal

_MOST_LINE_CHARACTERS = 64 << 20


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


@contextmanager
def open_export(path: Path) -> Iterator[Journal]:
    """Load an export in JSON lines into a scratch journal, checking nothing but its form."""
    with TemporaryDirectory(prefix="qm-export-") as folder:
        Journal.create(scratch := Path(folder, "journal.db"))
        with closing(Journal(scratch)) as journal:
            with journal.writing():
                for name in schema.GUARDS:  # A missing event is for the check of the chain to name.
                    journal.db.execute(f"DROP TRIGGER {name}")
                _insert_lines(journal, path)
                journal.restore_guards()
            # An event that can't be indexed is one that `verify` refuses, with its seq, before it looks at any index.
            with suppress(Refusal, ValueError, TypeError, OverflowError), journal.writing():
                journal.rebuild_indexes()
            yield journal


def _insert_lines(journal: Journal, path: Path) -> None:
    def bad(why: str) -> Refusal:
        hint = "Ask for a fresh copy of what `qm journal export` prints."
        return Refusal("bad_file", f"Could not read {path} as an export: {why}.", command_hint=hint)

    with path.open(encoding="utf-8-sig") as file:
        number = last_seq = 0
        try:
            while line := file.readline(_MOST_LINE_CHARACTERS):
                number += 1
                if line.strip():
                    event = json.loads(line)
                    if event["seq"] <= last_seq:
                        raise bad(f"line {number:,} is repeated or out of order")
                    journal.db.execute(
                        "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", [event[key] for key in COLUMNS]
                    )
                    last_seq = event["seq"]
        except UnicodeDecodeError:
            raise bad("it is not UTF-8 text") from None
        except (
            ValueError,
            LookupError,
            TypeError,
            OverflowError,
            RecursionError,
            sqlite3.IntegrityError,
            sqlite3.ProgrammingError,
        ):
            raise bad(f"line {number:,} is damaged, cut short or not an event") from None
    if not last_seq:
        raise bad("it is empty")
