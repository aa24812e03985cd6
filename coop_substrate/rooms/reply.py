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


def room_of_request(root: Root, nick: str, tag: str) -> RoomFolder | None:
    """The room in which `nick`, or its team, was asked for this. Refuses if the work is somebody else's."""
    asked = {folder: found[0] for folder in rooms_of(root, nick) if (found := _request(folder, tag))}
    mine = [folder for folder, whose in asked.items() if same(whose or nick, nick)]
    if asked and not mine:
        from coop_substrate.ancestry import forebears

        inherited = {one.lower() for one in forebears(root, nick)}
        mine = [folder for folder, whose in asked.items() if whose.lower() in inherited]
    if asked and not mine:
        raise Refusal("not_yours", f"{tag} is {listed(asked.values())}'s, not {nick}'s. Nothing was sent.")
    # A request is restated when its agent moves, so the room that changed last is the one that counts.
    return max(mine, key=lambda folder: os.stat(folder.log).st_mtime, default=None)


def request_text(root: Root, nick: str, tag: str) -> tuple[str, str]:
    """The room, and the request or the start of a long one. Both are empty if the agent's rooms have lost it."""
    for folder in rooms_of(root, nick):
        if found := _request(folder, tag):
            return folder.name, well_formed(
                unescape(found[1].rpartition(" <!-- v1 ")[0].replace(SPILL_MARK, " (files/"))
            )
    return "", ""


def _request(folder: RoomFolder, tag: str) -> tuple[str, str] | None:
    """Whose it is (empty while a team has not claimed it), and the rest of its line. No stamp is checked."""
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
                whose = match[1].decode(errors="replace") if match[1] else _taker(log, found, tag)
                return whose, log[found + len(marker) : log.find(b"\n", found)].decode(errors="replace")
    return None


def _taker(log: mmap.mmap, start: int, tag: str) -> str:
    from coop_substrate.rooms.teamwork import after_word

    taker, declined = "", frozenset[str]()
    words = re.compile(rb"(?m)^\S+ < (\S+)> (?:@\S+ )?\[%b\] ([a-z]+)(?::| <!--)" % tag.encode())
    for nick, verb in words.findall(log, start):
        taker, declined = after_word(taker, declined, nick.decode(errors="replace").lower(), verb.decode())
    return taker
