"""The page's room view: reading a room's lines."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from pydantic import Field

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK, same
from coop_substrate.protocol.grammar import mentioned_in
from coop_substrate.rooms import history
from coop_substrate.rooms.interface import Message
from coop_substrate.rooms.paging import read_line_range
from quartermaster.desk.conversation import owes_a_reply
from quartermaster.overseer import Overseer
from quartermaster.tools.arguments import Text, ToolArguments

SHOWN_CHARACTERS = 3_000
_LAST_LINE = 10**12


class LinesArguments(ToolArguments):
    room: Text
    first: int | None = Field(None, ge=1, le=_LAST_LINE)
    lines: int = Field(80, ge=1, le=200)


class LineArguments(ToolArguments):
    room: Text
    line: int = Field(ge=1, le=_LAST_LINE)


def _message_json(overseer: Overseer, generation: int, message: Message) -> dict[str, object]:
    """Convert a message to JSON for the page, truncated, with its time and the earlier line that it repeats."""
    sighting = overseer.bookmarks.first_sighting(message)
    copied = sighting and message.nonce and sighting.reading == generation and sighting.line != message.line
    return history.as_json(message) | {
        "text": message.text[:SHOWN_CHARACTERS],
        "characters_left_out": max(0, len(message.text) - SHOWN_CHARACTERS),
        # Anybody can write a stamp that does not check, with any time in it.
        "at": message.at if message.trust == "verified" else sighting.seen_at if sighting else None,
        "repeats": sighting.line if sighting and copied else None,
        "mentions_owner": overseer.config.owner.lower() in mentioned_in(message.text[:SHOWN_CHARACTERS]),
    }


def _presence(overseer: Overseer, room: str, members: Sequence[str]) -> dict[str, object]:
    """Return each member's presence, by nick in lower case.

    An agent shows that it is claiming a line only in that line's room.
    """
    now = overseer.now().timestamp()
    return {
        member.nick.lower(): {"status": shown[0], "age_seconds": max(0, int(now - shown[1]))}
        for member in filter(None, map(overseer.roster.find, members))
        if (shown := overseer.rooms.presence(room, member.nick))
    }


def lines(overseer: Overseer, wanted: LinesArguments) -> dict[str, Any]:
    """Return one page of a room's lines.

    It does not catch up, so its cost depends only on the lines shown. `reading` changes whenever line numbers may
    have changed.
    """
    room = overseer.rooms.describe(wanted.room)
    with overseer.ledger.reading():
        bookmark = overseer.bookmarks.get(room.name)
        shown = partial(_message_json, overseer, bookmark.reading)
        found = read_line_range(
            overseer.home.coop, overseer.roster, room.name, shown, wanted.lines, wanted.first, bookmark.cursor
        )
        return found._asdict() | {
            "room": room.name,
            "members": list(room.members),
            "presence": _presence(overseer, room.name, room.members),
            "reading": bookmark.reading,
            "thinking": same(room.name, DESK) and owes_a_reply(overseer),
        }


def whole_line(overseer: Overseer, wanted: LineArguments) -> dict[str, object]:
    """Return one message without truncating it."""
    if message := overseer.rooms.fetch(wanted.room, wanted.line):
        return history.as_json(message)
    raise Refusal("no_such_message", f"{wanted.room}:{wanted.line} is not a message.")
