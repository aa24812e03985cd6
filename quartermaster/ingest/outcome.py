"""What interpreting a message yields: events to append, and effects on what is not history."""

from typing import NamedTuple

from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.text import excerpt
from quartermaster.fold import Assignment
from quartermaster.journal.events import Closed, Disregarded, Payload, StoredMessage


class PendingEvent(NamedTuple):
    """An event that has yet to be appended to the journal."""

    stream: str | None
    actor: str
    data: Payload


class ReserveId(NamedTuple):
    """Never give out this id."""

    id: str


class RestateRoom(NamedTuple):
    """Have the next tick list what is open in a room, which shows this assignment as open there though it is not."""

    room: str
    id: str


class EndedInRoom(NamedTuple):
    """A later line has ended it there after all, as happens when rooms are read again after a restore."""

    room: str
    id: str


class WithdrawOffer(NamedTuple):
    """Keep an agent who joins the team from claiming this request before the tick has posted its close."""

    id: str


class RoomRestated(NamedTuple):
    """The list of what is open has been seen in the room."""

    room: str
    token: str


Effect = ReserveId | RestateRoom | EndedInRoom | WithdrawOffer | RoomRestated
Outcome = PendingEvent | Effect


def addressee_of(request: StoredMessage) -> str:
    """Return the nick that a request of the overseer's opens with, as it is spelled there. Empty for a team's."""
    return request.text.partition(" ")[0][1:] if request.text.startswith("@") else ""


def clamp_time(message: StoredMessage, earliest: str) -> StoredMessage:
    """Clamp a message's time: an agent's clock can't date its word before the request, nor after we saw it."""
    at = min(max(message.at, earliest), message.seen_at)
    return message if at == message.at else message.model_copy(update={"at": at})


def cancelled_on(order: StoredMessage, work: Assignment, summary: str | None = None) -> PendingEvent:
    """Build the event that closes open work as cancelled, on a line of the owner's."""
    cited = clamp_time(order, work.terms.message.at)
    return PendingEvent(
        work.id, order.nick, Closed(message=cited, outcome="cancelled", judged_by=order.nick, summary=summary)
    )


def disregard(stream: str | None, message: StoredMessage, why: str, *, restate: bool = False) -> PendingEvent:
    """Build the event that records why a message was ignored."""
    shortened = message.model_copy(update={"text": excerpt(message.text), "written": None})
    return PendingEvent(stream, OVERSEER, Disregarded(message=shortened, why=why, restate=restate))
