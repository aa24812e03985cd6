"""The nonces of follow-ups, by which the ledger tells what each was sent for."""

from coop_substrate.rooms.stamp import new_nonce
from quartermaster.fold import Assignment
from quartermaster.journal.events import Sent


def nonce_for(assignment_id: str, key: str | None) -> str:
    """Return the nonce of a follow-up: the same for the same key, and a random one with none."""
    return new_nonce(key and f"follow up {assignment_id} {key}")


def check_nonce(assignment_id: str, citation: str) -> str:
    """Return the nonce of the amendment that sends back the `done` at this citation, whose check has failed."""
    return new_nonce(f"check {assignment_id} {citation}")


def without_check_failures(work: Assignment) -> list[Sent]:
    """Return what was sent on an assignment, without the amendments that only report a failed check."""
    from_checks = {check_nonce(work.id, check.citation) for check in work.checks}
    return [sent for sent in work.sent if sent.message.nonce not in from_checks]


def chase_nonce(request_citation: str, chases_so_far: int) -> str:
    """Return the nonce of a chase that the tick sends by itself."""
    return new_nonce(f"{request_citation} chase {chases_so_far}")


def desk_key(citation: str) -> str:
    """Return the key of the follow-ups that the desk sends because of this message."""
    return f"desk {citation}"
