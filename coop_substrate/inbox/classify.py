"""Classify each new message for one agent: it wakes it, goes with its next turn, is on offer, or is ignored."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import ELDERS, LOUNGE, OVERSEER, POSTMAN, is_team_room, same
from coop_substrate.formats.times import iso, read_iso
from coop_substrate.inbox import notes
from coop_substrate.inbox.lines import OFFERED, RIDES_ALONG, WAKES, Offer, offer_key
from coop_substrate.inbox.store import InboxStore
from coop_substrate.inbox.threads import ThreadTracker
from coop_substrate.protocol import delegation, team_rules
from coop_substrate.protocol.grammar import OVERSEER_VERBS, mentioned_in, replies_to
from coop_substrate.protocol.records import InterruptRecord, PermitRecord, read_record
from coop_substrate.protocol.slash_commands import read_tick
from coop_substrate.rooms.interface import Message
from coop_substrate.system import clock

# To an agent that is new to a room, an unaddressed line this old is not offered once an agent has spoken after it.
_HISTORY_AFTER = timedelta(minutes=1)
_MOST_ORDERS = 100
# The only command lines that an inbox reads. A room's shortcut leaves the others out.
COMMANDS_READ = ("retire", "tick", delegation.COMMAND)


class Classifier:
    """A classifier for the messages of one page of one room. Use it inside the inbox's transaction."""

    def __init__(
        self,
        store: InboxStore,
        threads: ThreadTracker,
        forebears: set[str],
        owner: str,
        members: list[str],
        *,
        new_room: bool,
    ) -> None:
        self._store = store
        self._threads = threads
        self._me = store.nick.lower()
        self._forebears = forebears
        self._owner = owner
        self._has_peers = any(nick.lower() not in (owner, OVERSEER, self._me) for nick in members)
        self._new_room = new_room

    def take(self, message: Message) -> None:
        """Classify one message and update the inbox. Unverified messages and most commands are ignored."""
        if message.trust == "unverified" or message.said.command not in ("", *COMMANDS_READ):
            return
        if message.said.command == "retire" and message.trust != "unsigned" and self._is_order_for_me(message):
            self._store.set_note(notes.RETIRE, True)
        message = self._as_heir(message)
        said, sender = message.said, message.nick.lower()
        if said.command:
            if said.command == "tick" and self._is_order_for_me(message):
                self._set_tick(message)
            elif said.command == delegation.COMMAND and sender == self._me:
                self._threads.take_delegation(message)
            return
        if sender not in (OVERSEER, POSTMAN, self._owner):
            self._update_offers(message)
        if sender == OVERSEER:
            self._from_overseer(message)
        elif sender == self._me:
            self._threads.take_own_line(message)
        else:
            self._from_another(message)

    def _is_order_for_me(self, message: Message) -> bool:
        return same(message.nick, self._me) or (same(message.nick, self._owner) and self._me in message.said.mentions)

    def _as_heir(self, message: Message) -> Message:
        """Rewrite a message from or to one of the agent's forebears as if it were from or to the agent.

        In the elders' room, forebears count as other agents and nothing is rewritten.
        """
        if not self._forebears or same(message.room, ELDERS):
            return message
        text, addressees = message.text, message.said.mentions
        if addressees and addressees[0] in self._forebears:
            text = f"@{self._store.nick}{text.lstrip()[1 + len(addressees[0]) :]}"
        return replace(
            message, text=text, nick=self._store.nick if message.nick.lower() in self._forebears else message.nick
        )

    def _set_tick(self, message: Message) -> None:
        with suppress(Refusal):  # The overseer puts a malformed command on record as refused.
            every = read_tick(message.said.body)
            self._store.set_note(
                notes.TICK, notes.RecurringTick(seconds=every.total_seconds(), last=iso(clock.now())) if every else None
            )

    def _keep_as_fyi(self, message: Message) -> None:
        if self._has_peers and is_team_room(message.room):
            self._store.make_fyi(self._store.keep(message, "", OFFERED))

    def _from_another(self, message: Message) -> None:
        said, mentions, by_owner = message.said, mentioned_in(message.text), same(message.nick, self._owner)
        if same(message.room, LOUNGE) and team_rules.mentions_too_many(message.text):
            return
        if self._me in mentions:
            self._store.keep(message, "", RIDES_ALONG if said.verb and not by_owner else WAKES)
        elif mentions or (not by_owner and (said.tag or replies_to(message.text))):
            self._keep_as_fyi(message)
        elif is_team_room(message.room):  # Even alone it claims the line, or an agent who joins would answer it too.
            seq = self._store.keep(message, "", OFFERED)
            self._store.put_offer(Offer(seq, message.room, message.line, offer_key(message), "", message.nick.lower()))

    def _update_offers(self, message: Message) -> None:
        """Update the room's offers and last speaker after a line from any agent, this one included."""
        said, store, sender = message.said, self._store, message.nick.lower()
        if said.tag:
            self._threads.take_team_line(message)
        if self._has_peers and not said.tag:
            at = read_iso(message.at or "") or clock.now()
            store.set_note(notes.last_speaker(message.room), (sender, min(at, clock.now()).timestamp()))
        answered = replies_to(message.text)
        for offer in store.offers("") if answered or self._new_room else ():
            # Its own answer is left to its runner, which still has to mark the claim done.
            if offer.room == message.room and ((offer.place == answered and sender != self._me) or self._is_old(offer)):
                store.drop_offer(offer)

    def _is_old(self, offer: Offer) -> bool:
        said_at = self._new_room and read_iso(self._store.lines([offer.seq])[0].at)
        return bool(said_at and (clock.now() - said_at > _HISTORY_AFTER or not self._has_peers))

    def _from_overseer(self, message: Message) -> None:
        said = message.said
        to_me = self._me in said.mentions
        record = read_record(message.text)
        if isinstance(record, PermitRecord | InterruptRecord):
            self._store.set_note(notes.ORDERS, [*(self._store.note(notes.ORDERS) or []), record.line()][-_MOST_ORDERS:])
        elif record and is_team_room(message.room):
            self._threads.take_record(message, record)
        elif said.verb in OVERSEER_VERBS and said.tag.startswith("a-"):
            self._threads.take_overseer_line(message)
        elif said.tag.startswith(("q-", "k-")) and to_me:  # The end of a question, or a receipt for karma.
            self._store.keep(message, "", WAKES if said.verb == "answer" else RIDES_ALONG)
        if said.mentions and not to_me:
            self._keep_as_fyi(message)
