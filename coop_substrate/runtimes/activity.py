"""Keep what an agent's latest turn has done, in two files of its run folder, for the owner to watch.

`activity.jsonl` has an entry for each event, and is made anew for each turn. `activity.json` says which turn that is,
and when it last used a tool. Both are observations: nothing that is decided for good rests on them.
"""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from coop_substrate.formats.text import excerpt, one_line
from coop_substrate.formats.times import iso
from coop_substrate.protocol.slash_commands import TurnSummary
from coop_substrate.system import clock
from coop_substrate.system.files import open_plain, remove, write_all
from coop_substrate.system.json_lines import json_lines
from coop_substrate.system.state_file import StateFormat

LOG, STATUS = "activity.jsonl", "activity.json"
MOST_ENTRY_CHARACTERS = 4_000
MOST_LOG_BYTES = 5_000_000  # Past this, text is left out. Past twice this, all but the turn's end is.
MOST_CALLS_ON_RECORD, MOST_CALL_CHARACTERS = 30, 200
_STATUS = StateFormat(required={"turn": str, "tags": list, "started_at": str, "active_at": str, "ended_at": str})


@dataclass
class TurnStatus:
    """An agent's latest turn. One with no `ended_at` is running, unless its runner has died."""

    turn: str
    tags: list[str]
    started_at: str
    active_at: str = ""  # The last tool call or result.
    ended_at: str = ""


class ActivityLog:
    """The writer of both files. A failure to write loses the entry, and never the turn."""

    def __init__(self, files: str, turn: str, tags: Sequence[str], mask: Callable[[str], str]) -> None:
        self._files = files
        self._mask = mask
        self._bytes = 0
        self._status = TurnStatus(turn, list(tags), iso(clock.now()))
        remove(path := os.path.join(files, LOG))
        self._fd: int | None = open_plain(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
        self.add("begin", turn=turn, tags=list(tags))
        self._save_status()

    def add(self, kind: str, **fields: object) -> None:
        """Append an entry with `at`, `kind` and these fields, which are masked and shortened. The kinds:

        begin (turn, tags), text (text), call (id, tool, detail), result (id, ok, output, perhaps denied),
        asked (tool, detail), answered (outcome), delivered (key), compacted, and end (why; empty if it ran to its end).
        """
        now = iso(clock.now())
        if kind in ("call", "result") and now[:19] != self._status.active_at[:19]:  # Once a second at most.
            self._status.active_at = now
            self._save_status()
        if self._fd is None or (self._bytes > MOST_LOG_BYTES * (1 if kind == "text" else 2) and kind != "end"):
            return
        shown = {
            name: excerpt(self._mask(value), MOST_ENTRY_CHARACTERS) if isinstance(value, str) else value
            for name, value in fields.items()
        }
        line = json.dumps({"at": now, "kind": kind, **shown}).encode() + b"\n"
        self._bytes += len(line)
        with suppress(OSError):
            write_all(self._fd, line)

    def close(self, why: str) -> None:
        self.add("end", why=why)
        self._status.ended_at = iso(clock.now())
        self._save_status()
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None

    def _save_status(self) -> None:
        with suppress(OSError):
            _STATUS.write(os.path.join(self._files, STATUS), asdict(self._status), durable=False)


def read_status(files: str) -> TurnStatus | None:
    """Return the status of the latest turn whose files are in this folder, if there has been one."""
    stored = _STATUS.read_unless_damaged(os.path.join(files, STATUS))
    return TurnStatus(**stored) if stored else None


def result_word(entry: Mapping[str, Any]) -> str:
    """Say how a tool call ended, from its `result` entry."""
    return "denied" if entry.get("denied") else "ok" if entry.get("ok") else "failed"


def summary(files: str, turn: str) -> TurnSummary | None:
    """Build the record of what a turn ran. None if it called no tool and took no message, or its log is gone."""
    if not (status := read_status(files)) or status.turn != turn:
        return None
    entries: list[dict[str, Any]] = list(json_lines(os.path.join(files, LOG)))
    results = {entry["id"]: result_word(entry) for entry in entries if entry["kind"] == "result"}
    calls = [
        f"{entry['tool']} {one_line(entry['detail'], MOST_CALL_CHARACTERS)} ({results.get(entry['id'], 'no result')})"
        for entry in entries
        if entry["kind"] == "call"
    ]
    half = MOST_CALLS_ON_RECORD // 2
    steered = tuple(entry["key"] for entry in entries if entry["kind"] == "delivered")
    kept = (*calls[:half], *calls[half:][-half:])
    return (
        TurnSummary(turn, tuple(status.tags), kept, len(calls), status.active_at, steered) if calls or steered else None
    )
