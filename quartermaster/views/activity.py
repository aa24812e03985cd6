"""Read a launched agent's activity log, and word its entries. `qm watch` and the web desk's pane share this."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import tzinfo
from typing import Any, BinaryIO

from coop_substrate.formats.text import counted, one_line, printable
from coop_substrate.formats.times import read_iso
from coop_substrate.roster.paths import Root
from coop_substrate.runtimes.activity import LOG, result_word
from coop_substrate.system.files import open_plain

Entry = dict[str, Any]
MOST_RESULT_LINES = 12
_TIME_WIDTH = len("00:00:00 ")


class LogFollower:
    """A reader of one agent's activity log, which goes on to the next turn's when that replaces it."""

    def __init__(self, root: Root, nick: str) -> None:
        self.nick = nick
        self._path = root.agent_run_path(nick, LOG)
        self._file: BinaryIO | None = None
        self._unfinished = b""
        self._begin: Entry = {}

    def read(self) -> list[Entry]:
        """Return the entries that are new, each with its `agent`, and with the `turn` and `tags` of its turn."""
        try:
            latest = open(open_plain(self._path), "rb")  # noqa: SIM115
        except FileNotFoundError:
            return self._read_on()
        entries = self._read_on()
        if self._file and os.path.sameopenfile(self._file.fileno(), latest.fileno()):
            latest.close()
            return entries
        self.close()
        self._file, self._unfinished, self._begin = latest, b"", {}
        return entries + self._read_on()

    def read_from(self, turn: str, position: int, most_bytes: int) -> tuple[list[Entry], int]:
        """Read on for a caller who keeps no file open, and return the entries with the position after them.

        The turn's first entry always leads. A `position` in another turn than the latest counts as its start. Of the
        rest, only the last `most_bytes` are read, and an entry of the kind `left_out` stands for any gap.
        """
        try:
            self._file = open(open_plain(self._path), "rb")  # noqa: SIM115
        except FileNotFoundError:
            return [], 0
        with self._file as file:
            if not (first := self._parse([file.readline(most_bytes)])):
                return [], 0
            wanted = max(file.tell(), position if first[0]["turn"] == turn else 0)
            start = file.seek(max(wanted, os.fstat(file.fileno()).st_size - most_bytes))
            gap = [first[0] | {"kind": "left_out"}] if start > wanted else []
            return first + gap + self._read_on(), file.tell() - len(self._unfinished)

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def _read_on(self) -> list[Entry]:
        *lines, self._unfinished = (self._unfinished + (self._file.read() if self._file else b"")).split(b"\n")
        return self._parse(lines)

    def _parse(self, lines: list[bytes]) -> list[Entry]:
        entries = []
        for line in lines:
            with suppress(ValueError, TypeError, KeyError, RecursionError):  # A full disk can tear a line.
                if (entry := json.loads(line))["kind"] == "begin":
                    self._begin = entry
                turn = {"turn": self._begin.get("turn"), "tags": self._begin.get("tags", [])}
                entries.append({**entry, "agent": self.nick, **turn})
        return entries


def without_colours(text: str) -> str:
    """Make a program's output safe to show: drop its colour and cursor codes, and spell out any other control code."""
    return printable(re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text))


def describe(entry: Mapping[str, Any], zone: tzinfo) -> str:
    """Word an entry after its time. Only its first line starts with a time, so no text can pose as another entry."""
    at = read_iso(str(entry.get("at")))
    first, *later = without_colours(words(entry)).split("\n")
    time = f"{at.astimezone(zone):%H:%M:%S}" if at else ""
    return "\n".join([time.ljust(_TIME_WIDTH) + first, *(" " * _TIME_WIDTH + line for line in later)])


def words(entry: Mapping[str, Any]) -> str:
    """Word an entry. The result may hold control codes."""

    def field(name: str) -> str:
        return str(entry.get(name) or "")

    match entry.get("kind"):
        case "begin":
            return f"{field('agent')} began a turn on {', '.join(entry.get('tags') or ['its messages'])}"
        case "text":
            return _marked("| ", field("text"))
        case "call":
            return _marked("> ", f"{field('tool')} {field('detail')}")
        case "result":
            lines = field("output").strip("\n").splitlines()
            shown, more = lines[:MOST_RESULT_LINES], len(lines) - MOST_RESULT_LINES
            left_out = [f"  and {counted(more, 'more line')}"] if more > 0 else []
            return "\n".join([f"  {result_word(entry)}", *(f"  | {line}" for line in shown), *left_out])
        case "asked":
            return "it needs permission (see `qm inbox`) for:\n" + _marked("? ", f"{field('tool')} {field('detail')}")
        case "answered":
            return f"permission: {one_line(field('outcome'))}"
        case "delivered":
            return f"it took in the message at {one_line(field('key'))}"
        case "compacted":
            return "its conversation was compacted"
        case "end":
            return "the turn ended" + (f": {one_line(field('why'), 500)}" if field("why") else "")
    return one_line(field("text") or field("kind"), 500)


def _marked(mark: str, text: str) -> str:
    return "\n".join(mark + line for line in text.rstrip().replace("\r\n", "\n").split("\n"))
