"""`RoutedRooms`: all of a coop's rooms, local or remote. The remote code is loaded only if a room needs it."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.rooms.folder import RoomFolder, rooms_of
from coop_substrate.rooms.interface import Page, PostedQuestion, RoomInfo
from coop_substrate.rooms.local import FileRooms, unreadable
from coop_substrate.rooms.post import append_posts, checked_text, goes_to_a_service
from coop_substrate.roster.members import Roster, visible_roster
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import signature

if TYPE_CHECKING:
    from coop_substrate.remote.access import RemoteAccess
    from coop_substrate.remote.accounts import Account
    from coop_substrate.rooms.seating import Seating


class RoutedRooms(FileRooms):
    """The `Rooms` of a coop. A remote room is read from its local copy, and its posts go to its service."""

    def __init__(
        self,
        root: Root,
        roster: Roster | None,
        epoch_seconds: Callable[[], float] | None = None,
        *,
        hurried: bool = False,
        as_stored: bool = False,
        overseeing: bool = False,
    ) -> None:
        """Open the rooms under `root`. With no roster, stamps are not checked.

        With `hurried`, posts hardly wait for a chat service or a room's lock. With `as_stored`, reads contact no
        service, and may be out of date. With `overseeing`, agents on other hosts are told from those here, at the cost
        of loading more code.
        """
        super().__init__(root, roster, epoch_seconds, hurried=hurried)
        self.seating: Seating | None = None  # Set by a host, which would else open every room for every agent.
        self._hurries_services = hurried  # `hurrying` leaves this alone.
        self._as_stored = as_stored
        self._overseeing = overseeing
        self._unlisted: dict[str, Refusal] = {}
        self._far: tuple[object, Mapping[str, Account]] = None, {}  # With the signature of the settings that said so.

    def look_for_new_rooms(self, nick: str | None = None) -> None:
        """Ask the chat services, if any, for their rooms. `unlisted` then gives the failures.

        With a `nick`, ask only if that member has an account of its own.
        """
        asks = os.path.exists(self.root.remotes if nick is None else self.root.account_flag_path(nick))
        self._unlisted = self._remote.outages() if asks and not self._as_stored else {}

    def list(self) -> Sequence[str]:
        self.look_for_new_rooms()
        return super().list()

    def joined_by(self, nick: str) -> Sequence[str]:
        """Return the names of the rooms that an agent is in, sorted."""
        return self.seating.rooms_of(nick) if self.seating else [folder.name for folder in rooms_of(self.root, nick)]

    def unlisted(self) -> Mapping[str, Refusal]:
        return self._unlisted

    def far_agents(self) -> "Mapping[str, Account]":
        """Return the account through which each agent on another host is reached, by lower-case nick."""
        if self._overseeing and self.roster and (current := signature(self.root.remotes)) != self._far[0]:
            from coop_substrate.remote.agent_rooms import far_agents

            self._far = current, far_agents(self.root, self.roster)
        return self._far[1]

    def describe(self, room: str) -> RoomInfo:
        """Describe a room. An agent on another host is no member of a local room, since it would see nothing there."""
        info = super().describe(room)
        if not (far := self.far_agents()) or RoomFolder(self.root, info.name).is_remote():
            return info
        return replace(info, members=[nick for nick in info.members if nick.lower() not in far])

    def check_open(self, room: str, nick: str) -> None:
        super().check_open(room, nick)
        try:
            if not self._as_stored and (folder := self._folder(room)).is_remote():
                self._remote.check_open(folder, nick)
        except OSError as error:
            raise refusal_for(error, f"post in the room {room}") from None

    def read(self, room: str, cursor: str | None) -> Page:
        problem = None if self._as_stored else self.why_behind(room)
        page = super().read(room, cursor)
        if problem and page.cursor == cursor:
            raise problem
        return replace(page, more=True) if problem else page

    def why_behind(self, room: str) -> Refusal | None:
        """Return why a remote room's copy may be out of date. None if it is current, or the room is local."""
        try:
            folder = self._folder(room)
            return self._remote.why_behind(folder) if folder.is_remote() else None
        except OSError as error:
            raise unreadable(error, room) from None

    def send_close_hint(self, nick: str, tag: str) -> None:
        with suppress(Refusal, OSError):
            if os.path.exists(self.root.remotes):
                self._remote.pass_on_close(nick, tag)

    def post_all(self, room: str, nick: str, posts: Sequence[tuple[str, str]]) -> None:
        """Post texts, each with its nonce. Several in a local room take one write and one fsync."""
        if len(posts) > 1 and not goes_to_a_service(folder := self._folder(room), nick):
            at = self._epoch_seconds() if self._epoch_seconds else None
            append_posts(self.root, folder, nick, posts, epoch_seconds=at, hurried=self.hurried)
            return
        for text, nonce in posts:
            self.post(room, nick, text, nonce)

    def _store_post(
        self, folder: RoomFolder, nick: str, text: str, nonce: str, asking: PostedQuestion | None, size: int | None
    ) -> int:
        if goes_to_a_service(folder, nick):
            return self._remote.post(folder, nick, checked_text(folder, text), nonce, asking, size)
        return super()._store_post(folder, nick, text, nonce, asking, size)

    def _store_file(self, folder: RoomFolder, name: str, content: bytes) -> str:
        path = super()._store_file(folder, name, content)
        return self._remote.attach(folder, name) if folder.is_remote() else path

    @cached_property
    def _remote(self) -> "RemoteAccess":
        from coop_substrate.remote.access import RemoteAccess

        return RemoteAccess(self.root, hurried=self._hurries_services)


def open_rooms(root: Root, *, as_stored: bool = False) -> RoutedRooms:
    """Open the coop's rooms. Stamps are checked where the keys are readable, as on the host, else marked unchecked."""
    return RoutedRooms(root, visible_roster(root), as_stored=as_stored)
