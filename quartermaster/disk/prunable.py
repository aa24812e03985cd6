"""Find the files that a home can do without, and free them.

Each kind of file is named here, with its folder and the form of its name. Nothing else is ever looked at, so the
journal, what a room holds and the workspaces are safe by omission. No link inside the home or its coop is followed.
"""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import timedelta
from enum import StrEnum
from itertools import chain
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.rooms.stamp import MOST_TEXT_BYTES
from coop_substrate.roster.paths import Root
from coop_substrate.runner import turn_record
from coop_substrate.runtimes import large_outputs
from coop_substrate.runtimes.activity import read_status
from coop_substrate.system.files import DRAFT_NAME, Lock, flock, open_plain
from coop_substrate.system.nofollow import Folder
from quartermaster.ledger.needed_outputs import NeededOutputs
from quartermaster.overseer import Overseer

_ABANDONED_AFTER = timedelta(days=1)  # No write takes so long.
_ANY = "*"
_CHECKS = ".checks"


class Kind(StrEnum):
    LARGE_OUTPUT = "large_output"
    LAST_OUTPUT = "last_output"  # Of an agent's last job or a folder's last check, if it is over 10 MB.
    OLD_LOG = "old_log"
    SEARCH_INDEX = "search_index"
    DRAFT = "draft"  # The temporary file of a write that a crash cut off.


class Place(NamedTuple):
    """A folder, as a path that no agent can alter and the names below it."""

    trusted: str
    parts: tuple[str, ...] = ()

    def open(self) -> Folder:
        return Folder.open(self.trusted, *self.parts)


class PrunableFile(NamedTuple):
    kind: Kind
    place: Place
    name: str
    status: os.stat_result
    id: str | None = None  # The assignment whose output it is.

    @property
    def path(self) -> str:
        return os.path.join(self.place.trusted, *self.place.parts, self.name)


def find(overseer: Overseer) -> list[PrunableFile]:
    """Return every file that could be freed now, the largest first."""
    home, coop = str(overseer.home.path), overseer.home.coop.path
    with overseer.ledger.reading():
        needed = NeededOutputs(overseer.ledger)
        found = [*_large_outputs(overseer.home.coop, needed), *_last_outputs(overseer.home.coop, needed)]
    found += _named(Kind.OLD_LOG, r"up\.log\.\d+", home, "run")
    found += _named(Kind.SEARCH_INDEX, r"[^.].*\.db", coop, ".state", "search")
    abandoned_before = (overseer.now() - _ABANDONED_AFTER).timestamp()
    for folder in (
        *((home, *parts) for parts in ((), ("run",), ("checkpoints",))),
        *((coop, *parts) for parts in ((), (".state",), (".state", _ANY), ("run", _ANY))),
        *((coop, "rooms", _ANY, *parts) for parts in ((), ("files",))),
    ):
        found += (file for file in _named(Kind.DRAFT, DRAFT_NAME, *folder) if file.status.st_mtime < abandoned_before)
    return sorted(found, key=lambda file: (-file.status.st_size, file.path))


def total_bytes(files: list[PrunableFile]) -> int:
    """Add up the sizes of these files. One with two names counts once."""
    return sum({(file.status.st_dev, file.status.st_ino): file.status.st_size for file in files}.values())


def free(overseer: Overseer, file: PrunableFile) -> bool:
    """Delete a file, leaving a note for a large output. Return False if it has gone, changed or come into use."""
    with suppress(FileNotFoundError), file.place.open() as folder, ExitStack() as held:
        if file.kind is Kind.LAST_OUTPUT:
            # A job's files are made under this lock, so no new job's output can take the old one's name meanwhile.
            held.callback(os.close, lock := open_plain("job.lock", dir_fd=folder.fd))
            if not flock(lock, 0) or _is_in_use(overseer.home.coop, file.place):
                return False
        now = folder.status(file.name)
        if not os.path.samestat(now, file.status) or now.st_mtime_ns != file.status.st_mtime_ns:
            return False
        if file.kind is Kind.LARGE_OUTPUT:
            large_outputs.expire(folder, file.name, overseer.now())
        else:
            folder.remove(file.name)
        return True
    return False


def expire_large_outputs(overseer: Overseer) -> None:
    """Free the large outputs that no work needs, and whose own work closed over `keep_output` ago."""
    ledger, closed_before = overseer.ledger, overseer.now() - overseer.config.keep_output
    with ledger.reading():
        due = [
            file
            for file in _large_outputs(overseer.home.coop, NeededOutputs(ledger))
            if (work := ledger.find(file.id or "")) and work.closed_at and work.closed_at < closed_before
        ]
    for file in due:
        with suppress(OSError):  # It stays for `qm prune`, which says why it can't be freed.
            free(overseer, file)


def _large_outputs(root: Root, needed: NeededOutputs) -> Iterator[PrunableFile]:
    for place, folder in _folders(Place(root.path), "run", _ANY):
        ids = large_outputs.unexpired(folder)
        for name, status in folder.plain_files(ids).items():
            if not needed.includes(ids[name], name):
                yield PrunableFile(Kind.LARGE_OUTPUT, place, name, status, ids[name])


def _last_outputs(root: Root, needed: NeededOutputs) -> Iterator[PrunableFile]:
    for place, folder in chain(*(_folders(Place(root.path), "run", *parts) for parts in ((_ANY,), (_CHECKS, _ANY)))):
        with suppress(Refusal, OSError):  # If its state can't be read, it may be in use.
            for name, status in folder.plain_files(("stdout", "stderr")).items():
                if status.st_size > MOST_TEXT_BYTES and not _is_in_use(root, place):
                    ids = turn.tags if (turn := read_status(folder.path)) else []
                    if not any(needed.includes(id, os.path.join(folder.path, name)) for id in ids):
                        yield PrunableFile(Kind.LAST_OUTPUT, place, name, status, next(iter(ids), None))


def _is_in_use(root: Root, place: Place) -> bool:
    """Return whether the job or the check whose files are here is running, or its outcome has yet to be read."""
    if _CHECKS in place.parts:
        return Lock(os.path.join(place.trusted, *place.parts, "check.lock")).holder() is not None
    return turn_record.has_spare(root, place.parts[-1])


def _named(kind: Kind, pattern: str, trusted: str, *parts: str) -> Iterator[PrunableFile]:
    for place, folder in _folders(Place(trusted), *parts):
        names = filter(re.compile(pattern).fullmatch, os.listdir(folder.fd))
        yield from (PrunableFile(kind, place, name, status) for name, status in folder.plain_files(names).items())


def _folders(top: Place, *parts: str) -> Iterator[tuple[Place, Folder]]:
    """Open each real folder at these names below `top`, where _ANY stands for any name that is not hidden."""
    try:
        folder = top.open()
    except OSError:  # It is missing, a file, a link, or not ours to read.
        return
    with folder:
        if not parts:
            yield top, folder
            return
        names = folder.names() if parts[0] == _ANY else parts[:1]
    for name in names:
        yield from _folders(top._replace(parts=(*top.parts, name)), *parts[1:])
