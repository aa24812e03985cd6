"""`Room`, the public API for agents written in Python."""

import os
from collections.abc import Iterator
from contextlib import suppress

from coop_substrate.formats.errors import Refusal
from coop_substrate.mail.task_sync import sync_task_after_reply
from coop_substrate.protocol.grammar import ParsedLine
from coop_substrate.rooms.folder import existing_room, find_room
from coop_substrate.rooms.history import history
from coop_substrate.rooms.interface import Message
from coop_substrate.rooms.reply import check_tag, reply_text
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.roster.identity import find_nick, find_root
from coop_substrate.roster.paths import Root
from coop_substrate.routing.post import post
from coop_substrate.routing.rooms import open_rooms


class Room:
    """A room, as one member uses it. Every failure raises `Room.Error`, which has `code` and `reason`."""

    Error = Refusal

    def __init__(self, name: str, *, root: str | os.PathLike[str] | None = None, nick: str | None = None) -> None:
        """Open an existing room. `root` and `nick` default to COOP_ROOT and COOP_NICK."""
        self._root = Root(root) if root is not None else find_root()
        self._nick = nick
        rooms = open_rooms(self._root)
        if not find_room(self._root, name):
            rooms.look_for_new_rooms()
        self.name = rooms.describe(name).name

    def say(self, text: str, *, key: str | None = None) -> int:
        """Post a message and return its line number. Posts with the same `key` count as one message.

        In a remote room, `unknown_outcome` means that the post is queued, and will go out by itself.
        """
        nonce = None if key is None else new_nonce(key)
        return post(self._root, existing_room(self._root, self.name), self._nick or find_nick(), text, nonce=nonce)

    def reply(self, id: str, status: str, text: str = "") -> int:
        """Report on an assignment, and return the line number.

        `status` is ack, progress, blocked, paused, done, failed or declined; or, for a review, approve or reject.
        """
        line = self.say(text := reply_text(id, status, text))
        with suppress(Refusal, OSError):  # The word is in the room, which is what counts.
            sync_task_after_reply(self._root, self._nick or find_nick(), ParsedLine(text), self.name)
        return line

    def workspace(self, id: str) -> str:
        """Return the folder of work in a project, once it is built and set up. If that fails, the work stalls."""
        from coop_substrate.runner.attached_workspace import ready_member  # It is slow to import.

        return ready_member(self._root, self._nick or find_nick(), check_tag(id)).folder(self._root)

    def read(self, after: int = 0) -> Iterator[Message]:
        """Iterate over the messages after line `after`, without repeats. Moves no cursor.

        Each has `room`, `line`, `citation`, `nick`, `text`, `at` and `trust`.
        """
        return (message for message in history(open_rooms(self._root), self.name) if message.line > after)
