"""What the overseer and the runners need of any kind of room."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Protocol

from coop_substrate.errors import Refusal
from coop_substrate.rooms.grammar import Said

# verified: the stamp checks. unsigned: no stamp, from a member who needs none.
# unverified: anyone could have written it. unchecked: stamped, but the reader has no keys.
Trust = Literal["verified", "unsigned", "unverified", "unchecked"]


@dataclass(frozen=True)
class Message:
    room: str
    line: int
    citation: str
    nick: str
    text: str
    trust: Trust
    at: str | None = None  # From the stamp, if there is one.
    nonce: str | None = None
    whole: bool = True  # False if the text is an excerpt whose file is missing or altered.
    digest: str = field(default="", repr=False)  # Of the line alone, wherever it stands.

    @property
    def proven(self) -> bool:
        """Whether this is the word of the member whose nick it bears."""
        return self.trust in ("verified", "unsigned")

    @property
    def place(self) -> str:
        return f"{self.room}:{self.line}"

    @cached_property
    def said(self) -> Said:
        return Said(self.text)


@dataclass(frozen=True)
class Page:
    messages: Sequence[Message]
    cursor: str
    last_line: int  # The line that the cursor stands after.
    room_lines: int = 0  # With `reset`: how many lines the room held when that was noticed.
    skipped: int = 0  # Lines that are not messages.
    reset: str | None = None  # "re-made", "cut short" or "replaced": this page starts from the top.
    more: bool = False


@dataclass(frozen=True)
class RoomInfo:
    name: str
    members: Sequence[str]


@dataclass(frozen=True)
class Asking:
    """The question that a post puts, for a service that can offer its options as buttons."""

    id: str
    options: Sequence[str]


class Rooms(Protocol):
    """Each method raises Refusal for a room that can't be reached. That is never an empty answer."""

    def list(self) -> Sequence[str]: ...

    def unlisted(self) -> Mapping[str, Refusal]:
        """Why the last `list` may have been short: a refusal for each service that could not say what rooms it has."""

    def describe(self, room: str) -> RoomInfo: ...

    def check_open(self, room: str, nick: str) -> None:
        """Refuse if a post by `nick` would be refused right now."""

    def post(self, room: str, nick: str, text: str, nonce: str, *, asking: Asking | None = None) -> int:
        """Store a message and return its line. A nonce counts once per sender and room.

        After `unknown_outcome` with the detail `queued`, the message is still to be stored, and will be.
        """

    def read(self, room: str, cursor: str | None) -> Page:
        """The next messages after an opaque cursor; from the top for None.

        What has reached this host of a remote room is given first, and only the read after that is refused.
        """

    def fetch(self, room: str, line: int) -> Message | None:
        """The message on that line of the room as it is now, if the line is one."""

    def read_up_to(self, room: str, nick: str) -> int:
        """The last line that `nick` is known to have been handed; 0 for none."""

    def presence(self, room: str, nick: str) -> tuple[str, float] | None:
        """What `nick` last showed itself to be doing, and when, in epoch seconds. None if it shows nothing."""

    def note_closed(self, nick: str, tag: str) -> None:
        """Let the agent's runner know of a close that no line in a room shows. It is a hint, and may be lost."""

    def attach(self, room: str, name: str, content: bytes) -> str:
        """Keep a file with the room, and return how its members find it."""
