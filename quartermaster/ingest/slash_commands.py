"""Turn a `/command` line into ledger events. Whether it is accepted or refused is decided here."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER, POSTMAN, same
from coop_substrate.protocol import delegation, slash_commands
from coop_substrate.protocol.grammar import ParsedLine
from quartermaster.ingest import child_lines, permission_lines, turn_summaries
from quartermaster.ingest.outcome import PendingEvent, cancelled_on, disregard
from quartermaster.journal import events
from quartermaster.journal.events import Payload, StoredMessage
from quartermaster.karma import interface as karma
from quartermaster.ledger import authorship, citation_rules, deferred, questions, versions
from quartermaster.ledger.moved_on import check_version
from quartermaster.ledger.replies import split_version
from quartermaster.ledger.snapshot import Snapshot

MOST_TAGS = 50


def owner_command(snapshot: Snapshot, message: StoredMessage, said: ParsedLine) -> PendingEvent | None:
    """Return the event for the owner's /answer, /cancel or /reassign.

    Returns None for a command that can't be carried out. The desk then handles it, and says why.
    """
    ledger, (id, _, text) = snapshot.ledger, said.body.partition(" ")
    with suppress(Refusal):
        if said.command == "answer":
            (version, text), question = split_version(text), questions.get(ledger.journal, id)
            check_version(snapshot, id, version or versions.last_shown(ledger, question))
            return PendingEvent(None, message.nick, question.answer(text, message))
        waiting = said.command in ("cancel", "reassign") and deferred.find(ledger, id)
        if waiting and not ledger.is_pending(waiting.id):
            if said.command == "cancel":
                return PendingEvent(waiting.id, message.nick, events.Dropped(message=message))
            to = snapshot.roster.agent(text.strip().removeprefix("@")).nick
            authorship.check_reassign(snapshot, waiting.id, to)
            return PendingEvent(waiting.id, message.nick, events.ReassignOrdered(message=message, to=to))
        if said.command == "cancel":
            assignment = ledger.get_open(id)
            citation_rules.check_close(assignment, message, "cancelled", snapshot.roster.owner)
            return cancelled_on(message, assignment, text or None)
        if said.command == "reassign":
            assignment, to = ledger.get_open(id), snapshot.roster.agent(text.strip().removeprefix("@")).nick
            if not same(assignment.agent, to):  # After a restored backup, the new request may have been read first.
                citation_rules.check_reassign(assignment, to)
                authorship.check_reassign(snapshot, assignment.id, to)
            return PendingEvent(assignment.id, message.nick, events.ReassignOrdered(message=message, to=to))
    return None


def member_command(snapshot: Snapshot, message: StoredMessage, said: ParsedLine) -> Iterator[PendingEvent]:
    """Yield the events for any other slash command, or one that records why it was refused."""
    try:
        if said.command == "retired" and same(message.nick, POSTMAN):
            yield from _retired(snapshot, message, *said.body.split()[:2])
        elif said.command == "details":
            yield _details(snapshot, message, said.body.partition(" ")[0])
        elif said.command in permission_lines.COMMANDS:
            yield from permission_lines.from_runner(snapshot, message, said)
        elif said.command == "karma" and message.trust == "verified":
            snapshot.roster.agent(message.nick)
            income, verdict = karma.interpret_order(snapshot, message, said.body)
            yield from (PendingEvent(None, OVERSEER, moved) for moved in income)
            yield PendingEvent(None, message.nick, verdict)
        elif said.command == delegation.COMMAND:
            yield child_lines.interpret(snapshot, message, said)
        elif said.command == "turn":
            yield from turn_summaries.interpret(snapshot, message, said.body)
        else:
            yield PendingEvent(None, message.nick, _event_for_command(snapshot, message, said))
    except Refusal as refusal:
        yield disregard(None, message, f"/{said.command} was refused: {refusal.reason}")


def _details(snapshot: Snapshot, message: StoredMessage, id: str) -> PendingEvent:
    """Attach details to the speaker's own last word on an assignment. A last word takes them only once."""
    assignment = snapshot.ledger.get(id)
    ending = assignment.closed or assignment.hold  # A `done` that waits for its check is a hold.
    word = ending.message if ending else assignment.last_word
    if not (word and same(word.nick, message.nick) and same(word.room, message.room)):
        raise Refusal("not_yours", f"it follows no last word of {message.nick}'s on {assignment.id}")
    if assignment.details and assignment.details.citation == word.citation:
        raise Refusal("already_closed", f"{assignment.id} has its details already")
    return PendingEvent(assignment.id, message.nick, events.Detailed(message=message, citation=word.citation))


def _retired(snapshot: Snapshot, message: StoredMessage, elder: str = "", heir: str = "") -> Iterator[PendingEvent]:
    """Record a retirement, and hand the elder's open work in this room to its heir.

    The host posts `/retired` in each of the elder's rooms.
    """
    if not any(event.data.heir == heir for event in snapshot.ledger.journal.home_events(events.Retired)):
        yield PendingEvent(None, OVERSEER, events.Retired(message=message, agent=elder, heir=heir))
    for id in snapshot.ledger.open(room=message.room, agent=elder).ids():
        yield PendingEvent(id, OVERSEER, events.HandedOver(message=message, agent=heir, why="retirement"))


def _event_for_command(snapshot: Snapshot, message: StoredMessage, said: ParsedLine) -> Payload:
    ledger, roster = snapshot.ledger, snapshot.roster
    by_owner = same(message.nick, roster.owner) and said.command in ("tick", "retire")
    member = roster.agent(said.mentions[0] if by_owner and said.mentions else message.nick)
    if said.command == "usage":
        usage, tags = slash_commands.read_usage(said.body)
        own = [tag for tag in tags[:MOST_TAGS] if ledger.is_assigned(member.nick, tag)]
        return events.UsageReported(agent=member.nick, citation=message.citation, assignments=own, **asdict(usage))
    if said.command in ("answer", "budget", "cancel", "reassign", "retired"):
        raise Refusal("not_the_owner", "it counts only from the owner or the host, for something that is open")
    if said.command in ("retire", "karma") and message.trust != "verified":
        raise Refusal("unverified", "it takes a stamp")
    if said.command == "retire":
        return events.RetirementAsked(message=message, agent=member.nick)
    if said.command == "ask":
        ask = slash_commands.read_ask(said.body)
        if ask.about and ask.about not in ledger.open(agent=member.nick).ids():
            ask = replace(ask, about=None)
        return events.QuestionAsked(
            id=questions.next_id(ledger.journal), asker=member.nick, message=message, **asdict(ask)
        )
    if said.command == "alert":
        about, text, scope = slash_commands.read_alert(said.body)
        return events.Alerted(message=message, about=about, text=text, scope=scope)
    if every := slash_commands.read_tick(said.body):
        member.check_can_tick()
    return events.StandingTickSet(
        message=message, agent=member.nick, every_seconds=every.total_seconds() if every else None
    )
