"""Append a remote room's messages to its local chat-log, once each, and find a line there by its nonce."""

import mmap
import os
import re
from collections.abc import Iterable

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK, NAME, OVERSEER, same
from coop_substrate.formats.text import escape
from coop_substrate.protocol.grammar import ParsedLine
from coop_substrate.remote.spool import RemoteEvent, RemoteRoom, Spool
from coop_substrate.rooms import stamp
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.rooms.post import lock_log
from coop_substrate.roster.members import Roster
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import open_plain, write_all

# Nobody's key, so that a stranger's line has a time and a nonce but never checks.
_NO_SECRET = ""


def file_reference(room: str, name: str) -> str:
    """Return a path to a room's file that is valid on every host."""
    return f"$COOP_ROOT/rooms/{room}/files/{name}"


def copy_out(root: Root, roster: Roster, spool: Spool, place: RemoteRoom, folder: RoomFolder) -> None:
    """Append the spooled messages that the log lacks, stamped with this host's key for the sender the service names."""
    fd = open_plain(folder.log, os.O_RDWR | os.O_APPEND)
    try:
        try:
            lock_log(fd, folder, hurried=True)  # The link serves every room of its service.
        except Refusal:
            raise Refusal("busy", f"Another writer is holding {folder.log}.") from None
        size, room_id = os.fstat(fd).st_size, folder.id()
        if room_id != place.folder_id or size < place.copied_bytes:
            with spool.transaction():
                spool.forget_lines(place)
                place.folder_id, place.copied_bytes, place.copied_lines = room_id, 0, 0
                spool.save(place)
        if not (waiting := spool.uncopied(place)):
            return
        # After a crash, or with a new spool, some of them are past the noted end already.
        tail = os.pread(fd, size - place.copied_bytes, place.copied_bytes)
        addition = [b"\n"] if tail and not tail.endswith(b"\n") else []
        lines = (tail + b"".join(addition)).split(b"\n")[:-1]
        present = {_nonce_of(line): (number, line) for number, line in enumerate(lines, place.copied_lines + 1)}
        last = place.copied_lines + len(lines)
        numbers: dict[str, int] = {}
        for heard in waiting:
            secret = _secret(root, roster, heard.nick) if heard.proven else _NO_SECRET
            number, line = present.get((heard.nick.lower(), heard.nonce), (0, b""))
            if not _is_stamped(line, [secret], room_id):
                number = last = last + 1
                text = heard.text
                if heard.reply_to and _needs_target(
                    roster, folder.name, heard, spool.speaker_of(place, heard.reply_to)
                ):
                    target = numbers.get(heard.reply_to) or spool.line_of(place, heard.reply_to)
                    text = _with_target(text, f"{folder.name}:{target}")
                written = _written(folder, heard._replace(text=text))
                addition.append(stamp.stamped_line(secret, room_id, heard.nick, written, heard.nonce, heard.at))
            numbers[heard.id] = number
        try:
            write_all(fd, data := b"".join(addition))
        except OSError:
            os.ftruncate(fd, size)
            raise
        os.fsync(fd)
        with spool.transaction():
            for event_id, number in numbers.items():
                spool.set_line(place, event_id, number)
            place.copied_bytes, place.copied_lines = size + len(data), last
            spool.save(place)
    finally:
        os.close(fd)


def _needs_target(roster: Roster, room: str, reply: RemoteEvent, replied_to: str) -> bool:
    """Return whether a reply to a line by `replied_to` is to be written with `re ROOM:LINE:`.

    A slash line, and a tagged line in an agent's room, name their own targets and count only at the start of a message.
    From an agent the prefix marks chat that is no word on its work, so only its replies to the owner or a peer get it.
    """
    said = ParsedLine(reply.text.lstrip())
    if said.command or said.body.startswith("/") or (said.tag and room != DESK):
        return False
    return same(reply.nick, roster.owner) or replied_to.lower() not in ("", OVERSEER, reply.nick.lower())


def _with_target(text: str, target: str) -> str:
    """Put `re ROOM:LINE:` after a text's leading mentions, where `grammar.replies_to` reads it."""
    opening = re.match(rf"\s*((?:@{NAME}[,:]?\s+){{0,50}})", text)
    assert opening is not None  # Every part of the pattern is optional.
    return " ".join([*opening[1].split(), f"re {target}:", text[opening.end() :]])


def _secret(root: Root, roster: Roster, nick: str) -> str:
    if not (root.secrets_for_checking(nick) or roster.knows(nick)):
        root.issue_secret(nick)  # A peer on another host.
    for secret in root.secrets_for_checking(nick)[-1:]:
        return secret
    raise Refusal(
        "no_key", f"{root.key(nick)} is missing, so {nick}'s words can't be stamped.", command_hint="Run `qm init`."
    )


def _written(folder: RoomFolder, heard: RemoteEvent) -> str:
    if heard.file_name:
        folder.keep(heard.file_name, heard.file)
    if heard.lost:  # Readers find no such file, and so know that they have only the start.
        return f"{escape(heard.text[: stamp.EXCERPT_CHARACTERS])}{stamp.SPILL_MARK}{heard.lost}.txt)"
    written, spilled = stamp.written_form(heard.text)
    if spilled:
        folder.keep(*spilled)
    return written


def _parts(line: bytes) -> tuple[str, ...]:
    """Split a line into its nick, text as written, time, nonce and MAC. Empty for a line with no stamp."""
    match = re.fullmatch(rf"\S+ < ({NAME})> (.*) <!-- v1 (\S+) (\S+) (\S+) -->", line.decode(errors="replace"))
    return match.groups() if match else ()


def _nonce_of(line: bytes) -> tuple[str, str]:
    return (parts[0].lower(), parts[3]) if (parts := _parts(line)) else ("", "")


def _is_stamped(line: bytes, secrets: Iterable[str], room_id: str) -> bool:
    if not (parts := _parts(line)):
        return False
    nick, written, at, nonce, mac = parts
    return any(mac == stamp.mac(secret, room_id, at, nonce, nick, written) for secret in secrets)


def find_line(root: Root, folder: RoomFolder, nick: str, nonce: str) -> int:
    """Return the number of this member's own line with this nonce, or 0 if the room has none."""
    try:
        secrets = root.secrets_for_checking(nick) or [root.secret_for_posting(nick)]
    except PermissionError:  # In a sandbox.
        secrets = [root.secret_for_posting(nick)]
    with open(open_plain(folder.log), "rb") as file:
        if not os.fstat(file.fileno()).st_size:
            return 0
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as log:
            found = len(log)
            while (found := log.rfind(f"Z {nonce} ".encode(), 0, found)) >= 0:
                start, end = log.rfind(b"\n", 0, found) + 1, log.find(b"\n", found)
                line = log[start:end] if end > 0 else b""
                if _nonce_of(line) == (nick.lower(), nonce) and _is_stamped(line, secrets, folder.id()):
                    step = 1 << 20
                    return 1 + sum(log[at : min(at + step, start)].count(b"\n") for at in range(0, start, step))
    return 0
