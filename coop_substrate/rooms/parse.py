"""Parse one line of a chat-log, and verify who wrote it."""

import hashlib
import hmac
import os
import re

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import NAME
from coop_substrate.formats.text import unescape, well_formed
from coop_substrate.rooms import stamp
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.rooms.interface import Message, Trust
from coop_substrate.roster.members import Roster
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import read_plain

_SPEAKER = re.compile(rf"(?:[0-9]{{1,2}}:[0-9]{{2}}(?::[0-9]{{2}})? +)?< ?({NAME})> ")
_STAMP = re.compile(r"<!-- v1 (\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ) ([0-9a-f]{8,64}) ([0-9a-f]{32}) -->", re.ASCII)
_SPILLED = re.compile(r"([0-9a-f]{64})\.txt\)")


def closing_stamp(text: str) -> tuple[str, re.Match[str] | None]:
    """Split text into what precedes its final stamp, and that stamp. With no stamp, return the text and None."""
    start = text.rfind(" <!-- v1 ")
    match = _STAMP.fullmatch(text[start + 1 :].rstrip()) if start >= 0 else None
    return (text[:start], match) if match else (text, None)


class LineParser:
    """A parser for one pass over one room. With no roster it verifies nothing, as inside a sandbox."""

    def __init__(self, root: Root, roster: Roster | None, folder: RoomFolder, room_id: str) -> None:
        self._root = root
        self._roster = roster
        self._folder = folder
        self._room_id = room_id
        self._secrets: dict[str, list[str]] = {}

    def parse(self, number: int, raw: bytes) -> Message | None:
        """Parse a line into a Message, or return None if it is not one."""
        line = raw.decode(errors="replace").lstrip("\ufeff").rstrip("\r\n")
        speaker = _SPEAKER.match(line)
        if not speaker:
            return None
        nick = speaker[1]
        written, stamped = closing_stamp(line[speaker.end() :])
        if not written.strip():
            return None
        digest = hashlib.sha256(line.encode()).hexdigest()[:24]
        mark = hashlib.sha256(f"{self._room_id} {digest}".encode()).hexdigest()[:12]
        room = self._folder.name
        trust = self._trust(nick, written, stamped)
        text, whole = self._text(written, trust) if stamped else (written, True)
        at, nonce = (stamped[1], stamped[2]) if stamped else (None, None)
        citation, stamp_text = f"{room}:{number}@{mark}", stamped[0][5:-4] if stamped else ""
        return Message(
            room, number, citation, nick, text, trust, at, nonce, whole, digest, self._room_id, stamp_text, written
        )

    def _trust(self, nick: str, written: str, stamped: re.Match[str] | None) -> Trust:
        if self._roster is None:
            return "unchecked" if stamped else "unverified"
        if not stamped:
            member = self._roster.find(nick)
            return "unsigned" if member and member.unsigned else "unverified"
        if nick not in self._secrets:
            self._secrets[nick] = self._root.secrets_for_checking(nick)
        if not self._secrets[nick] and self._roster.knows(nick):
            # Reading on would permanently skip this member's real messages as forgeries.
            raise Refusal(
                "no_key",
                f"{self._root.key(nick)} is missing, so stamps can't be checked.",
                command_hint="Restore it, or run `qm init`.",
            )
        at, nonce, claimed = stamped.groups()
        genuine = any(
            hmac.compare_digest(claimed, stamp.mac(secret, self._room_id, at, nonce, nick, written))
            for secret in self._secrets[nick]
        )
        return "verified" if genuine else "unverified"

    def _text(self, written: str, trust: Trust) -> tuple[str, bool]:
        """Return the message's text, read from its file if it is long, and whether that is the whole text."""
        start, _, rest = written.rpartition(stamp.SPILL_MARK)
        spilled = _SPILLED.fullmatch(rest) if start else None
        if not spilled:
            return well_formed(unescape(written)), True
        if trust != "unverified" and not os.path.islink(self._folder.file("files")):
            try:
                whole = read_plain(self._folder.file("files", spilled[1] + ".txt"), stamp.MOST_TEXT_BYTES)
                if hashlib.sha256(whole).hexdigest() == spilled[1]:
                    return whole.decode(errors="replace"), True
            except OSError:
                pass
        note = f"[the rest, in files/{spilled[1]}.txt, could not be read or checked]"
        return f"{well_formed(unescape(start))}… {note}", False
