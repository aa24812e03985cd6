"""An agent's word on an assignment: what to write, and where."""

import mmap
import os
import re

from coop_substrate.errors import Refusal
from coop_substrate.files import open_plain
from coop_substrate.names import OVERSEER, listed, nearest, same
from coop_substrate.rooms.folder import RoomFolder, rooms_of
from coop_substrate.rooms.grammar import AGENT_VERBS, TAG, pause_end, tagged
from coop_substrate.rooms.stamp import SPILL_MARK
from coop_substrate.root import Root
from coop_substrate.text import unescape, well_formed


def check_tag(text: str) -> str:
    tag = text.strip().strip("[]").lower()
    if not re.fullmatch(TAG, tag):
        raise Refusal("unknown_id", f'"{text[:40]}" is not an assignment id. Ids look like a-7.')
    return tag


def reply_text(tag: str, status: str, body: str) -> str:
    verb = status.lower().rstrip(":")
    if verb not in AGENT_VERBS:
        raise Refusal(
            "bad_status",
            f'"{status[:40]}" is not a status.{nearest(verb, AGENT_VERBS)} Use one of: {", ".join(AGENT_VERBS)}.',
        )
    if verb == "blocked" and not body.strip():
        raise Refusal("empty_text", f'Say what you need: coop reply {tag} blocked "your question"')
    if verb == "paused":
        from coop_substrate.times import read_iso

        if not read_iso(pause_end(body)):
            example = f'coop reply {tag} paused "until 2027-01-31T17:00Z, waiting for the bank"'
            raise Refusal("bad_time", f"A pause needs its end. For example: {example}")
    return tagged(OVERSEER, check_tag(tag), verb, body)


class _Asked:
    """A request as its room shows it."""

    def __init__(self, folder: RoomFolder, addressee: str, written: str) -> None:
        self.folder = folder
        self.whose = addressee  # For a team's: who has taken it, if anyone has.
        self.written = written
        self.declined = frozenset[str]()


def room_of_request(root: Root, nick: str, tag: str) -> RoomFolder | None:
    """Where `nick`, or its team, was asked for this. Refuses if the work is somebody else's."""
    asked = [found for folder in rooms_of(root, nick) if (found := _request(root, folder, tag))]
    mine = [one for one in asked if same(one.whose or nick, nick)]
    if asked and not mine:
        from coop_substrate.ancestry import forebears

        inherited = {one.lower() for one in forebears(root, nick)}
        mine = [one for one in asked if one.whose.lower() in inherited]
    if asked and not mine:
        raise Refusal("not_yours", f"{tag} is {listed(one.whose for one in asked)}'s, not {nick}'s. Nothing was sent.")
    # A request is restated when its agent moves, so the room that changed last is the one that counts.
    found = max(mine, key=lambda one: os.stat(one.folder.log).st_mtime, default=None)
    if found and nick.lower() in found.declined:
        raise Refusal("not_yours", f"{nick} has declined {tag}, which left it to the others. Nothing was sent.")
    return found.folder if found else None


def request_text(root: Root, nick: str, tag: str) -> tuple[str, str]:
    """The room, and the request or the start of a long one. Both are empty if the agent's rooms have lost it."""
    for folder in rooms_of(root, nick):
        if found := _request(root, folder, tag):
            written = found.written.rpartition(" <!-- v1 ")[0].replace(SPILL_MARK, " (files/")
            return folder.name, well_formed(unescape(written))
    return "", ""


def _request(root: Root, folder: RoomFolder, tag: str) -> _Asked | None:
    try:
        with open(open_plain(folder.log), "rb") as file:
            log = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError):  # ValueError: the log is empty.
        return None
    with log:
        found, marker = len(log), f" [{tag}] request: ".encode()
        while (found := log.rfind(marker, 0, found)) >= 0:
            opening = log[log.rfind(b"\n", 0, found) + 1 : found]
            if match := re.fullmatch(rb"\S+ < %b>(?: @(\S+))?" % OVERSEER.encode(), opening):
                written = log[found + len(marker) : log.find(b"\n", found)].decode(errors="replace")
                asked = _Asked(folder, (match[1] or b"").decode(errors="replace"), written)
                if not asked.whose:
                    _follow_team(root, asked, re.compile(rb"(?im)^.*?\[%b\].*" % tag.encode()).findall(log, found), tag)
                return asked
    return None


def _follow_team(root: Root, asked: _Asked, lines: list[bytes], tag: str) -> None:
    from coop_substrate.rooms.parse import LineParser
    from coop_substrate.rooms.reading import open_rooms
    from coop_substrate.rooms.teamwork import after_word

    parser = LineParser(root, open_rooms(root).roster, asked.folder, asked.folder.id())
    for message in filter(None, (parser.parse(0, line) for line in lines)):
        if message.trust != "unverified" and message.said.tag == tag:
            asked.whose, asked.declined = after_word(
                asked.whose, asked.declined, message.nick.lower(), message.said.verb
            )
