"""Post a follow-up line on an assignment, in the room where it now belongs."""

from typing import NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER, same
from coop_substrate.protocol.grammar import NOT_CLOSED, WORK, tagged
from coop_substrate.protocol.lifecycle import AT_THE_CHECK, State
from coop_substrate.protocol.records import CloseRecord
from coop_substrate.protocol.team_rules import ANY_TEAM
from coop_substrate.remote.accounts import remote_address
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.rooms.stamp import new_nonce
from quartermaster.dispatch.records import post_terms, terms_record
from quartermaster.dispatch.remote_agents import room_seen_by
from quartermaster.fold import Assignment, body_of
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import Amended, Answered, ChildReported, StoredMessage
from quartermaster.overseer import Overseer


class Delivery(NamedTuple):
    message: StoredMessage
    rebound_from: str | None


def find_room(overseer: Overseer, assignment: Assignment, nick: str = "") -> str:
    """Return the assignment's room if its agent, or `nick`, is still in it, else that agent's home room.

    Raises Refusal.
    """
    member = overseer.roster.find(nick or assignment.agent)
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
    """Refuse unless `nick` would see a post in the room. Return the room's name as it is spelled.

    For the local home room of an agent on another host, return the room on its service that stands in for it.
    """
    if (seen := room_seen_by(overseer, room, nick)) != room:
        overseer.rooms.check_open(room := seen, OVERSEER)
    if not is_in_room(overseer, room, nick):
        address = RoomFolder(overseer.home.coop, room).is_remote() and remote_address(overseer.home.coop, nick)
        fix = f"Invite {address} from your app." if address else f"Run: qm room invite {room} {nick}"
        raise Refusal("not_a_participant", f"{nick} is not in the room {room}. Nothing was sent.", command_hint=fix)
    return overseer.rooms.describe(room).name


def send_follow_up(overseer: Overseer, assignment: Assignment, verb: str, text: str, nonce: str) -> Delivery:
    """Post a follow-up, after restating the request if that is needed.

    Raises Refusal unless the line was seen in the room. The same `nonce` never makes a second message.
    """
    room = find_room(overseer, assignment)
    if verb in WORK and assignment.hold and assignment.hold.state in AT_THE_CHECK:
        text = NOT_CLOSED + text  # A host that never read the terms took the `done` to have closed the work.
    rebound = verb != "cancel" and restate(overseer, assignment, room)
    return Delivery(post_line(overseer, assignment, room, verb, text, nonce), assignment.room if rebound else None)


def post_cancel(overseer: Overseer, assignment: Assignment) -> None:
    assert assignment.closed is not None
    text = f"stop work on this; the owner withdrew it ({assignment.closed.message.place})"
    send_follow_up(overseer, assignment, "cancel", text, new_nonce(f"{assignment.asked.citation} cancel"))


def post_close(overseer: Overseer, assignment: Assignment) -> None:
    """Post the line that tells the agent's side of a close which no word in the room shows. Raises Refusal."""
    closed = assignment.closed
    assert closed is not None
    record = CloseRecord(assignment.id, closed.outcome, closed.message.citation, closed.judged_by or "", closed.checked)
    record = record._replace(commit=closed.commit or "", base=closed.base or "")
    # Closed work is not handed over, so an heir's inbox may hold it under the name of an agent that has retired since.
    reader = overseer.roster.current(assignment.agent)
    room = assignment.room if closed.by_team else find_room(overseer, assignment, reader)
    if not closed.checked:  # An older host ends checked work on its `done`.
        overseer.rooms.send_close_hint(ANY_TEAM if closed.by_team else assignment.agent, assignment.id)
    _post(
        overseer,
        assignment,
        room,
        "close",
        record.line(),
        new_nonce(f"{assignment.asked.citation} closed {record.evidence}"),
    )


def restate(overseer: Overseer, assignment: Assignment, room: str) -> bool:
    """Post the request again, unless it is still current in this room. Return whether it was posted."""
    with overseer.ledger.reading():
        reading = overseer.bookmarks.get(room).reading
    if same(room, assignment.room) and reading == assignment.asked.reading and not assignment.needs_restating:
        return False
    nonce = new_nonce(f"restate {assignment.asked.citation} {assignment.revision} {room} {reading}")
    repeat_request(overseer, assignment, room, request_so_far(assignment), nonce)
    return True


def repeat_request(
    overseer: Overseer, assignment: Assignment, room: str, text: str, nonce: str, *, to: str = "", afresh: bool = False
) -> None:
    """Post a request for work that is open already, after a terms line that says how it stands.

    `to` names another agent than the assignee. With `afresh` that agent starts anew, rather than carrying on.
    """
    pending = assignment.ordered_to.message.citation if assignment.ordered_to and not afresh else ""
    only_the_ledgers = (State.AWAITING_PERMISSION, State.DELEGATED)
    phase = State.WORKING if assignment.phase in only_the_ledgers else assignment.phase  # As its inbox has it.
    record = terms_record(overseer, assignment.id, assignment.terms, nonce)._replace(
        revision=assignment.revision + 1,
        state="" if afresh else phase.value,
        latest_change=assignment.latest_change,
        delegations=() if afresh else tuple(assignment.delegations),
        team=assignment.is_team_request and not afresh,
        declined=tuple(sorted(assignment.declined)),
        orders=tuple(sorted((assignment.orders | assignment.orders_done) - {pending})),
    )
    post_terms(overseer, room, record)
    _post(overseer, assignment, room, "request", tagged(to or assignment.agent, assignment.id, "request", text), nonce)


def request_so_far(assignment: Assignment) -> str:
    """Return the request's text, followed by its amendments, its answers and its children's results."""
    changes = [
        f"{sent.verb}: {body_of(sent.message)}"
        for sent in assignment.sent
        if isinstance(sent, Amended | Answered | ChildReported)
    ]
    return "\n\n".join([assignment.terms.request, *changes])


def post_line(overseer: Overseer, assignment: Assignment, room: str, verb: str, text: str, nonce: str) -> StoredMessage:
    """Post a tagged line to the assignee. Return the line as the journal has it."""
    return _post(overseer, assignment, room, verb, tagged(assignment.agent, assignment.id, verb, text), nonce)


def _post(overseer: Overseer, assignment: Assignment, room: str, what: str, text: str, nonce: str) -> StoredMessage:
    post_error = None
    try:
        overseer.rooms.post(room, OVERSEER, text, nonce)
    except Refusal as refusal:
        post_error = refusal  # The post may have been stored all the same, so look before believing it.
    try:
        catch_up(overseer, [room])
    except Refusal as refusal:
        raise post_error or unrecorded_refusal(assignment.id, f"The {what}", refusal) from None
    with overseer.ledger.reading():
        for sent in overseer.ledger.get(assignment.id).sent:
            if sent.message.nonce == nonce:
                return sent.message
    raise post_error or Refusal(
        "unknown_outcome", f"The {what} was posted, but the room {room} could not be read back."
    )


def unrecorded_refusal(assignment_id: str, what: str, cause: Refusal) -> Refusal:
    """Build the refusal for a line that was posted but could not be recorded."""
    return Refusal(
        "unknown_outcome",
        f"{what} for {assignment_id} was posted, but is not in the journal yet. {cause.finding} "
        "Do not send it again: it will be found when the room is next read.",
        command_hint=cause.command_hint,
        id=assignment_id,
    )
