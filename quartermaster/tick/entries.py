"""What reading a message yields: events that are yet to be recorded."""

from typing import NamedTuple

from coop_substrate.names import OVERSEER
from coop_substrate.text import excerpt
from quartermaster.journal.events import Cited, Disregarded, Payload


class Entry(NamedTuple):
    stream: str | None
    actor: str
    data: Payload


def not_before(message: Cited, earliest: str) -> Cited:
    """An agent's clock can't date its word before the request, nor after we saw it."""
    at = min(max(message.at, earliest), message.seen_at)
    return message if at == message.at else message.model_copy(update={"at": at})


def disregard(stream: str | None, message: Cited, why: str) -> Entry:
    shortened = message.model_copy(update={"text": excerpt(message.text)})
    return Entry(stream, OVERSEER, Disregarded(message=shortened, why=why))
