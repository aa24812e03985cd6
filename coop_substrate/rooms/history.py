"""Read and format a room's history for display, without storing a position."""

from collections.abc import Iterator

from coop_substrate.formats.text import indented
from coop_substrate.rooms.interface import Message, Page, Rooms

UNCHECKED_NOTE = "The keys are not visible from here, so stamps were not checked."


def pages(rooms: Rooms, room: str, cursor: str | None = None) -> Iterator[Page]:
    while True:
        page = rooms.read(room, cursor)
        yield page
        if not page.more:
            return
        cursor = page.cursor


def without_repeats(page: Page, counted: set[tuple[str, str]]) -> Iterator[Message]:
    """Yield the page's messages whose sender and nonce are not yet in `counted`, and add them to it."""
    for message in page.messages:
        key = (message.nick.lower(), message.nonce or "")
        if key not in counted:
            if message.nonce and message.trust != "unverified":
                counted.add(key)
            yield message


def history(rooms: Rooms, room: str, cursor: str | None = None) -> Iterator[Message]:
    """Yield every message after `cursor`, without repeats."""
    counted: set[tuple[str, str]] = set()
    for page in pages(rooms, room, cursor):
        yield from without_repeats(page, counted)


def as_json(message: Message) -> dict[str, object]:
    fields = ("room", "line", "citation", "at", "nick", "trust", "text")
    return {name: getattr(message, name) for name in fields}


def as_line(message: Message) -> str:
    """Format a message for a terminal. Only its first line starts at the margin."""
    warning = " (unverified)" if message.trust == "unverified" else ""
    return f"{message.place} <{message.nick}>{warning} {indented(message.text)}"
