"""Store a turn's report beside its output, so that a runner which takes over after a crash can conclude the turn."""

import os
from dataclasses import asdict, fields

from coop_substrate.formats.times import iso, read_iso
from coop_substrate.protocol.slash_commands import TurnUsage
from coop_substrate.runtimes.driver import Report
from coop_substrate.system.state_file import StateFormat

_FILE = "report.json"
_FORMAT = StateFormat(required={"turn": str, "report": dict})


def save(files: str, turn: str, report: Report) -> None:
    stored = asdict(report) | {"limit_resets_at": report.limit_resets_at and iso(report.limit_resets_at)}
    _FORMAT.write(os.path.join(files, _FILE), {"turn": turn, "report": stored}, durable=False, mode=0o600)


def load(files: str, turn: str) -> Report | None:
    """Return the report of this turn, or None if the folder has none of it."""
    found = _FORMAT.read_unless_damaged(os.path.join(files, _FILE))
    if not found or found["turn"] != turn:
        return None
    stored = found["report"]
    stored["limit_resets_at"] = read_iso(stored["limit_resets_at"] or "")
    stored["usage"] = stored["usage"] and TurnUsage(**stored["usage"])
    return Report(**{field.name: stored[field.name] for field in fields(Report) if field.name in stored})
