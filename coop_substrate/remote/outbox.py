"""The outbox of posts for a chat service: one file each, kept until the room's local copy shows the post.

A member's queue is in its own home, which no sandboxed peer can write to. That proves to the link who wrote a post, and
lets an agent post without having a token.
"""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from typing import Literal, NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import NAME, is_host_nick
from coop_substrate.formats.text import well_formed
from coop_substrate.rooms.stamp import MOST_TEXT_BYTES, check_text
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import flock, is_locked, open_plain
from coop_substrate.system.nofollow import Folder
from coop_substrate.system.state_file import StateFormat

# A file's text is its name under files/. A hint's is a nick and a tag.
Kind = Literal["post", "file", "hint"]
_FILE_NAME = re.compile(rf"([0-9]{{20}})\+({NAME})\+([0-9a-f]{{8,64}})\.(post|file|hint|refused)")
_NEWER_ENDING = ".newer"
_PAYLOAD = StateFormat(required={"text": str}, optional={"question": str, "options": list, "code": str, "reason": str})


@dataclass(frozen=True)
class PostPayload:
    """The content of a queued post."""

    text: str
    question: str = ""  # The id of the question that the text puts, if it puts one.
    options: list[str] = field(default_factory=list)
    code: str = ""  # Why the service would not take it.
    reason: str = ""


def _encoded(parcel: PostPayload) -> str:
    return json.dumps(_PAYLOAD.stamp(asdict(parcel)), ensure_ascii=False)


class OutboxEntry(NamedTuple):
    """A post in an outbox, as its file name describes it."""

    queued_ns: int
    nick: str
    room: str
    nonce: str
    kind: str  # A Kind, or "refused".

    @property
    def file_name(self) -> str:
        return f"{self.queued_ns:020}+{self.room}+{self.nonce}.{self.kind}"

    @property
    def age_seconds(self) -> float:
        return time.time() - self.queued_ns / 1e9


class RemoteOutbox:
    """One member's queue of posts."""

    def __init__(self, root: Root, nick: str) -> None:
        self._nick = nick
        self._base = root.agent_run_path(nick) if is_host_nick(nick) else root.home(nick)
        self.path = os.path.join(self._base, ".outgoing")

    def entries(self) -> list[OutboxEntry]:
        """List the entries, oldest first, including refused ones. Empty if the queue can't be read."""
        try:
            found = filter(None, map(_FILE_NAME.fullmatch, sorted(os.listdir(self.path))))
        except OSError:
            return []
        return [OutboxEntry(int(match[1]), self._nick, match[2], match[3], match[4]) for match in found]

    def find(self, room: str, nonce: str) -> OutboxEntry | None:
        return next((queued for queued in self.entries() if (queued.room, queued.nonce) == (room, nonce)), None)

    def add(self, room: str, nonce: str, kind: Kind, parcel: PostPayload) -> OutboxEntry:
        os.makedirs(self._base, mode=0o700, exist_ok=True)
        # A clock that was set back must not let a post overtake those that wait.
        queued_ns = max([time.time_ns(), *(queued.queued_ns + 1 for queued in self.entries())])
        entry = OutboxEntry(queued_ns, self._nick, room, nonce, kind)
        with Folder.open(self._base, ".outgoing", make=True) as folder:
            folder.write(entry.file_name, _encoded(parcel), mode=0o600)
        return entry

    def parcel(self, entry: OutboxEntry) -> PostPayload:
        """Read an entry's content. Raise Refusal for a file that `add` did not write, and OSError if it is gone."""
        with Folder.open(self._base, ".outgoing") as folder:
            content = folder.read(entry.file_name, MOST_TEXT_BYTES * 7)
        path = os.path.join(self.path, entry.file_name)
        try:
            parcel = PostPayload(**_PAYLOAD.parse(content, path))
        except Refusal as refusal:
            if refusal.code == "state_newer":
                raise
        else:
            check_text(parcel.text)
            if well_formed(parcel.text) == parcel.text:
                return parcel
        raise Refusal("bad_file", f"{path} is not a post.")

    def remove(self, entry: OutboxEntry) -> None:
        with suppress(FileNotFoundError), Folder.open(self._base, ".outgoing") as folder:
            folder.remove(entry.file_name)

    def refuse(self, entry: OutboxEntry, refusal: Refusal) -> None:
        """Mark an entry as refused. Its text is kept with the reason, since its writer may no longer be waiting."""
        text = "(unreadable)"
        with suppress(Refusal, OSError):
            text = self.parcel(entry).text
        with Folder.open(self._base, ".outgoing") as folder:
            reason = refusal.reason
            if refusal.code == "state_newer":  # Its text can't be read, so the file is kept whole.
                folder.move(entry.file_name, folder, aside := folder.free_name(entry.file_name + _NEWER_ENDING))
                reason += f" It is kept as {aside}; to send it then, give it its old name."
            name = entry._replace(queued_ns=time.time_ns(), kind="refused").file_name
            folder.write(name, _encoded(PostPayload(text, code=refusal.code, reason=reason)), mode=0o600)
        self.remove(entry)

    @contextmanager
    def awaiting(self, entry: OutboxEntry) -> Iterator[None]:
        """Lock the entry for the length of the `with` block, so that it does not count as abandoned."""
        try:
            fd = open_plain(os.path.join(self.path, entry.file_name))
        except FileNotFoundError:
            yield
            return
        try:
            flock(fd, 0.05)
            yield
        finally:
            os.close(fd)

    def is_abandoned(self, entry: OutboxEntry) -> bool:
        """Return whether the entry is still queued, and its writer has stopped waiting or has died."""
        try:
            fd = open_plain(os.path.join(self.path, entry.file_name))
        except OSError:
            return False
        try:
            return not is_locked(fd)
        finally:
            os.close(fd)
