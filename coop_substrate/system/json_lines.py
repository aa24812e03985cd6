"""Read and append to JSON Lines files: one JSON object on each line."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from coop_substrate.system.files import lock_or_refuse, open_plain, write_all


def json_lines(path: str, last_bytes: int | None = None, dir_fd: int | None = None) -> Iterator[dict[str, Any]]:
    """Yield the objects in a file, or in its `last_bytes`. Other lines are skipped, and a missing file is empty."""
    with suppress(FileNotFoundError), open(open_plain(path, dir_fd=dir_fd), "rb") as file:
        file.seek(max(0, file.seek(0, 2) - last_bytes) if last_bytes else 0)
        for line in file:
            try:
                event = json.loads(line)
            except (ValueError, RecursionError):
                continue
            if isinstance(event, dict):
                yield event


def append_line(path: str, entry: Mapping[str, object], mode: int = 0o600) -> None:
    """Append one object, under a lock, and sync it to disk.

    A last line that a crash left unfinished is terminated first, so that it does not corrupt the new one.
    """
    os.makedirs(os.path.dirname(path), exist_ok=True)
    fd = open_plain(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, mode)
    try:
        lock_or_refuse(fd, path)
        size = os.fstat(fd).st_size
        torn = size and os.pread(fd, 1, size - 1) != b"\n"
        write_all(fd, (b"\n" if torn else b"") + json.dumps(entry, separators=(",", ":")).encode() + b"\n")
        os.fsync(fd)
    finally:
        os.close(fd)
