"""Read and post to remote rooms: check that a local copy is current, and queue a post and wait for it.

If a link is running, this only looks at files, with the standard library. If not, it runs one briefly.
"""

import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.names import OVERSEER, same
from coop_substrate.protocol.team_rules import ANY_TEAM
from coop_substrate.remote.local_log import file_reference, find_line
from coop_substrate.remote.outbox import Kind, OutboxEntry, PostPayload, RemoteOutbox
from coop_substrate.remote.services import SERVICES, TITLES
from coop_substrate.remote.status import TRANSIENT_CODES, LinkStatus, Marker, link_lock
from coop_substrate.rooms import stamp
from coop_substrate.rooms.folder import RoomFolder, list_rooms
from coop_substrate.rooms.post import Overtaken, open_for_posting
from coop_substrate.roster.paths import Root

if TYPE_CHECKING:
    from coop_substrate.remote.link import Link
    from coop_substrate.rooms.interface import PostedQuestion

READ_SECONDS = 3.0
POST_SECONDS = 20.0
HURRIED_POST_SECONDS = 0.5
# A running link hears from its service more often than this, news or none.
STALE_SECONDS = 25.0
PACE = {name: service.pace for name, service in SERVICES.items()}
_FRESH_SECONDS = 1.0
_HEALTH_CACHE_SECONDS = 0.1  # A pass over many rooms need not look at their service for each.
_REFUSAL_CACHE_SECONDS = 30.0
_PAUSE_SECONDS = 0.01


class RemoteAccess:
    """The entry point to remote rooms for readers and posters.

    A `hurried` caller has local rooms to serve on the same thread, so it waits little and retries by itself.
    """

    def __init__(self, root: Root, *, hurried: bool = False) -> None:
        self._root = root
        self._hurried = hurried
        # Only a runner starts an agent in a sandbox. So there a link is running, though it can't be seen.
        self._sees_links = os.access(root.config, os.R_OK)
        self._asked_at: dict[str, list[float]] = {service: [] for service in TITLES}
        self._healthy_until: dict[str, float] = {}
        self._own_links: dict[str, tuple[Link, threading.Thread]] = {}

    def outage(self, service: str, *, fresh_seconds: float = _FRESH_SECONDS) -> Refusal | None:
        """Return why this service's rooms may be out of date, or None if they were fully copied just now."""
        if not self._sees_links or (fresh_seconds and time.monotonic() < self._healthy_until.get(service, 0)):
            return None
        self._healthy_until.pop(service, None)
        try:
            status = self._status(service, fresh_seconds)
        except (Refusal, OSError) as error:
            return refusal_for(error)
        if status.code:
            return Refusal(status.code, status.reason)
        if status.started_at > status.heard_at or abs(time.time() - status.heard_at) > STALE_SECONDS:
            return _slow(service)
        self._healthy_until[service] = time.monotonic() + _HEALTH_CACHE_SECONDS
        return None

    def _status(self, service: str, fresh_seconds: float) -> LinkStatus:
        lock, status = link_lock(self._root, service), LinkStatus.load(self._root, service)
        burst, window_seconds, spacing_seconds = PACE[service]
        if sum(time.monotonic() - at < window_seconds for at in self._asked_at[service]) >= burst:
            fresh_seconds = spacing_seconds
        is_fresh = 0 <= time.time() - status.heard_at < fresh_seconds and not status.started_at
        if time.time() >= status.retry_at and not is_fresh:
            self._asked_at[service] = [*self._asked_at[service][-burst:], time.monotonic()]
            self._run_link(service)
            self._let_link_finish(service)
        while (status := LinkStatus.load(self._root, service)).started_at and lock.holder():
            if not 0 <= time.time() - status.started_at < READ_SECONDS:
                return status
            time.sleep(_PAUSE_SECONDS)
        return LinkStatus.load(self._root, service)

    def _let_link_finish(self, service: str) -> None:
        if service in self._own_links:
            link, thread = self._own_links.pop(service)
            thread.join(READ_SECONDS)
            if thread.is_alive():
                link.give_up_waiting(_slow(service))

    def _run_link(self, service: str) -> None:
        """Start a link for one exchange on a background thread, unless one is running.

        A slow one is abandoned, which is as safe as a crash.
        """
        if self._sees_links and os.access(self._root.path, os.W_OK) and not link_lock(self._root, service).holder():
            from coop_substrate.remote.accounts import load_account

            account = load_account(self._root, service)
            account.read_token(self._root)  # Refuse here: a missing token must not be recorded as an outage.

            from coop_substrate.remote.link import Link

            if (link := Link(self._root, account)).take():
                thread = threading.Thread(target=link.once, name=service, daemon=True)
                self._own_links[service] = link, thread
                thread.start()

    def outages(self) -> dict[str, Refusal]:
        """Ask every service for its rooms, and return a refusal for each that could not answer."""
        from coop_substrate.remote.accounts import load_accounts

        try:
            services = list(load_accounts(self._root)) if self._sees_links else []
        except Refusal as refusal:
            return {"remote": refusal}
        return {service: why for service in services if (why := self.outage(service, fresh_seconds=0))}

    def why_behind(self, folder: RoomFolder) -> Refusal | None:
        """Return why this room's copy may be incomplete, or None if it is current. Call it before reading."""
        if not (marker := Marker.of(folder)):
            return None
        if outage := self.outage(marker.service):
            return outage
        marker = Marker.of(folder) or marker
        if marker.code:
            return marker.refusal(folder.name)
        # Until an abandoned post is sent or refused, nobody may conclude from the room that it was never made.
        while entry := next(self._abandoned(folder, marker), None):
            if self._hurried or not 0 <= entry.age_seconds < _FRESH_SECONDS:
                status = LinkStatus.load(self._root, marker.service)
                waiting = f"A post in {folder.name} is still waiting for {TITLES[marker.service]}"
                if status.send_at > time.time():
                    return Refusal("rate_limited", f"{waiting}, which is limiting this account's rate.")
                return status.failing_in(folder.name, marker.id) or Refusal("busy", f"{waiting}.")
            time.sleep(_PAUSE_SECONDS)
        return None

    def _abandoned(self, folder: RoomFolder, marker: Marker) -> Iterator[OutboxEntry]:
        for nick in folder.participants() if same(marker.speaker, OVERSEER) else [marker.speaker]:
            outbox = RemoteOutbox(self._root, nick)
            for entry in outbox.entries():
                if entry.room == folder.name and entry.kind in ("post", "file") and outbox.is_abandoned(entry):
                    yield entry

    def check_open(self, folder: RoomFolder, nick: str) -> Marker:
        """Return the room's marker, or refuse unless a post would go out while its writer waits."""
        marker = self._check_usable(folder, nick, despite=("rate_limited",))
        status = LinkStatus.load(self._root, marker.service)
        if max(status.retry_at, status.send_at) > time.time() + POST_SECONDS:
            raise Refusal("rate_limited", status.reason or _limited(marker.service))
        if failing := status.failing_in(folder.name, marker.id):
            raise failing
        return marker

    def _check_usable(self, folder: RoomFolder, nick: str, *, despite: tuple[str, ...]) -> Marker:
        marker = Marker.of(folder)
        outage = marker and self.outage(marker.service)
        marker = Marker.of(folder)
        if marker is None:
            raise Refusal("room_missing", f"The room {folder.name} has just been replaced. Try again.")
        if outage and outage.code not in despite:
            raise outage
        if marker.code and marker.code not in despite:
            raise marker.refusal(folder.name)
        if not (same(marker.speaker, OVERSEER) or same(marker.speaker, nick)):
            raise Refusal("not_a_participant", f"On this host only {marker.speaker} speaks in the room {folder.name}.")
        return marker

    def post(
        self,
        folder: RoomFolder,
        nick: str,
        text: str,
        nonce: str,
        asking: "PostedQuestion | None" = None,
        size: int | None = None,
    ) -> int:
        """Queue a post, wait until the service has it, and return its line number.

        With a `size`, raise Overtaken if the log's size differs. If the wait is too long, raise `unknown_outcome` with
        `queued`; the post still goes out, once.
        """
        if not re.fullmatch(r"[0-9a-f]{8,64}", nonce):
            raise Refusal("bad_argument", "A nonce is 8 to 64 hex digits. Nothing was sent.")
        try:
            parcel = PostPayload(text, asking.id, list(asking.options)) if asking else PostPayload(text)
            return self._send(folder, nick, parcel, nonce, "post", size)
        except OSError as error:
            raise refusal_for(error, f"post in the room {folder.name}") from None

    def _send(
        self, folder: RoomFolder, nick: str, parcel: PostPayload, nonce: str, kind: Kind, size: int | None
    ) -> int:
        root, outbox = self._root, RemoteOutbox(self._root, nick)
        root.secret_for_posting(nick)
        os.close(open_for_posting(folder, nick))
        entry = outbox.find(folder.name, nonce)  # Check first: a link writes the log, then clears the entry.
        if line := find_line(root, folder, nick, nonce):
            return line
        try:
            marker = self._check_usable(folder, nick, despite=TRANSIENT_CODES)
        except Refusal as refusal:
            raise _queued(refusal.reason) if entry and entry.kind != "refused" else refusal from None
        if entry and entry.kind == "refused" and entry.age_seconds > _REFUSAL_CACHE_SECONDS:
            outbox.remove(entry)
            entry = None
        wait_seconds, is_new = self._wait_seconds(marker, outbox), entry is None
        if entry is None:
            if size not in (None, os.path.getsize(folder.log)):
                raise Overtaken
            entry = outbox.add(folder.name, nonce, kind, parcel)
        with outbox.awaiting(entry):
            with suppress(OSError):
                if is_new:  # The host's watcher tells the link.
                    os.utime(folder.log)
            why = self._wait(marker, outbox, entry, wait_seconds)
        self._let_link_finish(marker.service)
        left = outbox.find(folder.name, nonce)
        if line := find_line(root, folder, nick, nonce):
            return line
        if left and left.kind == "refused":
            refused = outbox.parcel(left)
            raise Refusal(refused.code, f"{refused.reason} Nothing was sent.")
        raise _queued(why)

    def _wait_seconds(self, marker: Marker, outbox: RemoteOutbox) -> float:
        """Return how many seconds to wait for a post. A hurried caller does not wait for a service known to be slow."""
        if not self._hurried:
            return POST_SECONDS
        status = LinkStatus.load(self._root, marker.service)
        left = {entry.room for entry in outbox.entries() if entry.kind == "post" and outbox.is_abandoned(entry)}
        # A post that waits in another room, for a problem of that room's own, says nothing about this one.
        elsewhere = status.setbacks.keys() - {marker.id}
        is_delayed = any(not other or not (other.code or other.id in elsewhere) for other in map(self._marker_of, left))
        return 0.0 if is_delayed or status.send_seconds > HURRIED_POST_SECONDS else HURRIED_POST_SECONDS

    def _marker_of(self, room: str) -> Marker | None:
        with suppress(Refusal):
            return Marker.of(RoomFolder(self._root, room))
        return None

    def _wait(self, marker: Marker, outbox: RemoteOutbox, entry: OutboxEntry, seconds: float) -> str:
        """Wait until the entry has left the queue, or clearly will not in time. Return the reason for any delay."""
        service, began = marker.service, time.time()
        deadline, path = began + seconds, os.path.join(outbox.path, entry.file_name)
        while entry.kind != "refused" and os.path.exists(path):
            status = LinkStatus.load(self._root, service)
            if status.code and (status.code != "rate_limited" or status.retry_at > deadline):
                return status.reason
            if status.send_at > deadline:
                return _limited(service)
            if (backoff := status.setbacks.get(marker.id)) and backoff["retry_at"] > began:
                return backoff["reason"]
            if (room := self._marker_of(entry.room)) and room.code in TRANSIENT_CODES:
                return room.reason
            if time.time() >= deadline:
                break
            if time.time() >= max(status.retry_at, status.send_at, status.heard_at + _PAUSE_SECONDS * 5):
                with suppress(Refusal):  # The link that was running has stopped, and we have no token.
                    self._run_link(service)
            time.sleep(_PAUSE_SECONDS)
        return f"{TITLES[service]} has not taken the post yet."

    def attach(self, folder: RoomFolder, name: str) -> str:
        """Send a file that is under the room's files/, and return the path by which its members find it."""
        marker = self.check_open(folder, OVERSEER)
        if not SERVICES[marker.service].takes_files:
            raise Refusal("bad_file", f"{TITLES[marker.service]} takes no files. Nothing was sent. Paste the text.")
        try:
            self._send(folder, OVERSEER, PostPayload(name), stamp.new_nonce(f"file {name}"), "file", None)
        except Refusal as refusal:
            if not refusal.details.get("queued"):  # If it is, the request will queue behind it.
                raise
        return file_reference(folder.name, name)

    def pass_on_close(self, nick: str, tag: str) -> None:
        """Queue a hint that an assignment is closed, for the hosts that need it.

        This never waits, so it is safe to call with the journal locked.
        """
        for folder in (RoomFolder(self._root, name) for name in list_rooms(self._root)):
            marker = Marker.of(folder)
            if (
                marker
                and SERVICES[marker.service].has_member_accounts
                and same(marker.speaker, OVERSEER)
                and marker.code in ("", *TRANSIENT_CODES)
            ):
                if any(nick == ANY_TEAM or same(nick, remote) for remote in marker.far):
                    RemoteOutbox(self._root, OVERSEER).add(
                        folder.name, stamp.new_nonce(), "hint", PostPayload(f"{nick} {tag}")
                    )


def _queued(why: str) -> Refusal:
    reason = f"{why} The post is kept and goes out by itself, once. Do not send it again."
    return Refusal("unknown_outcome", reason, queued=True)


def _limited(service: str) -> str:
    return f"{TITLES[service]} is limiting this account's rate."


def _slow(service: str) -> Refusal:
    return Refusal("remote_unreachable", f"{TITLES[service]} is slow to answer, so its rooms may be behind.")
