"""Measure how much disk space each part of a home takes. It changes nothing."""

import os
import stat
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from quartermaster.home.paths import Home

MOST_FILES = 10_000  # Of one part. A workspace may have a million, and the doctor must answer at once.
BACKUPS = "backups from upgrades"
_BLOCK_BYTES = 512

# A path belongs to the first part with a pattern for it, or else to the part of its folder.
_PARTS = {
    BACKUPS: ("journal.db.format-*",),
    "the journal": ("journal.db", "journal.db-*"),
    "checkpoints": ("checkpoints", "coop/.state/checkpoints"),
    "rooms": ("coop/rooms", "coop/removed"),
    "workspaces": ("workspaces",),
    "job output": ("coop/run/*/std*", "coop/run/*/activity.jsonl", "coop/run/.checks", "run/brain"),
    "inboxes": ("coop/run/*/inbox*.db", "coop/homes/*/inbox*.db"),
    "agents' folders": ("coop/homes", "coop/mail"),
    "the mesh": ("coop/conversations",),
    "search indexes": ("coop/.state/search",),
    "logs": ("run/up.log*",),
    "other files": ("coop/*", "*"),
}


class Part(NamedTuple):
    name: str
    bytes: int
    is_complete: bool  # Otherwise it has too many files to count, and takes at least so much.


def measure(home: Home) -> list[Part]:
    """Return the parts of a home that take any space, the largest first."""
    part_of: dict[str, str] = {}
    for name, patterns in _PARTS.items():
        for path in (path for pattern in patterns for path in home.path.glob(pattern)):
            part_of.setdefault(str(path), name)
    sizes: dict[tuple[int, int], int] = {}  # By inode, so that a file with two names counts once.
    parts = []
    for name in _PARTS:
        found = list(islice(_walk([path for path in part_of if part_of[path] == name], part_of), MOST_FILES + 1))
        inodes = {(status.st_dev, status.st_ino): status.st_blocks * _BLOCK_BYTES for status in found}
        parts.append(Part(name, sum(inodes[key] for key in inodes.keys() - sizes), len(found) <= MOST_FILES))
        sizes |= inodes
    return sorted((part for part in parts if part.bytes), key=lambda part: -part.bytes)


def _walk(tops: Iterable[str], passed_over: Container[str]) -> Iterator[os.stat_result]:
    """Yield the status of these paths and of all that is below them. No link is followed."""
    unseen = list(tops)
    while unseen:
        with suppress(OSError):  # It has just gone, or is a sandbox's own.
            yield (status := os.lstat(path := unseen.pop()))
            if stat.S_ISDIR(status.st_mode):
                with os.scandir(path) as entries:
                    unseen += (entry.path for entry in islice(entries, MOST_FILES) if entry.path not in passed_over)
