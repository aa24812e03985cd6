"""Word the result of a check against checkpoints."""

from collections.abc import Iterator
from pathlib import Path

from coop_substrate.formats.names import listed
from coop_substrate.formats.text import counted, one_line
from quartermaster.checkpoints.checking import CheckpointsChecked, RoomsChecked


def describe(checked: CheckpointsChecked) -> Iterator[str]:
    """Yield a line for what holds, and one for each thing that was left unchecked or accepted."""
    last, later = checked["last_good"], checked["later_events"]
    yield (
        f"It holds {counted(checked['held'], 'checkpoint')}, up to event {last['size']:,} "
        f"({one_line(Path(last['file']).name, 100)})."
        + (f" No checkpoint covers the {counted(later, 'event')} after that." if later else "")
    )
    if checked["rotations"]:
        yield f"Your key has been replaced, on record. The one that it leads to is {checked['key']}"
    if checked["abandoned"]:
        names = listed([one_line(Path(row["file"]).name, 100) for row in checked["abandoned"]])
        yield f"You accepted that these do not hold: {names}."
    if checked["passed_over"]:
        yield f"Passed over, as no checkpoints: {listed(checked['passed_over'], 3)}."
    yield from (
        _describe_rooms(checked["rooms"]) if checked["rooms"] else ["The rooms are not here, and were not checked."]
    )


def _describe_rooms(rooms: RoomsChecked) -> Iterator[str]:
    yield f"In the rooms, the digests hold for {counted(rooms['lines'], 'line')}."
    if rooms["removed"]:
        yield f"These rooms were removed, and were checked in coop/removed/: {listed(rooms['removed'])}."
    if rooms["missing"]:
        yield f"These rooms were digested and are gone, so they were not checked: {listed(rooms['missing'])}."
    yield from (f"You accepted this: {loss}" for loss in rooms["lost"])
