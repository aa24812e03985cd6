"""Resolve a citation to the stored message that it names."""

import re

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import NAME
from quartermaster.fold import Assignment
from quartermaster.ingest.catch_up import catch_up, last_remote_line, stored_copy
from quartermaster.journal.events import StoredMessage
from quartermaster.overseer import Overseer

_CITATION = rf"({NAME}):([0-9]{{1,12}})(@[0-9a-f]+)?"


def resolve_citation(overseer: Overseer, assignment: Assignment, citation: str) -> tuple[StoredMessage, int]:
    """Return the cited message, and the journal's last seq before it was first seen.

    A repeat resolves to its original.
    """
    match = re.fullmatch(_CITATION, citation.strip())
    if not match:
        raise Refusal(
            "bad_citation",
            f'"{citation[:80]}" is not a citation. Write ROOM:LINE, such as {assignment.asked.place}.',
        )
    if match[3] and (copied := _from_journal(overseer, assignment, match[0])):
        return copied
    message = overseer.rooms.fetch(match[1], int(match[2]))
    if message is None or (match[3] and not message.citation.endswith(match[3])):
        gone = "is no longer that message" if message else "is not a message"
        hint = f"`qm room tail {match[1]}` shows the room."
        raise Refusal("no_such_message", f"{match[1]}:{match[2]} {gone}.", command_hint=hint)
    catch_up(overseer, [message.room])
    with overseer.ledger.reading():
        sighting = overseer.bookmarks.first_sighting(message)
    if sighting is None:
        raise Refusal("unverified", f"{message.place} only repeats an earlier line, so it is nobody's word.")
    return stored_copy(message, sighting, last_remote_line(overseer, message)), sighting.mark


def _from_journal(overseer: Overseer, assignment: Assignment, citation: str) -> tuple[StoredMessage, int] | None:
    """Find the journal's copy of a message, so that a full citation still works after the room has lost it."""
    with overseer.ledger.reading():
        found = overseer.ledger.word_cited(assignment.id, citation)
    return found and (found[1], found[0] - 1)
