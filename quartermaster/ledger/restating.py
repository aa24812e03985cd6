"""Keep the list of rooms to restate: those that may show work as open which is not.

The tick posts what is really open in each. The list is kept in the journal's marks, and is used inside a transaction.
"""

from datetime import datetime

from coop_substrate.formats.names import is_team_room
from coop_substrate.rooms.stamp import new_nonce
from quartermaster.journal.schema import RESTATE_MARK
from quartermaster.journal.store import Journal

_LOSS_MARK = "lost lines "  # Then a room in lower case. Its value is the journal's last seq when that was noticed.


def rooms(journal: Journal) -> dict[str, str]:
    """Return the rooms to restate, in lower case, each with a token that changes with each new reason."""
    reasons: dict[str, str] = {}
    for name, value in journal.marks_under(RESTATE_MARK).items():
        room = name.partition(" ")[0]
        reasons[room] = reasons.get(room, "") + value
    return {room: new_nonce(values) for room, values in reasons.items()}


def add(journal: Journal, now: datetime, room: str, assignment_id: str = "") -> None:
    """Have the next tick list what is open in a team's room, for the sake of one assignment or of all."""
    if is_team_room(room):
        name = _mark(room, assignment_id)
        journal.set_mark(name, new_nonce(f"{name} {journal.mark(name)} {journal.head()} {now}"))


def note_loss(journal: Journal, now: datetime, room: str) -> None:
    """Have a room that has lost lines restated, and remember when."""
    add(journal, now, room)
    journal.set_mark(_LOSS_MARK + room.lower(), journal.head().seq)


def has_lost_lines_since(journal: Journal, room: str, seq: int) -> bool:
    return seq <= int(journal.mark(_LOSS_MARK + room.lower()) or 0)


def note_ended(journal: Journal, room: str, assignment_id: str) -> None:
    """Drop one assignment as a reason to restate a room, which now shows that it has ended."""
    journal.delete_mark(_mark(room, assignment_id))


def note_restated(journal: Journal, room: str, token: str) -> None:
    """Take a room off the list, unless there has been a new reason since it had this token."""
    if rooms(journal).get(room.lower()) == token:
        for assignment_id in journal.marks_under(_mark(room, "")):
            journal.delete_mark(_mark(room, assignment_id))


def _mark(room: str, assignment_id: str) -> str:
    return f"{RESTATE_MARK}{room.lower()} {assignment_id}"
