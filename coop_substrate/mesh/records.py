"""The mesh's small JSON files and its ledgers of one JSON object a line."""

import json
import os
from collections.abc import Mapping
from datetime import UTC
from typing import Any

from coop_substrate import clock
from coop_substrate.files import LOCK_TIMEOUT_SECONDS, flock, open_plain, read_note, write_all, write_atomic


def stamp() -> str:
    return f"{clock.now().astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def read_record(path: str) -> dict[str, Any]:
    """Empty if the file is missing or holds no JSON object."""
    try:
        record = json.loads(read_note(os.path.realpath(path)))
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}


def write_private(path: str, text: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    write_atomic(path, text, mode=0o600)


def write_record(path: str, record: Mapping[str, object]) -> None:
    write_private(path, json.dumps(record, indent=2) + "\n")


def append_line(path: str, entry: Mapping[str, object], mode: int = 0o600) -> None:
    """A last line that a crash tore is ended first, so that it spoils only itself."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    fd = open_plain(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, mode)
    try:
        flock(fd, LOCK_TIMEOUT_SECONDS)
        size = os.fstat(fd).st_size
        torn = size and os.pread(fd, 1, size - 1) != b"\n"
        write_all(fd, (b"\n" if torn else b"") + json.dumps(entry, separators=(",", ":")).encode() + b"\n")
        os.fsync(fd)
    finally:
        os.close(fd)
