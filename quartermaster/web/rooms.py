"""The page's room view: reading a room's lines."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK, same
from coop_substrate.protocol.grammar import mentioned_in
from coop_substrate.protocol.records import read_record
from coop_substrate.rooms.interface import Message
from coop_substrate.rooms.paging import read_line_range
from quartermaster.desk.conversation import owes_a_reply
from quartermaster.journal.events import Handled, OwnerTold
from quartermaster.ledger import desk_queries, questions, versions
from quartermaster.overseer import Overseer
from quartermaster.tools.arguments import Text, ToolArguments
from quartermaster.web import markdown
from quartermaster.web.highlight import Tree

SHOWN_CHARACTERS = 3_000
_LAST_LINE = 10**12
_PERMISSION_ID = re.compile(r"\bp-[0-9]")


class LinesArguments(ToolArguments):
    room: Text
    first: int | None = Field(None, ge=1, le=_LAST_LINE)
    lines: int = Field(80, ge=1, le=200)


class LineArguments(ToolArguments):
    room: Text
    line: int = Field(ge=1, le=_LAST_LINE)


class Line(TypedDict):
    room: str
    line: int
    citation: str
    at: str | None
    nick: str
    trust: str
    text: str
    formatted: Tree | None  # Only at the desk.
    characters_left_out: int
    repeats: int | None  # The earlier line of which it is a copy.
    mentions_owner: bool
    is_record: bool  # It is written for programs to read.


class Seen(TypedDict):
    status: str
    age_seconds: int


class Choice(TypedDict):
    """An open question with options, and the line that last showed it."""

    line: int
    id: str
    version: str
    options: list[str]


class Lines(TypedDict):
    room: str
    messages: list[Line]
    first: int
    last: int
    room_lines: int
    members: list[str]
    presence: dict[str, Seen]
    reading: int  # It changes whenever line numbers may have changed.
    thinking: bool
    choices: list[Choice]


def _line(overseer: Overseer, generation: int, most: int | None, message: Message) -> Line:
    """Describe a message for the page, cut to `most` characters."""
    sighting, text, owner = overseer.bookmarks.first_sighting(message), message.text[:most], overseer.config.owner
    copied = sighting and message.nonce and sighting.reading == generation and sighting.line != message.line
    # Markdown could hide part of a command that the owner is asked to allow.
    is_formatted = same(message.room, DESK) and not _PERMISSION_ID.search(text)
    return {
        "room": message.room,
        "line": message.line,
        "citation": message.citation,
        # Anybody can write a stamp that does not check, with any time in it.
        "at": message.at if message.trust == "verified" else sighting.seen_at if sighting else None,
        "nick": message.nick,
        "trust": message.trust,
        "text": text,
        "formatted": markdown.tree(text.removeprefix(f"@{owner} ")) if is_formatted else None,
        "characters_left_out": len(message.text) - len(text),
        "repeats": sighting.line if sighting and copied else None,
        "mentions_owner": owner.lower() in mentioned_in(text),
        "is_record": read_record(message.text) is not None,
    }


def _presence(overseer: Overseer, room: str, members: Sequence[str]) -> dict[str, Seen]:
    """Return each member's presence, by nick in lower case.

    An agent shows that it is claiming a line only in that line's room.
    """
    now = overseer.now().timestamp()
    return {
        member.nick.lower(): {"status": shown[0], "age_seconds": max(0, int(now - shown[1]))}
        for member in filter(None, map(overseer.roster.find, members))
        if (shown := overseer.rooms.presence(room, member.nick))
    }


def _choices(overseer: Overseer) -> Iterator[Choice]:
    """Yield the open questions with options that still stand as a line at the desk last showed them."""
    journal = overseer.journal
    for question in questions.select(journal, questions.OPEN):
        showings = desk_queries.showings_of(journal, question.id, question.seq, journal.head().seq + 1)
        if question.asked.options and (event := next(showings, None)):
            assert isinstance(event.data, OwnerTold | Handled)
            shown, version = event.data.shown, versions.of_question(overseer.ledger, question)
            if shown and same(shown.room, DESK) and shown.versions[question.id] == version:
                message = overseer.rooms.fetch(DESK, shown.line)
                if message and message.nonce == shown.nonce:  # The room may have been re-made since.
                    yield {"line": shown.line, "id": question.id, "version": version, "options": question.asked.options}


def lines(overseer: Overseer, wanted: LinesArguments) -> Lines:
    """Return one page of a room's lines. It does not catch up, so its cost depends only on the lines shown."""
    room = overseer.rooms.describe(wanted.room)
    with overseer.ledger.reading():
        bookmark, is_desk = overseer.bookmarks.get(room.name), same(room.name, DESK)
        shown = partial(_line, overseer, bookmark.reading, SHOWN_CHARACTERS)
        found = read_line_range(
            overseer.home.coop, overseer.roster, room.name, shown, wanted.lines, wanted.first, bookmark.cursor
        )
        return {
            "room": room.name,
            "messages": found.messages,
            "first": found.first,
            "last": found.last,
            "room_lines": found.room_lines,
            "members": list(room.members),
            "presence": _presence(overseer, room.name, room.members),
            "reading": bookmark.reading,
            "thinking": is_desk and owes_a_reply(overseer),
            "choices": list(_choices(overseer)) if is_desk else [],
        }


def whole_line(overseer: Overseer, wanted: LineArguments) -> Line:
    """Return one message without truncating it."""
    if not (message := overseer.rooms.fetch(wanted.room, wanted.line)):
        raise Refusal("no_such_message", f"{wanted.room}:{wanted.line} is not a message.")
    with overseer.ledger.reading():
        return _line(overseer, overseer.bookmarks.get(message.room).reading, None, message)
