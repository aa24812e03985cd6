"""Post a follow-up line on an assignment, in the room where it now belongs."""

from typing import NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER, same
from coop_substrate.protocol.grammar import NOT_CLOSED, WORK, tagged
from coop_substrate.remote.accounts import remote_address
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.rooms.stamp import new_nonce
from quartermaster.fold import CHECK_HOLDS, Assignment, body_of
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import Amended, Answered, StoredMessage
from quartermaster.overseer import Overseer


class Delivery(NamedTuple):
    message: StoredMessage
    rebound_from: str | None


def find_room(overseer: Overseer, assignment: Assignment) -> str:
    """Return the assignment's room if the agent is still in it, else the agent's home room. Raises Refusal."""
    member = overseer.roster.find(assignment.agent)
    try:
        if member is None or is_in_room(overseer, assignment.room, member.nick):
            return assignment.room
    except Refusal as refusal:
        if refusal.code != "room_missing":
            raise
    assert member is not None
    return check_in_room(overseer, member.room, member.nick)


def is_in_room(overseer: Overseer, room: str, nick: str) -> bool:
    """Return whether `nick` is a member of the room."""
    return any(same(nick, seated) for seated in overseer.rooms.describe(room).members)


def check_in_room(overseer: Overseer, room: str, nick: str) -> str:
    """Refuse unless `nick` would see a post in the room. Return the room's name as it is spelled."""
    if not is_in_room(overseer, room, nick):
        address = RoomFolder(overseer.home.coop, room).is_remote() and remote_address(overseer.home.coop, nick)
        fix = f"Invite {address} from your app." if address else f"Run: qm room invite {room} {nick}"
        raise Refusal("not_a_participant", f"{nick} is not in the room {room}. Nothing was sent. {fix}")
    return overseer.rooms.describe(room).name


def send_follow_up(overseer: Overseer, assignment: Assignment, verb: str, text: str, nonce: str) -> Delivery:
    """Post a follow-up, after restating the request if that is needed.

    Raises Refusal unless the line was seen in the room. The same `nonce` never makes a second message.
    """
    room = find_room(overseer, assignment)
    if verb in WORK and assignment.hold and assignment.hold.verb in CHECK_HOLDS:
        text = NOT_CLOSED + text  # The agent's runner took the `done` to have closed the work.
    rebound = verb != "cancel" and restate(overseer, assignment, room)
    return Delivery(post_line(overseer, assignment, room, verb, text, nonce), assignment.room if rebound else None)


def post_cancel(overseer: Overseer, assignment: Assignment) -> None:
    assert assignment.closed is not None
    text = f"stop work on this; the owner withdrew it ({assignment.closed.message.place})"
    send_follow_up(overseer, assignment, "cancel", text, new_nonce(f"{assignment.terms.message.citation} cancel"))


def restate(overseer: Overseer, assignment: Assignment, room: str) -> bool:
    """Post the request again, unless it is still current in this room. Return whether it was posted."""
    with overseer.ledger.reading():
        reading = overseer.bookmarks.get(room).reading
    if same(room, assignment.room) and reading == assignment.asked.reading and not assignment.needs_restating:
        return False
    nonce = new_nonce(f"restate {assignment.asked.citation} {room} {reading}")
    post_line(overseer, assignment, room, "request", request_so_far(assignment), nonce)
    return True


def request_so_far(assignment: Assignment) -> str:
    """Return the request's text, followed by its amendments and answers."""
    changes = [
        f"{sent.verb}: {body_of(sent.message)}" for sent in assignment.sent if isinstance(sent, Amended | Answered)
    ]
    return "\n\n".join([assignment.terms.request, *changes])


def post_line(
    overseer: Overseer, assignment: Assignment, room: str, verb: str, text: str, nonce: str, *, to: str = ""
) -> StoredMessage:
    """Post a tagged line to the assignee, or to `to` if given. Return the line as the journal has it."""
    post_error = None
    try:
        overseer.rooms.post(room, OVERSEER, tagged(to or assignment.agent, assignment.id, verb, text), nonce)
    except Refusal as refusal:
        post_error = refusal  # The post may have been stored all the same, so look before believing it.
    try:
        catch_up(overseer, [room])
    except Refusal as refusal:
        raise post_error or unrecorded_refusal(assignment.id, f"The {verb}", refusal) from None
    with overseer.ledger.reading():
        for sent in overseer.ledger.get(assignment.id).sent:
            if sent.message.nonce == nonce:
                return sent.message
    raise post_error or Refusal(
        "unknown_outcome", f"The {verb} was posted, but the room {room} could not be read back."
    )


def unrecorded_refusal(assignment_id: str, what: str, cause: Refusal) -> Refusal:
    """Build the refusal for a line that was posted but could not be recorded."""
    return Refusal(
        "unknown_outcome",
        f"{what} for {assignment_id} was posted, but is not in the journal yet. {cause.reason} "
        "Do not send it again: the next qm command will find it in the room.",
        id=assignment_id,
    )
