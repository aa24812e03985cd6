"""Create, find and archive room folders, and manage their ids and participants."""

import os
import re
import time
from contextlib import suppress

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import is_host_nick, is_name, is_team_room, listed, same
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import Lock, open_plain, read_note, remove, write_atomic

ATTACHED = "Attached: "  # Starts a line that gives the path of a file that a room keeps.


class RoomFolder:
    """A room's folder on disk."""

    def __init__(self, root: Root, name: str) -> None:
        self.name = name
        self.path = os.path.join(root.rooms, name)
        self.log = self.file("chat-log.md")

    def file(self, *parts: str) -> str:
        return os.path.join(self.path, *parts)

    def make(self) -> None:
        """Create whatever files are missing. The log comes last, because a room with a log is open for posts."""
        for name in ("files", "outbox"):
            os.makedirs(self.file(name), exist_ok=True)
        with Lock(self.file(".lock")):
            if not read_note(self.file("room-id")):
                # A log that has lost its id gets it back from the spare: a new one would void every stamp in it.
                spare = (
                    read_note(self.file(".room-id")) if os.path.isfile(self.log) and os.path.getsize(self.log) else ""
                )
                room_id = spare or os.urandom(8).hex()
                for name in (".room-id", "room-id"):
                    write_atomic(self.file(name), room_id + "\n")
        if not os.path.lexists(self.log):
            os.close(open_plain(self.log, os.O_WRONLY | os.O_CREAT))

    def id(self) -> str:
        """Return the room's id, which differs each time a room of this name is created."""
        room_id = read_note(self.file("room-id"))
        if not re.fullmatch(r"[!-~]{1,64}", room_id):
            raise self.incomplete("room-id")
        return room_id

    def is_remote(self) -> bool:
        """Return whether this is the local copy of a room on a chat service."""
        return os.path.exists(self.file(".remote"))

    def make_local(self) -> None:
        """Stop being the copy of a room on a chat service, and note how many of the lines came from there."""
        lines = 0
        with suppress(FileNotFoundError), open(open_plain(self.log), "rb") as log:
            lines = sum(1 for _ in log)
        write_atomic(self.file(".was-remote"), f"{lines}\n")
        remove(self.file(".remote"))

    def last_remote_line(self) -> float:
        """Return the last line that a chat service may have supplied: 0 if none has, infinity while one still does."""
        with suppress(OSError, ValueError):  # A damaged note may have stood for any number.
            if not self.is_remote():
                return int(read_note(self.file(".was-remote")) or 0)
        return float("inf")

    def incomplete(self, missing: str) -> Refusal:
        """Build the refusal for a room that lacks one of its files."""
        return Refusal(
            "room_missing",
            f"The room {self.name} has no {missing}.",
            command_hint=f"To repair it: qm room add {self.name}",
        )

    def participants(self) -> list[str]:
        """Read the nicks in participants.txt. It has one on each line, and `#` starts a comment."""
        return re.findall(r"[^\s,;@]+", re.sub(r"#[^\r\n]*", "", read_note(self.file("participants.txt"))))

    def seats(self, nick: str) -> bool:
        """Return whether `nick` is a participant. The host's own nicks always are."""
        return is_host_nick(nick) or any(same(nick, seated) for seated in self.participants())

    def seat(self, *nicks: str) -> None:
        """Add nicks to the participants."""
        with Lock(self.file(".lock")):
            seated = {nick.lower() for nick in self.participants()}
            if new := [nick for nick in nicks if nick.lower() not in seated]:
                self._write_participants([*read_note(self.file("participants.txt")).splitlines(), *new])

    def unseat(self, nick: str) -> None:
        """Remove a nick from the participants."""
        if self.seats(nick):
            with Lock(self.file(".lock")):
                pattern = rf"(?i)(?<![^\s,;])@?{re.escape(nick)}(?![^\s,;#])"
                lines = read_note(self.file("participants.txt")).splitlines()
                self._write_participants([re.sub(pattern, "", line) for line in lines])

    def _write_participants(self, lines: list[str]) -> None:
        write_atomic(self.file("participants.txt"), "".join(f"{line}\n" for line in lines if line.strip()))

    def keep(self, name: str, content: bytes) -> str:
        """Store a file under `files/` and return its path."""
        if os.path.islink(self.file("files")):
            raise Refusal("room_unreadable", f"{self.file('files')} is a link, which is never followed. Remove it.")
        if not os.path.isdir(self.file("files")):
            os.mkdir(self.file("files"))
        write_atomic(self.file("files", name), content)
        return self.file("files", name)


def with_current_paths(root: Root, text: str) -> str:
    """Correct the path on each `Attached:` line whose file has moved with the home since the line was posted."""

    def current(line: str) -> str:
        if not line.startswith(f"{ATTACHED}/") or os.path.lexists(path := line.removeprefix(ATTACHED)):
            return line
        moved = os.path.join(root.path, *path.split("/")[-4:])  # rooms/ROOM/files/NAME
        return ATTACHED + moved if moved.startswith(f"{root.rooms}/") and os.path.isfile(moved) else line

    return "\n".join(map(current, text.split("\n")))


def list_rooms(root: Root) -> list[str]:
    with os.scandir(root.rooms) as entries:
        return sorted(entry.name for entry in entries if entry.is_dir(follow_symlinks=False) and is_name(entry.name))


def rooms_of(root: Root, nick: str) -> list[RoomFolder]:
    """Return the rooms that `nick` is in. Rooms that a sandbox makes unreadable are not its own, and are skipped."""
    found = []
    for name in list_rooms(root):
        try:
            if RoomFolder(root, name).seats(nick):
                found.append(RoomFolder(root, name))
        except OSError:
            continue
    return found


def own_room(root: Root, nick: str, home_room: str) -> RoomFolder:
    """Return the room in which an agent posts its commands to the host.

    In a sandbox its home room is not known, and any of its team rooms will do.
    """
    rooms = sorted(
        [] if home_room else rooms_of(root, nick),
        key=lambda room: (not is_team_room(room.name), not same(room.name, nick)),
    )
    return existing_room(root, home_room or (rooms[0].name if rooms else nick))


def set_aside(root: Root, folder: RoomFolder) -> str:
    """Move a room to `removed/`, and return its new path. No log is ever deleted."""
    name = f"{folder.name}-{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{os.urandom(3).hex()}"
    kept = os.path.join(root.removed, name)
    os.makedirs(os.path.dirname(kept), exist_ok=True)
    os.rename(folder.path, kept)
    return kept


def find_room(root: Root, name: str) -> RoomFolder | None:
    """Find a room by name, ignoring case. Return None if there is none, and refuse if several match."""
    matches = [known for known in list_rooms(root) if same(known, name)]
    if len(matches) > 1:
        raise Refusal(
            "ambiguous_name",
            f"The rooms {listed(matches)} differ only in case, so {name} names none. Rename one in {root.rooms}.",
            candidates=matches,
        )
    return RoomFolder(root, matches[0]) if matches else None


def existing_room(root: Root, name: str) -> RoomFolder:
    """Find a room by name, or raise a Refusal that lists the known rooms."""
    if folder := find_room(root, name):
        return folder
    known = list_rooms(root)
    raise Refusal(
        "room_missing",
        f'No room is called "{name[:60]}". Known rooms: {listed(known) or "none"}.',
        command_hint="The owner makes one with `qm room add`.",
        candidates=known,
    )
