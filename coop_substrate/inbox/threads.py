"""Apply a room's lines about assignments to one agent's threads, and to the team requests that it could claim.

What a line does to a thread's state is the lifecycle's to say. This adds what only the agent's side has: which lines
wake the agent, and which of its words must be said again because a room has lost them.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER, same
from coop_substrate.formats.times import read_iso
from coop_substrate.inbox import notes
from coop_substrate.inbox.id_set import IdSet
from coop_substrate.inbox.lines import (
    HINTED,
    OFFERED,
    RIDES_ALONG,
    TAKEN,
    WAKES,
    Offer,
    ThreadHead,
    offer_key,
    parse_terms,
)
from coop_substrate.inbox.store import InboxStore
from coop_substrate.protocol.delegation import read_delegation
from coop_substrate.protocol.grammar import CHILD, LAST_WORDS, NOT_CLOSED, VERDICTS, WORK, pause_end, tagged
from coop_substrate.protocol.lifecycle import (
    AGENT_WAITS,
    AT_THE_CHECK,
    OWNERS_TURN,
    Disregard,
    Role,
    State,
    Verb,
    next_state,
    next_taker,
    with_children,
)
from coop_substrate.protocol.records import (
    AwaitedRecord,
    CloseRecord,
    HoldRecord,
    OpenWorkRecord,
    PriorityRecord,
    Record,
    TermsRecord,
)
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.rooms.interface import Message
from coop_substrate.roster.delegation_rules import check_helper
from coop_substrate.routing.rooms import RoutedRooms
from coop_substrate.system import clock

_TIME_TO_CROSS = timedelta(minutes=1)
_DONE = ("done", *VERDICTS)
_WITHDRAWN = ("cancel", "closed", HINTED)
# A request that is restated in one of these states starts no work.
_NOT_THE_AGENTS_TURN = (State.CHECKING, *OWNERS_TURN)


class ThreadTracker:
    """The assignments' share of classifying a page. Use it inside the inbox's transaction."""

    def __init__(
        self,
        store: InboxStore,
        rooms: RoutedRooms,
        names: set[str],
        has_read: Callable[[str, str], bool],
        *,
        new_room: bool,
    ) -> None:
        """`names` are the agent's and its forebears'. `has_read` takes a room and a nonce of the overseer's."""
        self.moved: dict[str, Message] = {}  # By tag: the overseer's latest line that changed the thread's state.
        self._store = store
        self._root = rooms.root
        member = rooms.roster and rooms.roster.find(store.nick)
        self._home_room = member.room if member else store.nick
        self._roster = rooms.roster
        self._is_a_program = bool(member and not member.takes_talk)
        self._me = store.nick.lower()
        self._names = names
        self._has_read = has_read
        self._new_room = new_room

    def take_record(self, message: Message, record: Record) -> None:
        match record:
            case TermsRecord():
                self._store.keep_early_terms(record)
            case PriorityRecord():
                self._change_terms(message, record.id, lambda terms: terms._replace(priority=record.priority))
            case AwaitedRecord():
                self._change_terms(message, record.id, lambda terms: terms._replace(awaited_by=record.by))
            case HoldRecord():
                self._change_terms(message, record.id, lambda terms: terms._replace(hold=record.why))
            case CloseRecord():
                self._drop_offers(record.id)
                if (head := self._store.head(record.id)) and head.ending in (None, HINTED):
                    self._store.end(record.id, "closed")
                    self.moved[record.id] = replace(message, text=tagged("", record.id, record.outcome))
            case OpenWorkRecord():
                self._end_unlisted(message, record)
                self._reopen_listed(message, record)
                for tag in record.work:
                    if self._store.offers(tag) and self._is_lost(message.room, tag):  # As if it had been restated.
                        self._change_terms(message, tag, lambda terms: terms._replace(state=State.UNCLAIMED))
                if owed := self._store.note(notes.OWED):  # The overseer has noticed, and has asked for what it lacks.
                    unasked = f"{notes.LOST_FROM}{message.room} "
                    self._store.set_note(notes.OWED, [entry for entry in owed if not entry[1].startswith(unasked)])
                self._owe_unrestated(message, record)

    def _change_terms(self, message: Message, tag: str, change: Callable[[TermsRecord], TermsRecord]) -> None:
        """Change the terms of the thread and of the offer that this room has for an assignment."""
        if (head := self._store.head(tag)) and same(head.room, message.room):
            self._store.set_terms(tag, change(head.terms))
        for offer in self._store.offers(tag):
            if same(offer.room, message.room):
                self._store.put_offer(offer._replace(terms=change(parse_terms(tag, offer.terms)).line()))

    def take_overseer_line(self, message: Message) -> None:
        said, store = message.said, self._store
        if said.verb == "request":
            self._take_request(message, store.take_early_terms(said.tag, message.nonce or ""))
            return
        if said.verb in ("cancel", "handover"):
            self._drop_offers(said.tag)
        elif said.verb not in ("chase", CHILD) and store.offers(said.tag):  # Whoever takes it next needs to know.
            store.keep(message, said.tag, OFFERED)
        # A line to the team may have crossed this agent's claim.
        if (self._me in said.mentions or not said.mentions) and (head := store.head(said.tag)):
            self._take_follow_up(message, head)

    def take_team_line(self, message: Message) -> None:
        """Follow who has a team's request, after a tagged line from any agent, this one included."""
        store, sender, verb = self._store, message.nick.lower(), message.said.verb
        for offer in (offer for offer in store.offers(message.said.tag) if same(offer.room, message.room)):
            terms, head = parse_terms(offer.tag, offer.terms), store.head(offer.tag)
            taker, declined = next_taker(offer.taker, frozenset(offer.declined.split()), sender, verb)
            if taker == self._me and (not head or head.ending in ("handover", *_WITHDRAWN)):
                store.begin(offer.tag, offer.room, terms._replace(delegations=()), offer.line)
                # Its runner's claim is a reason to wake it. Any word of its own shows that it has seen the request.
                store.accept(offer, WAKES if verb == "claimed" else TAKEN)
                if self._end_if_lost(offer.room, offer.tag, terms) and terms.state:
                    self._stall_withdrawn(offer.tag, message)
            elif taker not in ("", self._me) and head and not head.ending:  # The room had lost this agent's claim.
                self._withdraw(message, head)
            following = next_state(State.WORKING, Role.TAKER, terms.verb_of(verb, message.said.body))
            if taker == self._me or self._me in declined or (sender == taker and following is State.CLOSED):
                store.drop_offer(offer)
            else:
                store.put_offer(offer._replace(taker=taker, declined=" ".join(sorted(declined)), deferred_at=None))

    def take_own_line(self, message: Message) -> None:
        """Keep a line of the agent's or of its runner's, in its thread if it counts there."""
        said, store = message.said, self._store
        head = store.head(said.tag)
        following = self._state_after(head, Role.ASSIGNEE, message) if head else Disregard.NOT_YOURS
        counts = following not in (Disregard.NOT_YOURS, Disregard.WRONG_ROOM, Disregard.WRONG_VERB)
        store.keep(message, said.tag if counts else "", TAKEN)
        if self._new_room and said.verb not in ("claimed", "queued", "held", "resumed"):
            # This is history. What the agent answered before this inbox first read the room is not new to it.
            answered = said.tag if counts and said.verb in AGENT_WAITS else ""
            store.stop_waiting("tag = ? AND room = ?", answered, message.room)
        if counts and said.verb in (*LAST_WORDS, *AGENT_WAITS) and (owed := store.note(notes.OWED)):
            store.set_note(notes.OWED, [entry for entry in owed if entry[0] != said.tag])
        if isinstance(following, Disregard):
            return
        if said.verb in LAST_WORDS:
            unseen = [line.place for line in store.waiting_on([said.tag]) if line.verb == "amend"]
            if unseen and not self._new_room:
                store.set_note(notes.CROSSED, [*(store.note(notes.CROSSED) or []), [said.tag, unseen[0]]])
            store.stop_waiting("tag = ?", said.tag)
        elif said.verb in AGENT_WAITS:
            store.stop_waiting("tag = ? AND verb = 'chase'", said.tag)
            if self._is_a_program and following in OWNERS_TURN:
                store.stop_waiting("tag = ? AND verb = ?", said.tag, CHILD)
        if following is State.CLOSED:
            store.end(said.tag, said.verb)
        else:
            store.set_state(said.tag, following)

    def take_delegation(self, message: Message) -> None:
        """Have a thread wait for what its agent has asked of a peer."""
        store, delegation = self._store, read_delegation(message.said.body)
        if not (delegation and message.nonce and (head := store.head(delegation.parent))):
            return
        following = next_state(head.state, Role.ASSIGNEE, Verb.DELEGATE, same(head.room, message.room))
        if isinstance(following, Disregard):
            return
        store.keep_as(message, head.tag, Verb.DELEGATE)
        store.set_state(head.tag, with_children(following, False))
        keys = dict.fromkeys([*head.terms.delegations, delegation.key(message.nonce)])
        store.set_terms(head.tag, head.terms._replace(delegations=tuple(keys)))
        if self._new_room:  # This is history, and the lines that led to it have been acted on.
            store.stop_waiting("tag = ? AND room = ?", head.tag, message.room)

    def _take_child_report(self, message: Message, head: ThreadHead) -> None:
        """Stop waiting for one delegation, and wake the agent, unless that would rerun work that is not its turn.

        A model that has asked a question is woken all the same. A program would close the work by exiting.
        """
        is_held = head.state in _NOT_THE_AGENTS_TURN and (self._is_a_program or head.state is not State.BLOCKED)
        self._store.keep(message, head.tag, WAKES if not is_held else TAKEN if self._is_a_program else RIDES_ALONG)
        keys = tuple(key for key in head.terms.delegations if key != message.nonce)
        self._store.set_terms(head.tag, head.terms._replace(delegations=keys))
        self._store.set_latest_change(head.tag, message.nonce or "")

    def _forget_lost_delegations(self, chase: Message, head: ThreadHead) -> None:
        """Stop waiting for children, unless this chase may have crossed a delegation.

        Work that waits is never chased, so the room has lost those lines before the overseer read them.
        """
        lines = [line for thread in self._store.threads([head.tag]) for line in thread.lines]
        asked_at = [datetime.fromisoformat(line.at) for line in lines if line.verb == Verb.DELEGATE]
        if all(_time_of(chase) - at > _TIME_TO_CROSS for at in asked_at):
            self._store.set_terms(head.tag, head.terms._replace(delegations=()))

    def _state_after(self, head: ThreadHead, role: Role, message: Message) -> State | Disregard:
        said, state = message.said, head.state
        if state is State.PAUSED and (thread := self._store.thread(head.tag)) and (until := thread.paused_until()):
            state = State.WORKING if until <= _time_of(message) else state
        has_end = said.verb == "paused" and read_iso(pause_end(said.body)) is not None
        # Once the agent has lost the thread's room, it speaks in its own. That has the overseer restate the request.
        is_at_home = role is Role.ASSIGNEE and same(message.room, self._home_room)
        right_room = same(head.room, message.room) or (
            is_at_home and not RoomFolder(self._root, head.room).seats(self._me)
        )
        return next_state(state, role, head.terms.verb_of(said.verb, said.body, has_end=has_end), right_room)

    def _take_follow_up(self, message: Message, head: ThreadHead) -> None:
        store, verb = self._store, message.said.verb
        # An older overseer posts no terms, so a `done` ends checked work, and it closes on prose with a hint.
        takes_it_up = head.ending in _DONE and message.said.body.startswith(NOT_CLOSED)
        if verb in WORK and (takes_it_up or head.ending == HINTED):
            self._overrule_hint(head)
            head = replace(head, state=State.CHECKING, ending=None)
        following = self._state_after(head, Role.OVERSEER, message)
        if following is Disregard.WRONG_ROOM:
            return
        if isinstance(following, Disregard):
            store.keep(message, head.tag, TAKEN)
            return
        if verb == "chase" and head.terms.delegations:
            self._forget_lost_delegations(message, head)
        if verb == CHILD:
            self._take_child_report(message, head)
            return
        if following is not head.state:
            self.moved[head.tag] = message
        if following in (State.CLOSED, State.UNASKED):
            begun = any(not line.waiting for thread in store.threads([head.tag]) for line in thread.lines)
            store.end(head.tag, verb)
            store.keep(message, head.tag, RIDES_ALONG if begun and not head.is_finished else TAKEN)
            return
        store.set_state(head.tag, following)
        store.keep(message, head.tag, TAKEN if following in AT_THE_CHECK else WAKES)
        if verb in WORK:
            store.set_latest_change(head.tag, message.nonce or "")

    def _take_request(self, message: Message, terms: TermsRecord) -> None:
        store, tag, addressee = self._store, message.said.tag, "".join(message.said.mentions[:1])
        head, offers = store.head(tag), store.offers(tag)
        known = [(head.room, head.terms)] if head else []
        known += [(offer.room, parse_terms(tag, offer.terms)) for offer in offers]
        if any(terms.revision < other.revision and not same(room, message.room) for room, other in known):
            return  # A later request has been read already, in another room.
        self._drop_offers(tag)
        if addressee == self._me:
            self._take_own_request(message, terms, head)
            return
        if head and not head.ending and addressee:
            self._withdraw(message, head)
        elif head and not addressee and head.ending in (None, *LAST_WORDS) and terms.revision:
            store.restate(tag, message.room, terms, message.line)  # The ledger never saw this agent's claim.
            self._owe(tag, message)
        declined = terms.declined if terms.revision else [nick for offer in offers for nick in offer.declined.split()]
        is_on_offer = terms.team if terms.revision else offers or not (addressee or head)
        if is_on_offer and not self._names & set(declined) and self._may_help(terms):
            seq, place = store.keep(message, tag, OFFERED), (message.room, message.line, offer_key(message))
            store.put_offer(Offer(seq, *place, tag, OVERSEER, addressee, " ".join(declined), None, terms.line()))

    def _may_help(self, terms: TermsRecord) -> bool:
        """Return whether the agent may take a team's request. It may have joined since a peer's was checked."""
        if terms.requesters and self._roster:
            try:
                check_helper(self._roster, self._roster.agent(self._me), terms.requesters)
            except Refusal as refusal:
                return refusal.code == "unknown_agent"  # Whoever asked has been removed.
        return True

    def _take_own_request(self, message: Message, terms: TermsRecord, head: ThreadHead | None) -> None:
        """Start a thread, or bring it up to what a restated request says."""
        store, tag = self._store, message.said.tag
        is_handed_over = _is_handover(terms)
        is_afresh = not head or head.ending == "handover" or is_handed_over or self._has_missed_a_change(head, terms)
        if is_afresh:
            store.begin(tag, message.room, terms, message.line)
            store.keep(message, tag, TAKEN if terms.delegations and not head else WAKES)  # A result will wake it.
            if head:
                self.moved[tag] = message
            if self._end_if_lost(message.room, tag, terms):
                head = store.head(tag)
        else:
            store.restate(tag, message.room, terms, message.line)
        was_withdrawn = head and head.ending in _WITHDRAWN and terms.state
        if head and (was_withdrawn or is_handed_over):
            self._overrule_hint(head)
        thread = store.thread(tag)
        assert thread is not None
        waits_for_check = terms.state in AT_THE_CHECK and thread.ending in _DONE
        if terms.state in _NOT_THE_AGENTS_TURN and (was_withdrawn or waits_for_check or thread.has_new_work()):
            store.stop_waiting("tag = ?", tag)
            store.set_state(tag, State(terms.state))
        elif was_withdrawn:
            self._stall_withdrawn(tag, message)
        elif not is_afresh and thread.ending not in _WITHDRAWN and thread.state != terms.state:
            self._owe(tag, message)

    def _is_lost(self, room: str, tag: str) -> bool:
        """Return whether this inbox skipped the work as finished, and the room has since lost its end."""
        return tag in IdSet(self._store.note(notes.lost(room)) or {})

    def _end_if_lost(self, room: str, tag: str, terms: TermsRecord) -> bool:
        """End a thread that has just begun, if its work has run before and has not been handed over since."""
        if has_run := self._is_lost(room, tag) and not _is_handover(terms):
            self._store.end(tag, "closed")
        return has_run

    def _has_missed_a_change(self, head: ThreadHead, terms: TermsRecord) -> bool:
        """Return whether a restated request includes an amendment or an answer that the room lost unread."""
        return terms.latest_change not in ("", head.latest_change) and not self._has_read(
            head.room, terms.latest_change
        )

    def _end_unlisted(self, message: Message, record: OpenWorkRecord) -> None:
        def is_over(tag: str, room: str, line: int, takers: set[str]) -> bool:
            is_listed = tag in record.work and record.work[tag].lower() in takers
            return same(room, message.room) and not is_listed and not record.read_to < line < message.line

        for offer in self._store.offers():
            if offer.tag and is_over(offer.tag, offer.room, offer.line, {""}):
                self._store.drop_offer(offer)
        for head in self._store.heads(self._store.open_tags()):
            if is_over(head.tag, head.room, head.asked_at_line, {"", *self._names}):
                self._withdraw(message, head)

    def _listed_threads(self, message: Message, record: OpenWorkRecord, takers: set[str]) -> Iterator[ThreadHead]:
        """Yield the threads of this room that a list of open work gives to one of `takers`, where "" is the team."""
        for tag, taker in record.work.items():
            head = self._store.head(tag) if taker.lower() in takers else None
            if head and same(head.room, message.room):
                yield head

    def _reopen_listed(self, message: Message, record: OpenWorkRecord) -> None:
        """Take up withdrawn work that the list gives as open. Its request may be one that this inbox has counted."""
        if record.read_to != message.line - 1:  # The line that withdrew it may have come in between.
            return
        for head in self._listed_threads(message, record, {"", *self._names}):
            concerns_agent = record.work[head.tag] or self._is_lost(head.room, head.tag)
            if concerns_agent and head.ending in ("cancel", "closed"):
                self._overrule_hint(head)
                self._stall_withdrawn(head.tag, message)

    def _owe_unrestated(self, message: Message, record: OpenWorkRecord) -> None:
        """Say again how listed work stands, if the room has lost lines and its request was not restated since.

        The journal was then restored from before those lines, so it can't tell which of the agent's words it lacks.
        A team's request counts too, or a peer might take it and do it again.
        """
        for head in self._listed_threads(message, record, {"", *self._names}):
            if not head.asked_at_line:
                self._store.restate(head.tag, head.room, head.terms, record.read_to)
                if all(head.tag != owed for owed, _ in self._store.note(notes.OWED) or []):
                    self._owe(head.tag, message)

    def _stall_withdrawn(self, tag: str, occasion: Message) -> None:
        """Open a thread again whose withdrawal the ledger has lost. The owner decides whether it runs after all."""
        self._store.stop_waiting("tag = ?", tag)
        self._store.set_state(tag, State.STALLED)
        self._owe(tag, occasion)

    def _withdraw(self, occasion: Message, head: ThreadHead) -> None:
        """End a thread that a line shows to be no longer the agent's, as if the overseer had said so."""
        text = tagged(self._me, head.tag, Verb.HANDOVER, f"stop work on this; it is no longer yours ({occasion.place})")
        self._take_follow_up(replace(occasion, room=head.room, nick=OVERSEER, text=text), head)

    def _drop_offers(self, tag: str) -> None:
        for offer in self._store.offers(tag):
            self._store.drop_offer(offer)

    def _owe(self, tag: str, request: Message) -> None:
        self._store.set_note(notes.OWED, [*(self._store.note(notes.OWED) or []), [tag, request.citation]])

    def _overrule_hint(self, head: ThreadHead) -> None:
        if head.ending in (HINTED, "closed"):  # A host that is sent hints has the `closed` line too.
            self._store.set_note(notes.HINTS_OVERRULED, [*(self._store.note(notes.HINTS_OVERRULED) or []), head.tag])


def _is_handover(terms: TermsRecord) -> bool:
    return bool(terms.revision and not terms.state)


def _time_of(message: Message) -> datetime:
    return read_iso(message.at or "") or clock.now()
