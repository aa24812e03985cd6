"""Work out what the owner was looking at when writing a message, so that rule 9 holds in chat as it does on a page.

A message in a room gives no version. But each line of the overseer's is recorded with the versions that it showed, so
a reply takes those of the line that it replies to, and any other message those that were shown last above it.
"""

from collections.abc import Iterator
from datetime import datetime
from functools import cached_property

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER, same
from coop_substrate.protocol.grammar import names_id, replies_to
from coop_substrate.rooms.interface import Message
from quartermaster.fold import Assignment, body_of
from quartermaster.journal.events import Amended, Answered, Event, Handled, OwnerTold, Shown, StoredMessage, WithMessage
from quartermaster.ledger import desk_queries, permission_text, versions
from quartermaster.ledger.moved_on import moved_on
from quartermaster.ledger.permissions import Permission
from quartermaster.ledger.replies import without_reply_mark
from quartermaster.overseer import Overseer

_MAX_LINES_BACK = 20


def _shown_by(event: Event) -> Shown | None:
    return event.data.shown if isinstance(event.data, OwnerTold | Handled) else None


class OwnerView:
    """One message of the owner's, with what the overseer had shown before it. Use it inside a transaction."""

    def __init__(self, overseer: Overseer, message: StoredMessage, seq: int) -> None:
        self._overseer = overseer
        self._seq = seq
        self.message = message
        self.text = without_reply_mark(message.text)
        self.is_reply = bool(replies_to(message.text))

    @classmethod
    def of_queued(cls, overseer: Overseer, citation: str) -> "OwnerView | None":
        """Return the view for a message of the owner's that is being handled, and None for any other citation."""
        event = desk_queries.queued_owner_message(overseer.journal, citation)
        return cls(overseer, event.data.message, event.seq) if event and isinstance(event.data, WithMessage) else None

    @cached_property
    def line_replied_to(self) -> Message | None:
        """The overseer's line that the message replies to, if any."""
        room, _, line = replies_to(self.message.text).rpartition(":")
        if not (same(room, self.message.room) and len(line) < 12 and 0 < int(line) < self.message.line):
            return None
        target, itself = (self._overseer.rooms.fetch(room, number) for number in (int(line), self.message.line))
        if not itself or itself.citation != self.message.citation:  # The log has changed, and so have its numbers.
            return None
        return target if target and target.proven and same(target.nick, OVERSEER) else None

    @cached_property
    def replied_to(self) -> dict[str, str]:
        """The versions that the line replied to showed, by id. Empty if it showed none, or is not known."""
        if not ((target := self.line_replied_to) and target.nonce):
            return {}
        event = desk_queries.showing_with_nonce(self._overseer.journal, target.nonce)
        return shown.versions if event and (shown := _shown_by(event)) else {}

    def overseer_lines_above(self) -> Iterator[Message]:
        """Yield the overseer's lines just above the message in its room, the nearest first.

        After a crash or a restored backup, the room has shown more than the journal records.
        """
        for line in range(self.message.line - 1, max(0, self.message.line - _MAX_LINES_BACK), -1):
            above = self._overseer.rooms.fetch(self.message.room, line)
            if above and above.proven and same(above.nick, OVERSEER):
                yield above

    def said_above(self) -> Iterator[Event]:
        """Yield the recent notices and replies that came before the message, the newest first."""
        return self._above(desk_queries.said_to_owner_before(self._overseer.journal, self._seq))

    def _above(self, events: Iterator[Event]) -> Iterator[Event]:
        """Leave out what was recorded before the message, but stands below it in its room."""
        for event in events:
            shown = _shown_by(event)
            if not (shown and same(shown.room, self.message.room) and shown.line > self.message.line):
                yield event

    def last_shown_as_waiting(self, id: str | None = None) -> tuple[int, Shown] | None:
        """Return the last line that showed `id`, or with None anything, as waiting for the owner, and its seq."""
        work = self._overseer.ledger.find(id or "")
        showings = work and desk_queries.showings_of(self._overseer.journal, work.id, work.opened_seq, self._seq)
        for event in self._above(showings) if showings else self.said_above():
            if (shown := _shown_by(event)) and (id in shown.waiting if id else shown.waiting):
                return event.seq, shown
        return None

    def has_shown(self, work: Assignment) -> bool:
        """Return whether the desk has shown the work as it stands now."""
        last = self.last_shown_as_waiting(work.id)
        return last is not None and last[1].versions[work.id] == versions.of_assignment(work)

    def may_mean_another(self, id: str, *, names_its_agent: bool) -> bool:
        """Return whether words that name no id may have been meant for something else than `id`."""
        if self.is_reply:
            return list(self.replied_to) != [id]
        if names_its_agent and self.last_shown_as_waiting(id):
            return False
        last = self.last_shown_as_waiting()
        return last is not None and id not in last[1].waiting

    def version_of_permission(self, permission: Permission) -> str:
        """Return the version of a request that the message names. Raise Refusal if its id may have meant another."""
        id, shown = permission.id, permission_text.for_a_notice(permission.asked)
        if id in self.replied_to:
            return self.replied_to[id]
        written_at = datetime.fromisoformat(self.message.at)
        is_earlier = permission.seq > self._seq or written_at < permission.at.replace(microsecond=0)
        naming = () if permission.told else (line.text for line in self.overseer_lines_above())
        if is_earlier or shown not in next((text for text in naming if names_id(text, id)), shown):
            reason = f"{id} may not be the request that you saw, so nothing was sent. If you mean this, say it again:"
            raise Refusal("moved_on", f"{reason}\n{shown}", id=id, version=permission.version)
        return permission.version

    def version_to_answer(self, work: Assignment, text: str) -> str:
        """Return the version of `work` that the message answers. Raise Refusal if it may not be an answer to it."""
        if work.id in self.replied_to:
            return self.replied_to[work.id]
        hold = work.hold
        if hold and hold.seq > self._seq:
            raise moved_on(self._overseer, work.id, text, "came to wait for you only after you wrote")
        names_its_agent = names_id(self.text, work.agent)
        if not names_id(self.text, work.id) and self.may_mean_another(work.id, names_its_agent=names_its_agent):
            raise moved_on(self._overseer, work.id, text, "may not be what you were answering")
        if last := self.last_shown_as_waiting(work.id):
            seq, shown = last
            later = (event for event in self._overseer.ledger.events_of(work.id) if event.seq > seq)
            since = [body_of(event.data.message) for event in later if isinstance(event.data, Answered | Amended)]
            # After answering, the owner may have seen the next question elsewhere. Not if the words are bare, or
            # are the same again.
            is_named = names_its_agent or names_id(self.text, work.id)
            if not (since and is_named) or since[-1] == text:
                return shown.versions[work.id]
        return versions.of_assignment(work)
