"""The interface that the overseer and the runners need from any kind of room, and its data types."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Protocol

from coop_substrate.formats.errors import Refusal
from coop_substrate.protocol.grammar import ParsedLine

# verified: the stamp checks. unsigned: no stamp, from a member who needs none.
# unverified: anyone could have written it. unchecked: stamped, but the reader has no keys.
Trust = Literal["verified", "unsigned", "unverified", "unchecked"]


@dataclass(frozen=True)
class Message:
    """One message in a room."""

    room: str
    line: int
    citation: str
    nick: str
    text: str
    trust: Trust
    at: str | None = None  # From the stamp, if there is one.
    nonce: str | None = None
    whole: bool = True  # False if the text is an excerpt whose file is missing or altered.
    digest: str = field(default="", repr=False)  # A hash of the line alone, whatever its position.
    room_id: str = field(default="", repr=False)
    stamp: str = field(default="", repr=False)  # "v1 TIME NONCE MAC".
    written: str = field(default="", repr=False)  # The text as it stands in the line, which is what is stamped.

    @property
    def proven(self) -> bool:
        """Whether the message can be trusted to come from the member whose nick it bears."""
        return self.trust in ("verified", "unsigned")

    @property
    def place(self) -> str:
        """The short citation, ROOM:LINE."""
        return f"{self.room}:{self.line}"

    @cached_property
    def said(self) -> ParsedLine:
        return ParsedLine(self.text)


@dataclass(frozen=True)
class Page:
    """The result of one read: a batch of messages, and the cursor after them."""

    messages: Sequence[Message]
    cursor: str
    last_line: int  # The line that the cursor stands after.
    room_lines: int = 0  # With `reset`: how many lines the room had when that was noticed.
    skipped: int = 0  # Lines that are not messages.
    reset: str | None = None  # "re-made", "cut short" or "replaced": this page starts from the top.
    more: bool = False
    starts: Mapping[int, int] = field(default_factory=dict)  # Each message's offset in the log, by line.


@dataclass(frozen=True)
class RoomInfo:
    name: str
    members: Sequence[str]


@dataclass(frozen=True)
class PostedQuestion:
    """The question that a post asks, for a service that can offer its options as buttons."""

    id: str
    options: Sequence[str]


class Rooms(Protocol):
    """A store of rooms. Each method raises Refusal for a room that can't be reached, and never an empty result."""

    def list(self) -> Sequence[str]: ...

    def unlisted(self) -> Mapping[str, Refusal]:
        """Return a refusal for each service whose rooms the last `list` could not get."""

    def hurrying(self) -> AbstractContextManager[None]:
        """Let posts in the block wait only briefly for a room's lock. For a caller that serves many rooms."""

    def describe(self, room: str) -> RoomInfo: ...

    def check_open(self, room: str, nick: str) -> None:
        """Refuse if a post by `nick` would be refused right now."""

    def post(self, room: str, nick: str, text: str, nonce: str, *, asking: PostedQuestion | None = None) -> int:
        """Store a message and return its line. A nonce counts once per sender and room.

        After `unknown_outcome` with the detail `queued`, the message is still to be stored, and will be.
        """

    def read(self, room: str, cursor: str | None) -> Page:
        """Read the next messages after an opaque cursor, or from the top for None.

        If a remote room is unreachable, what has reached this host is returned first, and only the next read is
        refused.
        """

    def fetch(self, room: str, line: int) -> Message | None:
        """Return the message now on that line of the room, or None if the line is not a message."""

    def fetch_at(self, room: str, places: Iterable[tuple[int, int]]) -> Iterator[Message]:
        """Yield the messages with these line numbers and offsets, as a page's `starts` gave them."""

    def read_up_to(self, room: str, nick: str) -> int:
        """Return the last line that `nick` is known to have been given, or 0."""

    def presence(self, room: str, nick: str) -> tuple[str, float] | None:
        """Return the last status of `nick` and its time, in epoch seconds, or None if it has none."""

    def send_close_hint(self, nick: str, tag: str) -> None:
        """Report a close to the agent's host, if that is another, in case it is too old to read the `closed` line."""

    def attach(self, room: str, name: str, content: bytes) -> str:
        """Store a file with the room, and return the path by which its members find it."""
