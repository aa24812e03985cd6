"""An agent's word on an assignment: what to write, and where."""

import mmap
import os
import re

from coop_substrate.errors import Refusal
from coop_substrate.files import open_plain
from coop_substrate.names import OVERSEER, listed, nearest, same
from coop_substrate.rooms.folder import RoomFolder, rooms_of
from coop_substrate.rooms.grammar import AGENT_VERBS, TAG, pause_end, tagged
from coop_substrate.root import Root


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
    """The room in which `nick` was asked for this. Refuses if it was asked of somebody else."""
    asked = {folder: addressee for folder in rooms_of(root, nick) if (addressee := _addressee(folder, tag))}
    mine = [folder for folder, addressee in asked.items() if same(addressee, nick)]
    if asked and not mine:
        raise Refusal("not_yours", f"{tag} was asked of {listed(asked.values())}, not of {nick}. Nothing was sent.")
    # A request is restated when its agent moves, so the room that changed last is the one that counts.
    return max(mine, key=lambda folder: os.stat(folder.log).st_mtime, default=None)


def _addressee(folder: RoomFolder, tag: str) -> str:
    try:
        with open(open_plain(folder.log), "rb") as file:
            log = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError):  # ValueError: the log is empty.
        return ""
    with log:
        found = len(log)
        while (found := log.rfind(f" [{tag}] request:".encode(), 0, found)) >= 0:
            opening = log[log.rfind(b"\n", 0, found) + 1 : found]
            if match := re.fullmatch(rb"\S+ < %b> @(\S+)" % OVERSEER.encode(), opening):
                return match[1].decode(errors="replace")
    return ""
