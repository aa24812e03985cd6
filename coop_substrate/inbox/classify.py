"""Classify each new message for one agent: it wakes it, goes with its next turn, is on offer, or is ignored."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import ELDERS, LOUNGE, OVERSEER, POSTMAN, is_team_room, same
from coop_substrate.formats.times import iso, read_iso
from coop_substrate.inbox.lines import OFFERED, RIDES_ALONG, TAKEN, WAKES, Offer
from coop_substrate.protocol import team_rules
from coop_substrate.protocol.grammar import LAST_WORDS, NOT_CLOSED, OVERSEER_VERBS, WORK, mentioned_in, replies_to
from coop_substrate.protocol.slash_commands import read_tick
from coop_substrate.rooms.interface import Message
from coop_substrate.roster.generations import forebears
from coop_substrate.system import clock

if TYPE_CHECKING:
    from coop_substrate.inbox import Inbox

# To an agent that is new to a room, an unaddressed line this old is not offered once an agent has spoken after it.
_HISTORY_AFTER = timedelta(minutes=1)


class Classifier:
    """A classifier for the messages of one page of one room. Use it inside the inbox's transaction."""

    def __init__(self, store: "Inbox", owner: str, members: list[str], *, new_inbox: bool, new_room: bool) -> None:
        self._store = store
        self._me = store.nick.lower()
        self._forebears = {nick.lower() for nick in forebears(store.rooms.root, store.nick)}
        self._owner = owner
        self._has_peers = any(nick.lower() not in (owner, OVERSEER, self._me) for nick in members)
        self._new_inbox = new_inbox
        self._new_room = new_room

    def take(self, message: Message) -> None:
        """Classify one message and update the inbox. Unverified messages are ignored."""
        if message.trust == "unverified":
            return
        if message.said.command == "retire" and message.trust != "unsigned" and self._is_order_for_me(message):
            self._store.set_note("retire", True)
        message = self._as_heir(message)
        said, sender = message.said, message.nick.lower()
        if said.command:
            if said.command == "tick" and self._is_order_for_me(message):
                self._set_tick(message)
            return
        if sender not in (OVERSEER, POSTMAN, self._owner):
            self._update_offers(message)
        if sender == OVERSEER:
            self._from_overseer(message)
        elif sender == self._me:
            self._from_self(message)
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
            self._store.set_note("tick", every and {"seconds": every.total_seconds(), "last": iso(clock.now())})

    def _keep_as_fyi(self, message: Message) -> None:
        if self._has_peers and is_team_room(message.room):
            self._store.make_fyi(self._store.keep(message, "", OFFERED))

    def _offer(self, message: Message, tag: str) -> None:
        seq = self._store.keep(message, tag, OFFERED)
        self._store.put_offer(Offer(seq, message.room, message.line, _offer_key(message), tag, message.nick.lower()))

    def _from_another(self, message: Message) -> None:
        said, mentions, by_owner = message.said, mentioned_in(message.text), same(message.nick, self._owner)
        if same(message.room, LOUNGE) and team_rules.mentions_too_many(message.text):
            return
        if self._me in mentions:
            self._store.keep(message, "", RIDES_ALONG if said.verb and not by_owner else WAKES)
        elif mentions or (not by_owner and (said.tag or replies_to(message.text))):
            self._keep_as_fyi(message)
        elif is_team_room(message.room):  # Even alone it claims the line, or an agent who joins would answer it too.
            self._offer(message, "")

    def _update_offers(self, message: Message) -> None:
        """Update the room's offers and last speaker after a line from any agent, this one included."""
        said, store, sender = message.said, self._store, message.nick.lower()
        for offer in store.offers(said.tag) if said.tag else ():
            if same(offer.room, message.room):
                self._update_taker(offer, sender, said.verb)
        if self._has_peers and not said.tag:
            at = read_iso(message.at or "") or clock.now()
            store.set_note(f"last speaker {message.room}", [sender, min(at, clock.now()).timestamp()])
        answered = replies_to(message.text)
        for offer in store.offers("") if answered or self._new_room else ():
            # Its own answer is left to its runner, which still has to mark the claim done.
            if offer.room == message.room and ((offer.place == answered and sender != self._me) or self._is_old(offer)):
                store.drop_offer(offer)

    def _is_old(self, offer: Offer) -> bool:
        said_at = self._new_room and read_iso(self._store.lines([offer.seq])[0].at)
        return bool(said_at and (clock.now() - said_at > _HISTORY_AFTER or not self._has_peers))

    def _update_taker(self, offer: Offer, sender: str, verb: str) -> None:
        store = self._store
        taker, declined = team_rules.apply_team_reply(offer.taker, frozenset(offer.declined.split()), sender, verb)
        if taker == self._me:
            store.begin(offer.tag, offer.room)
            # Its runner's claim is a reason to wake it. Any word of its own shows that it has seen the request.
            store.accept(offer, WAKES if verb == "claimed" else TAKEN)
        if taker == self._me or self._me in declined or (sender == taker and verb in LAST_WORDS):
            store.drop_offer(offer)
        else:
            store.put_offer(offer._replace(taker=taker, declined=" ".join(sorted(declined)), deferred_at=None))

    def _from_overseer(self, message: Message) -> None:
        said, store = message.said, self._store
        to_me, about_work = self._me in said.mentions, said.verb in OVERSEER_VERBS and said.tag.startswith("a-")
        if about_work:
            self._on_team_work(message)
        if said.tag.startswith(("q-", "k-")) and to_me:  # The end of a question, or a receipt for karma.
            store.keep(message, "", WAKES if said.verb == "answer" else RIDES_ALONG)
        elif about_work and to_me:
            self._on_own_work(message)
        elif said.mentions and not to_me:
            self._keep_as_fyi(message)

    def _on_team_work(self, message: Message) -> None:
        said, store = message.said, self._store
        offers = store.offers(said.tag)
        for offer in offers:
            if said.verb in ("cancel", "handover"):
                store.drop_offer(offer)
            elif said.verb == "request":  # Restated in a re-made room.
                taker = "".join(said.mentions[:1])
                store.put_offer(
                    offer._replace(room=message.room, line=message.line, key=_offer_key(message), taker=taker)
                )
            elif said.verb != "chase":  # Whoever takes it next needs to know.
                store.keep(message, said.tag, OFFERED)
        if said.verb == "request" and not (offers or said.mentions) and store.ending(said.tag) is None:
            self._offer(message, said.tag)

    def _on_own_work(self, message: Message) -> None:
        tag, verb, store = message.said.tag, message.said.verb, self._store
        ending = store.ending(tag)
        if verb == "request" and ending in (None, "handover"):
            for offer in store.offers(tag):
                store.drop_offer(offer)
            store.begin(tag, message.room)
            store.keep(message, tag, WAKES)
        elif verb == "request":
            # Restated in a re-made room. It is not new work, but a word lost with the old room must be reposted.
            store.move(tag, message.room)
            if ending in ("", *LAST_WORDS):
                store.set_note("owed", [*(store.note("owed") or []), [tag, message.citation]])
        elif ending == "done" and verb in WORK and message.said.body.startswith(NOT_CLOSED):
            store.reopen(tag)
            store.keep(message, tag, WAKES)
        elif ending is not None and verb in ("cancel", "handover"):
            begun = any(not line.waiting for thread in store.threads([tag]) for line in thread.lines)
            store.end(tag, verb)
            store.keep(message, tag, RIDES_ALONG if begun and not ending else TAKEN)
        elif ending is not None:
            store.keep(message, tag, TAKEN if ending else WAKES)

    def _from_self(self, message: Message) -> None:
        said, store = message.said, self._store
        in_thread = store.ending(said.tag) is not None
        store.keep(message, said.tag if in_thread else "", TAKEN)
        if self._new_inbox and said.verb not in ("claimed", "queued", "held", "resumed"):
            # This is history. What the agent answered before this inbox was made is not new to it.
            answered = said.tag if said.verb in ("blocked", "paused", "stalled", "idle") else ""
            store.stop_waiting("tag = ? AND room = ?", answered, message.room)
        if in_thread and said.verb in LAST_WORDS:
            unseen = [line.place for line in store.waiting() if (line.tag, line.verb) == (said.tag, "amend")]
            if unseen and not self._new_inbox:
                store.set_note("crossed", [*(store.note("crossed") or []), [said.tag, unseen[0]]])
            store.end(said.tag, said.verb)
        elif in_thread and said.verb in ("blocked", "paused", "stalled", "idle"):
            store.stop_waiting("tag = ? AND verb = 'chase'", said.tag)


def _offer_key(message: Message) -> str:
    return f"{message.line}-{message.digest[:12]}"
