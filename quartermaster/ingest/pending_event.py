"""Pending events: what interpreting a message yields, before it is recorded."""

from typing import NamedTuple

from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.text import excerpt
from quartermaster.journal.events import Disregarded, Payload, StoredMessage


class PendingEvent(NamedTuple):
    """An event that has yet to be appended to the journal."""

    stream: str | None
    actor: str
    data: Payload


def clamp_time(message: StoredMessage, earliest: str) -> StoredMessage:
    """Clamp a message's time: an agent's clock can't date its word before the request, nor after we saw it."""
    at = min(max(message.at, earliest), message.seen_at)
    return message if at == message.at else message.model_copy(update={"at": at})


def disregard(stream: str | None, message: StoredMessage, why: str) -> PendingEvent:
    """Build the event that records why a message was ignored."""
    shortened = message.model_copy(update={"text": excerpt(message.text)})
    return PendingEvent(stream, OVERSEER, Disregarded(message=shortened, why=why))
