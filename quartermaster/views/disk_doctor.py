"""The doctor's findings on disk space: what takes it, and what could be freed."""

import shutil
from collections.abc import Iterator

from coop_substrate.formats.text import format_size
from quartermaster.disk import prunable, usage
from quartermaster.overseer import Overseer
from quartermaster.views.findings import Finding, Qm

MOST_PARTS = 5
_NEXT_TO_NOTHING_BYTES = 1_000_000


def examine_disk(overseer: Overseer) -> Iterator[Finding]:
    home = overseer.home
    parts = usage.measure(home)
    total = usage.Part("", sum(part.bytes for part in parts), all(part.is_complete for part in parts))
    shown = [part for number, part in enumerate(parts) if number < MOST_PARTS or not part.is_complete]
    largest = ", ".join(f"{part.name} {_size(part)}" for part in shown)
    free = shutil.disk_usage(home.path).free
    text = f"The home takes {_size(total)}, and its disk has {format_size(free)} free. Largest: {largest}."
    if free < _NEXT_TO_NOTHING_BYTES:
        yield Finding("problem", "disk", f"The disk is full, so no work can be recorded. {text}")
    else:
        yield Finding("ok", "disk", text)
    if (spare := prunable.total_bytes(prunable.find(overseer))) >= _NEXT_TO_NOTHING_BYTES:
        yield Finding("note", "prune", f"{format_size(spare)} can be freed.", Qm("prune"))
    for part in (part for part in parts if part.name == usage.BACKUPS):
        text = f"Backups from upgrades take {_size(part)}. Once you won't go back, delete {home.journal}.format-*"
        yield Finding("note", "backups", text)


def _size(part: usage.Part) -> str:
    return format_size(part.bytes) if part.is_complete else f"at least {format_size(part.bytes)}"
