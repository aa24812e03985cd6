"""Detect crossed messages: lines that arrived after an agent last saw a room, and before it posted there."""

import os
import re
from contextlib import suppress

from coop_substrate.formats.names import same
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import open_plain, read_note, write_atomic

_MOST_BYTES = 1 << 20
_MOST_NAMED = 5


def note_seen(root: Root, nick: str, room: str, cursor: str | None) -> None:
    """Record that the agent itself, not just its runner, has been shown the room up to `cursor`."""
    with suppress(OSError):
        if cursor and cursor != read_note(path := root.home(nick, f".seen-{room}")):
            write_atomic(path, cursor, durable=False)


def seen(root: Root, nick: str, room: RoomFolder) -> tuple[int, int] | None:
    """Return the line and byte offset that the agent has seen up to.

    Return None if it has not been shown the room since the room was last created.
    """
    with suppress(OSError, ValueError):
        line, offset, room_id, *_ = read_note(root.home(nick, f".seen-{room.name}")).split()
        if room_id == read_note(room.file("room-id")) and 0 <= int(line) <= int(offset) < 1 << 62:
            return int(line), int(offset)
    return None


def unseen_lines(root: Root, nick: str, room: RoomFolder) -> list[int]:
    """Return the numbers of others' lines since the agent last saw the room or posted in it."""
    found: list[int] = []
    if place := seen(root, nick, room):
        with suppress(OSError), open(open_plain(room.log), "rb") as log:
            tail = os.pread(log.fileno(), _MOST_BYTES, place[1]).split(b"\n")[:-1]
            for number, line in enumerate(tail, place[0] + 1):
                # Commands and status lines are not conversation.
                if speaker := re.match(rb"[0-9: ]*< ?([^\s>]+)> (?!/|(?:@\S+ )?\[)", line):
                    found = [] if same(speaker[1].decode(errors="replace"), nick) else [*found[-99:], number]
    return found


def with_crossings(text: str, room: str, lines: list[int]) -> str:
    """Append to `text` a note of the lines that it crossed with, if any."""
    named = ", ".join(f"{room}:{line}" for line in lines[:_MOST_NAMED])
    return f"{text} (crossed {named}{' and more' if len(lines) > _MOST_NAMED else ''})" if lines else text
