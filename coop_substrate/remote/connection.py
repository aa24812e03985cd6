"""One connection to a chat service: send the queued posts, and copy new messages to the local rooms."""

import logging
import os
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.names import OVERSEER, same
from coop_substrate.remote.accounts import Account
from coop_substrate.remote.backoff import RoomBackoffs
from coop_substrate.remote.http import HttpClient, backoff_seconds
from coop_substrate.remote.mirror import Mirror
from coop_substrate.remote.outbox import OutboxEntry, RemoteOutbox
from coop_substrate.remote.spool import RemoteRoom, Spool
from coop_substrate.remote.status import LinkStatus
from coop_substrate.remote.transport import transport_class
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.roster.generations import forebears
from coop_substrate.roster.members import Roster
from coop_substrate.roster.paths import Root

log = logging.getLogger("coop")

_FULL_SYNC_SECONDS = 10.0
_MOST_POSTS_A_ROUND = 10
# Refusal codes that concern one post alone. It is set aside, and those behind it still go out.
_FAULTS_OF_A_POST = ("remote_refused", "not_a_participant", "bad_file", "too_long", "empty_text", "state_newer")


class Connection:
    """A connection to a service. Discard it after the first exception."""

    def __init__(
        self,
        root: Root,
        roster: Roster,
        account: Account,
        caller: HttpClient,
        spool: Spool,
        status: LinkStatus,
        update_status: Callable[..., None],
    ) -> None:
        self._root = root
        self._account = account
        self._status = status
        self._update_status = update_status
        self._backoffs = RoomBackoffs(status, update_status)
        self._roster = roster
        self._mirror = Mirror(root, self._roster, account, spool)
        self._full_sync_at = float("-inf")
        self._sent: dict[OutboxEntry, str] = {}  # The ids of events that are yet to come back.
        self.spool = spool
        self.transport = transport_class(account.service)(root, self._roster, account, caller, spool)

    def exchange(self, news: Any) -> bool:
        """Receive new messages and send queued posts. Return True if another exchange would have work to do."""
        if not self.transport.echoes:
            # A post may have arrived without our knowing. It must be in the log before any reply to it is.
            self._copy()
            while self.send():
                pass
            failing = self._status.setbacks.items()
            self.transport.defer_rooms({id: f"A post in it is failing. {backoff['reason']}" for id, backoff in failing})
        self.transport.receive(news)
        self._copy()
        heard_at = time.time()
        more = self.send()
        self._update_status(
            heard_at=heard_at, code="", reason="", failures=0, retry_at=0, unheard=self._mirror.unheard()
        )
        return more

    def _copy(self) -> None:
        if everything := time.monotonic() - self._full_sync_at > _FULL_SYNC_SECONDS:
            self._full_sync_at = time.monotonic()
        self._mirror.update(everything=everything)

    def copy_into_locked_rooms(self) -> None:
        """Try again to fill the logs that another process had locked. It asks nothing of the service."""
        if self._mirror.locked:
            self._copy()

    def send(self) -> bool:
        """Send one round of queued posts, oldest first. Return True if anything went out."""
        waiting, sent = deque(self._sendable()), 0
        try:
            if time.time() >= self._status.send_at:
                self._backoffs.begin_round()
                sent += self.transport.prepare(self._mirror.folders, self._backoffs)
                while waiting and sent < _MOST_POSTS_A_ROUND:
                    entry, place, folder = waiting.popleft()
                    sent += self._backoffs.attempt(place.id, partial(self._send, entry, place, folder))
                self._backoffs.end_round(place.id for _, place, _ in waiting)
        except Refusal as refusal:
            if refusal.code != "rate_limited" or not self.transport.echoes:
                raise
            self._update_status(send_at=time.time() + backoff_seconds(1, refusal))
        return bool(sent)

    def _sendable(self) -> list[tuple[OutboxEntry, RemoteRoom, RoomFolder]]:
        """Return the queued posts that can be sent now, and clear those that the service has returned.

        Posts for a room that can't be used stay queued until the room is created again.
        """
        rooms = {folder.name: (self.spool.places[id], folder) for id, folder in self._mirror.folders.items()}
        nicks = [self._account.nick]
        if self._account.oversees:
            nicks += [self._roster.owner, *(member.nick for member in self._roster.agents.values())]
        else:
            nicks += forebears(self._root, self._account.nick)
        found = []
        for entry in sorted(entry for nick in nicks for entry in RemoteOutbox(self._root, nick).entries()):
            if entry.kind != "refused" and entry.room in rooms:
                place, folder = rooms[entry.room]
                if any(self.spool.has_said(place, nick, entry.nonce) for nick in (entry.nick, self._speaker(entry))):
                    self._dequeue(entry, folder)
                elif entry in self._sent and self.spool.has(place, self._sent[entry]):
                    # It would wait for ever, and block its room.
                    why = f"{self._account.title} took the post, but gave it back emptied or as somebody else's."
                    RemoteOutbox(self._root, entry.nick).refuse(entry, Refusal("undelivered", why))
                    del self._sent[entry]
                elif entry not in self._sent and self._may_post(place):
                    found.append((entry, place, folder))
        return found

    def _may_post(self, place: RemoteRoom) -> bool:
        """Return whether a post may be sent to this room now.

        A room that is behind may hide a post's echo. On a service with no echoes, such a room is waiting for its post,
        so the post is sent even if the room seems gone.
        """
        return not self.transport.echoes if place.behind else place.takes_posts

    def _speaker(self, entry: OutboxEntry) -> str:
        """Return the nick to send an entry as. On an agent's own host, an elder's queued posts go out as its heir's."""
        return entry.nick if self._account.oversees else self._account.nick

    def _send(self, entry: OutboxEntry, place: RemoteRoom, folder: RoomFolder) -> None:
        outbox, began = RemoteOutbox(self._root, entry.nick), time.monotonic()
        try:
            if not folder.seats(self._speaker(entry)) or (entry.kind != "post" and not same(entry.nick, OVERSEER)):
                raise Refusal("not_a_participant", f"{entry.nick} may not send that in the room {folder.name}.")
            try:
                parcel = outbox.parcel(entry)
            except OSError as error:
                raise Refusal("bad_file", refusal_for(error).reason) from None
            event_id = self.transport.send(place, folder, entry._replace(nick=self._speaker(entry)), parcel)
        except Refusal as refusal:
            if refusal.code not in _FAULTS_OF_A_POST:
                raise
            if outbox.is_abandoned(entry):
                log.warning("A post by %s in %s was not sent. %s", entry.nick, folder.name, refusal.reason)
            outbox.refuse(entry, refusal)
            return
        self._status.send_seconds = time.monotonic() - began
        self._sent[entry] = event_id
        if not self.transport.echoes:
            self._copy()
        if entry.kind == "hint" or not self.transport.echoes:
            self._dequeue(entry, folder)

    def _dequeue(self, entry: OutboxEntry, folder: RoomFolder) -> None:
        outbox = RemoteOutbox(self._root, entry.nick)
        abandoned = outbox.is_abandoned(entry)
        outbox.remove(entry)
        self._sent.pop(entry, None)
        if abandoned:
            with suppress(OSError):  # Wake the readers that this post was blocking.
                os.utime(folder.log)
