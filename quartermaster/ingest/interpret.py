"""Decide what one new message means for the ledger. It reads a snapshot, and writes nothing."""

from collections.abc import Iterator

from coop_substrate.formats.names import DESK, OVERSEER, POSTMAN, same
from coop_substrate.formats.times import iso, read_iso
from coop_substrate.protocol.grammar import (
    AGENT_VERBS,
    ALL_WORK,
    OBSERVATIONS,
    VERDICTS,
    ParsedLine,
    mentioned_in,
    pause_end,
    replies_to,
    tags_in,
)
from coop_substrate.protocol.lifecycle import Disregard, Role, State, next_state, role_of, verb_of
from quartermaster.fold import Assignment
from quartermaster.ingest import goal_lines, own_lines, review_orders, slash_commands, waiting_lines
from quartermaster.ingest.outcome import Outcome, PendingEvent, ReserveId, WithdrawOffer, clamp_time, disregard
from quartermaster.journal import events
from quartermaster.journal.events import StoredMessage
from quartermaster.ledger import authorship, questions
from quartermaster.ledger.normals import expectation_for
from quartermaster.ledger.snapshot import Snapshot


def interpret(snapshot: Snapshot, message: StoredMessage) -> list[Outcome]:
    """Return the events and effects that a message gives rise to. Apply them before interpreting the next."""
    roster, said = snapshot.roster, ParsedLine(message.text)
    if message.trust == "unverified":
        return list(_from_unverified(snapshot, message, said))
    if (decided := waiting_lines.interpret(snapshot, message)) is not None:
        return list(decided)
    if same(message.nick, OVERSEER):
        return list(own_lines.interpret(snapshot, message, said))
    if said.command in review_orders.COMMANDS:
        return list(review_orders.interpret(snapshot, message, said))
    if same(message.nick, roster.owner):
        if about_a_goal := goal_lines.interpret(snapshot.ledger, message, said):
            return list(about_a_goal)
        if event := slash_commands.owner_command(snapshot, message, said) or _from_owner(snapshot, message, said):
            return [event]
    if said.command:
        return list(slash_commands.member_command(snapshot, message, said))
    return [] if same(message.nick, POSTMAN) else list(_from_agent(snapshot, message, said))


def _open_in_room(snapshot: Snapshot, message: StoredMessage) -> list[str]:
    return snapshot.ledger.open(room=message.room, agent=message.nick).ids()


def _from_unverified(snapshot: Snapshot, message: StoredMessage, said: ParsedLine) -> Iterator[Outcome]:
    """Disregard a message that has no valid stamp.

    That is recorded only where somebody might take it for a word on an assignment, so that they can see why it
    wasn't.
    """
    if same(message.nick, OVERSEER) and said.verb == "request":  # Perhaps stamped with a key that is lost.
        yield ReserveId(said.tag)
    concerned = [said.tag] if snapshot.ledger.find(said.tag) else _open_in_room(snapshot, message)
    if concerned:
        yield disregard(concerned[0] if len(concerned) == 1 else None, message, "it has no valid stamp")


def _from_owner(snapshot: Snapshot, message: StoredMessage, said: ParsedLine) -> PendingEvent | None:
    """Interpret what the owner says to the overseer, or directly to an agent.

    None for any other line of the owner's.
    """
    if same(message.room, DESK) or OVERSEER in mentioned_in(message.text):
        return PendingEvent(None, message.nick, events.OwnerSaid(message=message))
    member = snapshot.roster.find(said.mentions[0]) if len(said.mentions) == 1 else None
    if member and (question := _question_of(snapshot, member.nick, said.tag)):
        return PendingEvent(None, message.nick, events.QuestionDiscussed(message=message, id=question))
    if member and not (said.command or tags_in(message.text)):
        return PendingEvent(None, message.nick, events.OwnerSaid(message=message, to=member.nick))
    return None


def _from_agent(snapshot: Snapshot, message: StoredMessage, said: ParsedLine) -> Iterator[Outcome]:
    ledger = snapshot.ledger
    if said.tag == ALL_WORK and said.verb in OBSERVATIONS:
        for assignment in ledger.open(room=message.room, agent=message.nick).load():
            yield from _with_verb(snapshot, assignment, message, said)
    elif said.verb in (*AGENT_VERBS, *OBSERVATIONS) and (named := ledger.find(said.tag)):
        yield from _with_verb(snapshot, named, message, said)
    elif question := _question_of(snapshot, message.nick, said.tag or _asked_back_at(snapshot, message)):
        yield PendingEvent(None, message.nick, events.QuestionDiscussed(message=message, id=question))
    else:
        yield from _prose(snapshot, message, said)


def _question_of(snapshot: Snapshot, nick: str, tag: str) -> str:
    """Return `tag` if it is the id of a question that this agent asked, and else ""."""
    asked = questions.select(snapshot.ledger.journal, id=tag) if tag.startswith("q-") else []
    return tag if asked and same(snapshot.roster.current(asked[0].asked.asker), nick) else ""


def _asked_back_at(snapshot: Snapshot, reply: StoredMessage) -> str:
    """Return the id of the question that was being discussed in the line that this replies to, or ""."""
    if place := replies_to(reply.text):
        for event in snapshot.ledger.journal.home_events(events.QuestionDiscussed, newest_first=True):
            if (event.data.message.place, event.data.message.reading) == (place, reply.reading):
                return event.data.id
    return ""


def _with_verb(
    snapshot: Snapshot, assignment: Assignment, message: StoredMessage, said: ParsedLine
) -> Iterator[Outcome]:
    """Interpret an agent's word, or its runner's observation, as the lifecycle says."""
    id, member = assignment.id, snapshot.roster.find(message.nick)
    # A restored journal reads the words of agents that were removed since. Their keys are kept for that.
    is_agent = member is not None or (message.trust == "verified" and not same(message.nick, snapshot.roster.owner))
    is_team_request = assignment.is_team_request and is_agent and not assignment.closed
    role = role_of(message.nick, assignment.agent, is_team_request=is_team_request, declined=assignment.declined)
    until = read_iso(pause_end(said.body)) if said.verb == "paused" else None
    verb = verb_of(
        said.verb,
        has_check=assignment.terms.holds_done,
        is_review=bool(assignment.terms.review_of),
        has_end=until is not None,
        has_text=bool(said.body.strip()),
    )
    following = next_state(assignment.phase, role, verb, same(message.room, assignment.room))
    if isinstance(following, Disregard) and following is not Disregard.ALREADY_CLOSED:  # A late word is kept.
        is_misplaced = following is Disregard.WRONG_ROOM
        why = f"{id} was asked in the room {assignment.room}" if is_misplaced else f"{id} is {assignment.party}'s"
        # An agent speaks in its own room while the assignment's is missing. Once restated, it says the word again.
        is_at_home = (
            is_misplaced and role is not Role.TEAMMATE and member is not None and same(message.room, member.room)
        )
        yield disregard(id, message, why, restate=is_at_home)
        return
    message, nick = clamp_time(message, assignment.terms.message.at), member.nick if member else message.nick
    if role in (Role.TAKER, Role.TEAMMATE) and said.verb == "declined":
        if following is State.UNCLAIMED and not _anyone_left(snapshot, assignment, nick):
            yield PendingEvent(id, nick, events.Closed(message=message, outcome=said.verb, by_team=True))
            yield WithdrawOffer(id)
        else:
            yield PendingEvent(id, nick, events.Released(message=message, was_taker=role is Role.TAKER))
        return
    if role is Role.TEAMMATE:
        normal = {} if assignment.terms.expect_minutes or not member else expectation_for(snapshot, member).model_dump()
        yield PendingEvent(id, nick, events.Claimed(message=message, **normal))
        if said.verb == "claimed":
            return
    if said.verb in OBSERVATIONS:
        yield PendingEvent(id, message.nick, events.Observed(message=message, verb=said.verb))
    elif following is State.CLOSED and said.verb in VERDICTS:
        is_on_its_own_work = authorship.is_author(snapshot, nick, assignment.terms.review_of)
        verdict = None if is_on_its_own_work else said.verb
        yield PendingEvent(id, message.nick, events.Closed(message=message, outcome="done", verdict=verdict))
    elif following is State.CLOSED:
        yield PendingEvent(id, message.nick, events.Closed(message=message, outcome=said.verb))
    else:
        yield PendingEvent(
            id, message.nick, events.Heard(message=message, verb=said.verb, until=iso(until) if until else None)
        )


def _anyone_left(snapshot: Snapshot, assignment: Assignment, but: str) -> bool:
    team = snapshot.team_of(assignment.room)
    return team is None or any(nick.lower() not in (*assignment.declined, but.lower()) for nick in team)


def _prose(snapshot: Snapshot, message: StoredMessage, said: ParsedLine) -> Iterator[PendingEvent]:
    """Attribute prose to the speaker's assignments that it names, or else to its only open one in that room."""
    named = [tag for tag in tags_in(message.text) if tag.startswith("a-")][: slash_commands.MOST_TAGS]
    open_here = _open_in_room(snapshot, message)
    only_one = open_here if len(open_here) == 1 and not replies_to(message.text) else []
    own = [
        assignment
        for assignment in filter(None, map(snapshot.ledger.find, [said.tag] if said.verb else named or only_one))
        if same(assignment.agent, message.nick) and same(assignment.room, message.room)
    ]
    for assignment in own:
        yield PendingEvent(
            assignment.id, message.nick, events.Heard(message=clamp_time(message, assignment.terms.message.at))
        )
    among_peers = said.mentions and not snapshot.roster.names_owner_or_overseer(said.mentions)
    if not own and not same(message.nick, snapshot.roster.owner) and (open_here or not among_peers):
        yield PendingEvent(None, message.nick, events.Unattributed(message=message))
