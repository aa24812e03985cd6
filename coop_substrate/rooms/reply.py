"""Compose an agent's reply on an assignment, and find the room to post it in."""

import mmap
import os
import re

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER, listed, nearest, same
from coop_substrate.formats.text import unescape, well_formed
from coop_substrate.protocol.grammar import AGENT_VERBS, TAG, pause_end, tagged
from coop_substrate.rooms.folder import RoomFolder, rooms_of
from coop_substrate.rooms.stamp import SPILL_MARK
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import open_plain


def check_tag(text: str) -> str:
    """Normalise an assignment id, or raise Refusal if `text` is not one."""
    tag = text.strip().strip("[]").lower()
    if not re.fullmatch(TAG, tag):
        raise Refusal("unknown_id", f'"{text[:40]}" is not an assignment id. Ids look like a-7.')
    return tag


def reply_text(tag: str, status: str, body: str) -> str:
    """Validate a reply and format it as a tagged line to the overseer."""
    verb = status.lower().rstrip(":")
    if verb not in AGENT_VERBS:
        raise Refusal(
            "bad_status",
            f'"{status[:40]}" is not a status.{nearest(verb, AGENT_VERBS)} Use one of: {", ".join(AGENT_VERBS)}.',
        )
    if verb == "blocked" and not body.strip():
        raise Refusal("empty_text", f'Say what you need: coop reply {tag} blocked "your question"')
    if verb == "paused":
        from coop_substrate.formats.times import read_iso

        if not read_iso(pause_end(body)):
            example = f'coop reply {tag} paused "until 2027-01-31T17:00Z, waiting for the bank"'
            raise Refusal("bad_time", f"A pause needs its end. For example: {example}")
    return tagged(OVERSEER, check_tag(tag), verb, body)


class _Request:
    """A request, as found in its room's log."""

    def __init__(self, folder: RoomFolder, addressee: str, written: str) -> None:
        self.folder = folder
        self.assignee = addressee  # For a team's request: who has taken it, if anyone has.
        self.written = written
        self.declined = frozenset[str]()


def room_of_request(root: Root, nick: str, tag: str) -> RoomFolder | None:
    """Find the room where `nick`, or its team, was given this request. Refuse if it is somebody else's."""
    requests = [found for folder in rooms_of(root, nick) if (found := _find_request(root, folder, tag))]
    mine = [request for request in requests if same(request.assignee or nick, nick)]
    if requests and not mine:
        from coop_substrate.roster.generations import forebears

        inherited = {request.lower() for request in forebears(root, nick)}
        mine = [request for request in requests if request.assignee.lower() in inherited]
    if requests and not mine:
        raise Refusal(
            "not_yours",
            f"{tag} is {listed(request.assignee for request in requests)}'s, not {nick}'s. Nothing was sent.",
        )
    # A request is restated when its agent moves, so the room that changed last is the one that counts.
    found = max(mine, key=lambda request: os.stat(request.folder.log).st_mtime, default=None)
    if found and nick.lower() in found.declined:
        raise Refusal("not_yours", f"{nick} has declined {tag}, which left it to the others. Nothing was sent.")
    return found.folder if found else None


def request_text(root: Root, nick: str, tag: str) -> tuple[str, str]:
    """Return the room's name and the request's text, or the start of a long one.

    Both are empty if the request is no longer in the agent's rooms.
    """
    for folder in rooms_of(root, nick):
        if found := _find_request(root, folder, tag):
            written = found.written.rpartition(" <!-- v1 ")[0].replace(SPILL_MARK, " (files/")
            return folder.name, well_formed(unescape(written))
    return "", ""


def _find_request(root: Root, folder: RoomFolder, tag: str) -> _Request | None:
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
                asked = _Request(folder, (match[1] or b"").decode(errors="replace"), written)
                if not asked.assignee:
                    _follow_team(root, asked, re.compile(rb"(?im)^.*?\[%b\].*" % tag.encode()).findall(log, found), tag)
                return asked
    return None


def _follow_team(root: Root, asked: _Request, lines: list[bytes], tag: str) -> None:
    """Replay the lines after a team's request, to set who has taken it and who has declined."""
    from coop_substrate.protocol.team_rules import apply_team_reply
    from coop_substrate.rooms.parse import LineParser
    from coop_substrate.roster.members import visible_roster

    parser = LineParser(root, visible_roster(root), asked.folder, asked.folder.id())
    for message in filter(None, (parser.parse(0, line) for line in lines)):
        if message.trust != "unverified" and message.said.tag == tag:
            asked.assignee, asked.declined = apply_team_reply(
                asked.assignee, asked.declined, message.nick.lower(), message.said.verb
            )
