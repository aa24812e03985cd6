"""What every event is made of, and how one is stored."""

from typing import Any, ClassVar, Generic, NamedTuple

from pydantic import BaseModel, ConfigDict
from typing_extensions import TypeVar

KINDS: dict[str, type["Payload"]] = {}


class Record(BaseModel):
    # Most commands meet a few kinds only, so each schema is built on first use.
    # Most values are unique, and looking them up in pydantic's cache of strings slows a replay.
    model_config = ConfigDict(frozen=True, defer_build=True, cache_strings="keys")


class StoredMessage(Record):
    """A message copied out of its room, so that the evidence outlives the room."""

    citation: str
    room: str
    reading: int  # Goes up each time the room is read afresh; with `line` it orders messages.
    line: int
    nick: str
    trust: str
    text: str
    at: str  # The message's own time, clamped between its request and `seen_at`.
    seen_at: str
    nonce: str | None = None
    # With these, whoever has the sender's key can check the stamp again. Formats before 4 lack them.
    room_id: str | None = None
    stamp: str | None = None  # "v1 TIME NONCE MAC", as it stood in the line.
    written: str | None = None  # The text as it was stamped, if that is not how we would write `text`.
    via: str | None = None  # "folder", or "chat_server" if one may have supplied the line. Formats before 6 lack it.

    @property
    def place(self) -> str:
        return f"{self.room}:{self.line}"

    def follows(self, other: "StoredMessage") -> bool:
        """Return whether this message comes after `other`. Both are taken to be in the same room."""
        return (self.reading, self.line) > (other.reading, other.line)


class Payload(Record):
    """The data of an event. A subclass that gives a `kind` is registered in KINDS."""

    kind: ClassVar[str] = ""

    def __init_subclass__(cls, kind: str = "", **options: Any) -> None:
        super().__init_subclass__(**options)
        if kind:
            cls.kind = kind
            KINDS[kind] = cls

    def searchable(self) -> str:
        """Return the text that `qm search` finds this event by."""
        return ""


class Unknown(Payload):
    """A placeholder for a kind of event that a later release wrote."""


class WithMessage(Payload):
    message: StoredMessage

    def searchable(self) -> str:
        return f"{self.message.nick} {self.message.text}"


P = TypeVar("P", bound=Payload, default=Payload, covariant=True)


class Event(NamedTuple, Generic[P]):
    """One row of the journal, with its payload decoded. `stream` is its assignment's id, if it has one."""

    seq: int
    at: str
    kind: str
    stream: str | None
    actor: str
    data: P


def encode(data: Payload) -> str:
    return data.__pydantic_serializer__.to_json(data, exclude_defaults=True).decode()


def decode(kind: str, data: str) -> Payload:
    """Parse an event's stored JSON. Raises ValueError if it does not fit its kind; an unknown kind gives Unknown."""
    model = KINDS.get(kind)
    if model is None:
        return Unknown()
    payload: Payload = model.__pydantic_validator__.validate_json(data)  # The wrapper took a tenth of a replay.
    return payload
