"""Turn one new message into ledger events. It reads assignments, and writes nothing itself."""

from collections.abc import Iterator

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK, OVERSEER, POSTMAN, same
from coop_substrate.formats.times import iso, read_iso
from coop_substrate.protocol.grammar import (
    AGENT_VERBS,
    ALL_WORK,
    LAST_WORDS,
    OBSERVATIONS,
    ParsedLine,
    mentioned_in,
    pause_end,
    replies_to,
    tags_in,
)
from coop_substrate.protocol.team_rules import ANY_TEAM, apply_team_reply
from coop_substrate.rooms import close_hints
from coop_substrate.roster.members import Roster
from quartermaster.fold import Assignment
from quartermaster.ingest import recovery, slash_commands
from quartermaster.ingest.pending_event import PendingEvent, clamp_time, disregard
from quartermaster.journal import events
from quartermaster.journal.events import Payload, StoredMessage
from quartermaster.ledger import citation_rules
from quartermaster.ledger.assignments import Ledger
from quartermaster.ledger.normals import expectation_for
from quartermaster.overseer import Overseer

_SENT_EVENTS = {
    kind.verb: kind
    for kind in (
        events.Chased,
        events.Answered,
        events.Amended,
        events.Restated,
        events.CancelPosted,
        events.HandoverPosted,
    )
}


def interpret(overseer: Overseer, message: StoredMessage) -> Iterator[PendingEvent]:
    """Yield the events that a message gives rise to. Each must be recorded before the next is asked for."""
    ledger, roster, said = overseer.ledger, overseer.roster, ParsedLine(message.text)
    by_owner = same(message.nick, roster.owner)
    if message.trust == "unverified":
        yield from _from_unverified(ledger, message, said)
    elif same(message.nick, OVERSEER):
        yield from _from_overseer(overseer, message, said)
    elif by_owner and (
        entry := slash_commands.owner_command(overseer, message, said) or _from_owner(roster, message, said)
    ):
        yield entry
    elif said.command:
        yield from slash_commands.member_command(overseer, message, said)
    elif (
        (assignment := ledger.find(said.tag))
        and assignment.is_team_request
        and _is_claim_or_decline(roster, assignment, message, said)
    ):
        yield from _claim_or_decline(overseer, assignment, message, said)
    elif not same(message.nick, POSTMAN):
        yield from _from_agent(ledger, roster, message, said)


def _open_in_room(ledger: Ledger, message: StoredMessage) -> list[str]:
    return ledger.open(room=message.room, agent=message.nick).ids()


def _from_unverified(ledger: Ledger, message: StoredMessage, said: ParsedLine) -> Iterator[PendingEvent]:
    """Disregard a message that has no valid stamp.

    That is recorded only where somebody might take it for a word on an assignment, so that they can see why it
    wasn't.
    """
    concerned = [said.tag] if ledger.find(said.tag) else _open_in_room(ledger, message)
    if concerned:
        yield disregard(concerned[0] if len(concerned) == 1 else None, message, "it has no valid stamp")


def _from_overseer(overseer: Overseer, message: StoredMessage, said: ParsedLine) -> Iterator[PendingEvent]:
    """Interpret a line that the overseer posted.

    Sends are recorded only here, on being seen in the room. That is what makes "asked" mean "posted".
    """
    if not said.tag.startswith("a-") or said.verb not in _SENT_EVENTS:
        return
    ledger, nick = overseer.ledger, "".join(said.mentions[:1])
    if assignment := ledger.find(said.tag):
        if said.verb == "request" and nick and not assignment.closed:
            yield from _handover(overseer, assignment, message, nick)
            if not same(message.room, assignment.room) and not same(nick, assignment.agent):
                yield disregard(assignment.id, message, f"it came late, and {assignment.id} is {assignment.party}'s")
                return
            if not any(same(nick, name) for name in (assignment.agent, *assignment.forebears, *assignment.declined)):
                return  # An earlier agent's, read late after a backup was restored.
        elif said.verb == "request" and not (nick or assignment.is_team_request):
            return  # The team's, read late, when the work has since been given to one agent.
        yield PendingEvent(
            said.tag, OVERSEER, _SENT_EVENTS[said.verb](message=clamp_time(message, assignment.terms.message.at))
        )
    elif said.verb == "request" and (found := ledger.intent(said.tag)) and found[1].nonce == message.nonce:
        event, intent = found
        terms = intent.model_dump(exclude={"nonce"})
        yield PendingEvent(said.tag, event.actor, events.Opened(**terms, message=clamp_time(message, event.at)))
    elif said.verb == "request":
        yield PendingEvent(said.tag, OVERSEER, recovery.recover_opening(overseer, message, said))


def _handover(overseer: Overseer, assignment: Assignment, request: StoredMessage, nick: str) -> Iterator[PendingEvent]:
    """Yield a handover if the request names an agent other than the assignee, unless it is an old request read late."""
    earlier = (assignment.agent, *assignment.forebears, *assignment.declined)
    order = citation_rules.pending_reassignment(assignment, overseer.roster.current)
    is_ordered = order and same(overseer.roster.current(order.to), nick)  # Whatever the clock says.
    if any(same(nick, name) for name in earlier) or (request.at < assignment.asked.at[:19] and not is_ordered):
        return
    member = overseer.roster.find(nick)
    if not order and assignment.agent and same(overseer.roster.current(assignment.agent), nick):
        handed = events.HandedOver(message=request, agent=member.nick if member else nick, why="retirement")
    else:
        normal = expectation_for(overseer, member).model_dump() if member else {}
        handed = events.HandedOver(message=request, agent=member.nick if member else nick, why="owner", **normal)
    yield PendingEvent(assignment.id, OVERSEER, handed)


def _from_owner(roster: Roster, message: StoredMessage, said: ParsedLine) -> PendingEvent | None:
    """Interpret what the owner says to the overseer, or directly to an agent.

    None for any other line of the owner's.
    """
    if same(message.room, DESK) or OVERSEER in mentioned_in(message.text):
        return PendingEvent(None, message.nick, events.OwnerSaid(message=message))
    member = roster.find(said.mentions[0]) if len(said.mentions) == 1 else None
    if member and not (said.command or tags_in(message.text)):
        return PendingEvent(None, message.nick, events.OwnerSaid(message=message, to=member.nick))
    return None


def _from_agent(ledger: Ledger, roster: Roster, message: StoredMessage, said: ParsedLine) -> Iterator[PendingEvent]:
    """Attribute an agent's line to its assignments, or record it as disregarded or unattributed."""
    if said.tag == ALL_WORK and said.verb in OBSERVATIONS:
        for assignment in filter(None, map(ledger.find, _open_in_room(ledger, message))):
            yield _event_for_verb(assignment, message, said)
        return
    if said.verb in (*AGENT_VERBS, *OBSERVATIONS) and (named := ledger.find(said.tag)):
        if not same(named.agent, message.nick):
            yield disregard(named.id, message, f"{named.id} is {named.party}'s")
        elif not same(named.room, message.room):
            yield disregard(named.id, message, f"{named.id} was asked in the room {named.room}")
        else:
            yield _event_for_verb(named, message, said)
        return
    tags = (
        [said.tag]
        if said.verb
        else [tag for tag in tags_in(message.text) if tag.startswith("a-")][: slash_commands.MOST_TAGS]
    )
    open_here = _open_in_room(ledger, message)
    candidates = filter(
        None, map(ledger.find, tags or (open_here if len(open_here) == 1 and not replies_to(message.text) else []))
    )
    own = [
        candidate
        for candidate in candidates
        if same(candidate.agent, message.nick) and same(candidate.room, message.room)
    ]
    for assignment in own:
        yield PendingEvent(
            assignment.id,
            message.nick,
            events.Heard(message=clamp_time(message, assignment.terms.message.at)),
        )
    among_peers = said.mentions and not roster.names_owner_or_overseer(said.mentions)
    if not own and not same(message.nick, roster.owner) and (open_here or not among_peers):
        yield PendingEvent(None, message.nick, events.Unattributed(message=message))


def _is_claim_or_decline(roster: Roster, assignment: Assignment, message: StoredMessage, said: ParsedLine) -> bool:
    """Return whether the line claims a team's request or declines it."""
    if assignment.closed or not same(assignment.room, message.room) or not roster.find(message.nick):
        return False
    before = assignment.agent.lower(), assignment.declined
    return apply_team_reply(*before, message.nick.lower(), said.verb) != before


def _claim_or_decline(
    overseer: Overseer, assignment: Assignment, message: StoredMessage, said: ParsedLine
) -> Iterator[PendingEvent]:
    member, cited = overseer.roster.agent(message.nick), clamp_time(message, assignment.terms.message.at)
    if said.verb != "declined":
        normal = expectation_for(overseer, member).model_dump() if not assignment.terms.expect_minutes else {}
        yield PendingEvent(assignment.id, member.nick, events.Claimed(message=cited, **normal))
        if said.verb != "claimed":
            yield _event_for_verb(assignment, message, said)
        return
    was_taker = same(assignment.agent, member.nick)
    if (assignment.agent and not was_taker) or _anyone_left(overseer, assignment, member.nick):
        yield PendingEvent(assignment.id, member.nick, events.Released(message=cited, was_taker=was_taker))
    else:
        overseer.rooms.send_close_hint(ANY_TEAM, assignment.id)
        close_hints.add(overseer.home.coop, ANY_TEAM, assignment.id)  # An agent who joins later would take it for open.
        yield _event_for_verb(assignment, message, said)


def _anyone_left(overseer: Overseer, assignment: Assignment, but: str) -> bool:
    try:
        team = overseer.roster.among(overseer.rooms.describe(assignment.room).members)
    except Refusal:
        return True
    return any(member.nick.lower() not in (*assignment.declined, but.lower()) for member in team)


def _event_for_verb(assignment: Assignment, message: StoredMessage, said: ParsedLine) -> PendingEvent:
    """Build the event for a line with a verb: a runner's observation, a close or a word from the assignee."""
    message = clamp_time(message, assignment.terms.message.at)
    data: Payload
    if said.verb in OBSERVATIONS:
        data = events.Observed(message=message, verb=said.verb)
    elif said.verb in LAST_WORDS and not assignment.closed and not (said.verb == "done" and assignment.terms.check):
        data = events.Closed(message=message, outcome=said.verb)
    else:
        until = read_iso(pause_end(said.body)) if said.verb == "paused" else None
        data = events.Heard(message=message, verb=said.verb, until=iso(until) if until else None)
    return PendingEvent(assignment.id, message.nick, data)
