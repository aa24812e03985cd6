"""Hand open work over to another agent, on the owner's order or to an heir. Time alone never does so."""

from contextlib import suppress

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import excerpt
from coop_substrate.membership import succession
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.runner.retirement import retire_unattended
from quartermaster.dispatch.follow_up import check_in_room, is_in_room, post_line, repeat_request, request_so_far
from quartermaster.dispatch.remote_agents import room_seen_by
from quartermaster.fold import Assignment, body_of
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import Amended, Answered, Closed, Heard, Opened, Retired, RetirementAsked
from quartermaster.ledger import citation_rules
from quartermaster.overseer import Overseer

_MOST_QUOTED_CHARACTERS = 20_000


def thread_of(overseer: Overseer, assignment: Assignment, *, with_request: bool) -> list[str]:
    """Return one line of text for each thing said on the assignment. Call it inside a transaction."""
    thread: dict[str, str] = {}  # By citation: a `done` that was held for a check is heard, and later closes.
    for event in overseer.ledger.events_of(assignment.id):
        if isinstance(data := event.data, Answered | Amended | Heard | Closed) or (
            isinstance(data, Opened) and with_request
        ):
            verb = "request" if isinstance(data, Opened) else data.outcome if isinstance(data, Closed) else data.verb
            said = excerpt(body_of(data.message), _MOST_QUOTED_CHARACTERS).replace("\n", "\n  ")
            thread.pop(data.message.citation, None)
            thread[data.message.citation] = f"{verb or 'said'}: {said}"
    return list(thread.values())


def needs_handover(overseer: Overseer, assignment: Assignment) -> bool:
    """Return whether the assignment is open and either the owner has reassigned it or its agent has an heir."""
    member = overseer.roster.find(assignment.agent)
    order = citation_rules.pending_reassignment(assignment, overseer.roster.current)
    return not assignment.closed and bool(order or (member and member.heir))


def hand_over(overseer: Overseer, assignment: Assignment) -> None:
    """Post the request to the new agent. Raises Refusal.

    The handover is recorded at catch-up, on seeing the request addressed to that agent.
    """
    order = citation_rules.pending_reassignment(assignment, overseer.roster.current)
    member = overseer.roster.agent(overseer.roster.current(order.to if order else assignment.agent))
    occasion = f"{order.message.citation if order else ''} {assignment.asked.citation} {member.nick}"
    room, request = member.room, request_so_far(assignment)
    if order:
        room = check_in_room(overseer, room, member.nick)
        _tell_to_stop(
            overseer, assignment, f"stop work on this; it is now {member.nick}'s ({order.message.place})", occasion
        )
        with overseer.ledger.reading():
            if (assignment := overseer.ledger.get(assignment.id)).closed:
                return
            thread = thread_of(overseer, assignment, with_request=False)
        if thread:
            request = "\n".join([assignment.terms.request, "", f"This was {assignment.party}'s. Its thread:", *thread])
    else:
        with suppress(Refusal):
            room = assignment.room if is_in_room(overseer, assignment.room, member.nick) else room
        room = room_seen_by(overseer, room, member.nick)
    nonce = new_nonce(f"pass {occasion}")
    repeat_request(overseer, assignment, room, request, nonce, to=member.nick, afresh=order is not None)


def _tell_to_stop(overseer: Overseer, assignment: Assignment, text: str, occasion: str) -> None:
    try:
        post_line(overseer, assignment, assignment.room, "handover", text, new_nonce(f"handover {occasion}"))
    except Refusal as refusal:
        if refusal.code != "room_missing":  # Otherwise it may still be working, and two agents would do the job.
            raise


def complete_retirements(overseer: Overseer, _: object = None) -> None:
    """Complete the retirements that no runner will: an attached agent's, or one whose runner has stopped."""
    root = overseer.home.coop
    with overseer.ledger.reading():
        asked = {event.data.agent: event.data.message for event in overseer.journal.home_events(RetirementAsked)}
        lost = {nick for nick, line in asked.items() if line.reading < overseer.bookmarks.get(line.room).reading}
        retired = {event.data.agent: event.data.heir for event in overseer.journal.home_events(Retired)}
    for member in overseer.roster.among({*asked, *retired}):  # A room may have lost the line that asked.
        if member.nick in retired and not member.heir:
            succession.resume(root, member.nick, retired[member.nick])
        is_due = succession.pending_heir(root, member.nick) or not (member.heir or member.nick in retired)
        if is_due and retire_unattended(root, member.nick):
            overseer.refresh()
            catch_up(overseer)
        elif is_due and member.launched and member.nick in lost:  # Its runner may never have read the line.
            succession.begin(root, member.nick)
