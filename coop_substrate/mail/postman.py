"""The postman: a file in a room's `outbox/` goes to the room that its `to: nick@room` names.

A letter is first renamed into the room's `.sending/`, under a name with a random id. The copy, the
announcement and the archiving all go by that id, so after a crash they are done again and nothing doubles.
"""

import os
import re
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.names import DESK, NAME, POSTMAN, is_name, nearest, same
from coop_substrate.formats.text import one_line
from coop_substrate.rooms.folder import RoomFolder, find_room, list_rooms
from coop_substrate.rooms.post import append_posts
from coop_substrate.rooms.stamp import MOST_TEXT_BYTES, new_nonce
from coop_substrate.roster.members import Roster
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import Lock
from coop_substrate.system.front_matter import Document
from coop_substrate.system.nofollow import Folder

# A file that was written this recently may still be growing.
MIN_AGE_SECONDS = 0.5
_DRAFTS = (".tmp", ".swp", ".part", "~")


class Round(NamedTuple):
    """The result of one pass over the rooms' outboxes."""

    done: list[dict[str, str]]  # For each letter: `room`, `file`, `outcome`, and `to` or `reason`.
    errors: list[str]
    too_fresh: set[str]  # Rooms with a letter that was left for the next round.


def make_round(root: Root, roster: Roster, rooms: Iterable[str] | None = None) -> Round:
    """Deliver or bounce the letters in these rooms' outboxes, or in every room's.

    A letter that can't be handled now stays where it is, and is named in `errors`.
    """
    result = Round([], [], set())
    for room in list_rooms(root) if rooms is None else filter(is_name, rooms):
        if _has_files(root, room, "outbox") or _has_files(root, room, ".sending"):
            os.makedirs(root.run_path(), exist_ok=True)
            try:
                with Lock(root.run_path(".postman.lock")), Folder.open(root.rooms, room) as folder:
                    _empty_outbox(root, roster, room, folder, result)
            except (OSError, Refusal) as error:
                result.errors.append(refusal_for(error).reason)
    return result


def _has_files(root: Root, room: str, folder: str) -> bool:
    with suppress(OSError):
        return bool(os.listdir(os.path.join(root.rooms, room, folder)))
    return False


def _empty_outbox(root: Root, roster: Roster, room: str, folder: Folder, result: Round) -> None:
    with folder.below("outbox", make=True) as outbox, folder.below(".sending", make=True) as sending:
        for name in (name for name in outbox.names() if not name.endswith(_DRAFTS)):
            if 0 <= time.time() - outbox.status(name).st_mtime < MIN_AGE_SECONDS:
                result.too_fresh.add(room)
            else:
                letter_id = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{os.urandom(3).hex()}"
                outbox.move(name, sending, f"{letter_id}-{re.sub(r'[^A-Za-z0-9._-]+', '_', name)[-80:]}")
        for name in sending.names():
            try:
                result.done.append(_deliver_or_bounce(root, roster, RoomFolder(root, room), folder, sending, name))
            except (OSError, Refusal) as error:
                result.errors.append(f"{room}/.sending/{name} waits. {refusal_for(error).reason}")


def _deliver_or_bounce(
    root: Root, roster: Roster, origin: RoomFolder, folder: Folder, sending: Folder, name: str
) -> dict[str, str]:
    root.issue_secret(POSTMAN)
    letter = Document()
    try:
        content = _read(sending, name)
        letter = Document.decode(content)
        nick, room = _resolve_address(root, roster, letter.get("to"))
    except ValueError as error:
        writer = roster.find(letter.get("from").partition("@")[0])
        greeting = f"@{writer.nick} " if writer and origin.seats(writer.nick) else ""
        text = f"{greeting}Not delivered: {error} The letter is in {origin.file('bounced', name)}"
        _announce(root, origin, text, f"bounce {name}")
        outcome = {"outcome": "bounced", "reason": str(error)}
    else:
        with Folder.open(root.rooms, room.name, "inbox", make=True) as inbox:
            inbox.write(name, content)
        signed = f', signed "{_strip_mentions(letter.get("from"), 60)}"' if letter.get("from") else ""
        subject = _strip_mentions(letter.get("subject") or letter.title(), 200)
        text = f'@{nick} A letter from the room {origin.name}{signed}: "{subject}" {room.file("inbox", name)}'
        _announce(root, room, text, f"letter {name}")
        outcome = {"outcome": "sent", "to": f"{nick}@{room.name}"}
    with folder.below(outcome["outcome"], make=True) as archive:
        sending.move(name, archive)
    return {"room": origin.name, "file": name, **outcome}


def _announce(root: Root, room: RoomFolder, text: str, occasion: str) -> None:
    """Post once per `occasion`. A room that is locked is left for a later round, so that it holds up no other."""
    append_posts(root, room, POSTMAN, [(text, new_nonce(occasion))], hurried=True)


def _strip_mentions(text: str, most: int) -> str:
    """Shorten the writer's text and remove its @mentions, so that it can't wake anybody in the postman's name."""
    return re.sub(r"(?<!\w)@+", "", one_line(text, most))


def _read(sending: Folder, name: str) -> bytes:
    """Read a letter. Raise ValueError, with the reason, if it can never be sent."""
    status = sending.status(name)
    if not stat.S_ISREG(status.st_mode) or status.st_nlink > 1:
        raise ValueError("it is a link or a folder, and only a plain file is sent.")
    if status.st_size > MOST_TEXT_BYTES:
        raise ValueError("it is over 10 MB.")
    return sending.read(name, MOST_TEXT_BYTES)


def _resolve_address(root: Root, roster: Roster, to: str) -> tuple[str, RoomFolder]:
    """Resolve `nick@room` to a nick and a room. Raise ValueError, with the reason, if it can't be."""
    if not (parts := re.fullmatch(rf"@?({NAME})@({NAME})", to)):
        found = (
            f'"{_strip_mentions(to, 90)}" is not an address' if to else "it has no `to:` line between two `---` lines"
        )
        raise ValueError(f"{found}. Write `to: nick@room`; ROSTER.md lists them.")
    room, member = find_room(root, parts[2]), roster.find(parts[1])
    if room is None or same(room.name, DESK):
        raise ValueError(f'no room "{parts[2]}" takes letters.{nearest(parts[2], set(list_rooms(root)) - {DESK})}')
    if not (member or same(parts[1], roster.owner)) or not room.seats(parts[1]):
        raise ValueError(f'"{parts[1]}" is not in the room {room.name}.{nearest(parts[1], room.participants())}')
    return member.nick if member else roster.owner, room
