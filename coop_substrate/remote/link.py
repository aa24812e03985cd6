"""This host's single link to a chat service: take its lock, stay connected, and back off after failures."""

import logging
import os
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.remote.accounts import Account
from coop_substrate.remote.connection import Connection
from coop_substrate.remote.http import backoff_seconds
from coop_substrate.remote.spool import Spool
from coop_substrate.remote.status import LinkStatus, link_file, link_lock
from coop_substrate.remote.transport import open_client
from coop_substrate.roster.members import Roster, load_roster
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import signature

log = logging.getLogger("coop")

_SLOW_RETRY_SECONDS = 15.0


class Link:
    """The worker that talks to one service for this host. A lock allows one at a time."""

    def __init__(self, root: Root, account: Account) -> None:
        self._root = root
        self._account = account
        self._lock = link_lock(root, account.service)
        self._roster: Roster | None = None
        self._status = LinkStatus()
        self._status_lock = threading.Lock()
        self._wakeups: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._stopping = threading.Event()

    def take(self, *, to_stay: bool = False) -> bool:
        """Take the link's lock, or return False if another process has it. With `to_stay`, wait a little longer."""
        os.makedirs(os.path.dirname(self._lock.path), mode=0o700, exist_ok=True)
        if not self._lock.acquire(0.2 if to_stay else 0.02, holder="link" if to_stay else "one exchange"):
            return False
        try:
            self._status = LinkStatus.load(self._root, self._account.service)
            self._update_status(started_at=time.time())
        except (Refusal, OSError):
            self._lock.release()
            raise
        return True

    def once(self, *, relist: bool = False) -> None:
        """Exchange until nothing is left to send, then release the lock. Call `take` first. The status has the outcome.

        With `relist`, a service whose rooms are listed only now and then has them listed now.
        """
        try:
            with self._guarded(), self._connected() as connection:
                if relist:
                    connection.transport.relist_rooms()
                while connection.exchange(None) and time.time() >= self._status.send_at:
                    pass
                self._update_status(started_at=0)
        finally:
            self._lock.release()

    def give_up_waiting(self, refusal: Refusal) -> None:
        """Record, from another thread, that `once` is too slow, so that the next command does not wait for it."""
        if self._status.started_at > self._status.heard_at:
            self._failed(refusal, at_least_seconds=_SLOW_RETRY_SECONDS)

    def run(self) -> None:
        """Act as the link until `stop`, whenever no other process does. Without a valid token, make way for another."""
        delay = 0.0
        while not self._stopping.wait(delay):
            try:
                self._account.read_token(self._root)
                delay = self._serve() if self.take(to_stay=True) else 0
            except (Refusal, OSError):  # Readers report it, as they try for themselves.
                delay = 1.0

    def _serve(self) -> float:
        """Stay connected, retrying after failures, then release the lock.

        Return how many seconds to leave it to others.
        """
        try:
            # A restart means that the owner has fixed something, so only a rate limit's delay survives it.
            delay = self._status.retry_at - time.time() if self._status.code == "rate_limited" else 0
            while not self._stopping.wait(max(0, delay)):
                members = signature(self._root.config)  # Before it is read, or a change in between is missed.
                with self._guarded(), self._connected() as connection:
                    self._stay_connected(connection, members)
                delay = self._status.retry_at - time.time()
                if self._status.code in ("no_secret", "token_refused", "bad_config"):
                    break
            return max(0, delay)
        finally:
            self._lock.release()

    def wake(self) -> None:
        """Wake the link because a post may be queued. Safe to call from any thread."""
        self._wakeups.put(None)

    def stop(self) -> None:
        self._stopping.set()
        self.wake()

    def _stay_connected(self, connection: Connection, members: object) -> None:
        """Receive and send until stopped. Return early if coop.toml changes, so that the caller reconnects."""
        more = connection.exchange(None)
        self._update_status(started_at=0)
        news = self._listen(connection)
        while not self._stopping.is_set() and members == signature(self._root.config):
            send_delay = self._status.send_at - time.time()
            with suppress(queue.Empty):
                self._wakeups.get(timeout=min(1.0, send_delay) if send_delay > 0 else 0 if more else 1.0)
                while True:
                    self._wakeups.get_nowait()
            if not news:
                connection.copy_into_locked_rooms()
                more = connection.send()
            elif isinstance(news[0], Exception):
                raise news[0]
            else:
                more = connection.exchange(news[0])
                news = self._listen(connection)
        if connection.send() and self._stopping.is_set():  # A runner's final posts, as it stops.
            connection.exchange(None)

    def _listen(self, connection: Connection) -> list[Any]:
        """Start a long poll on another thread, and return a list that will receive its result or exception."""
        news: list[Any] = []
        position = connection.spool.note("position")

        def listen() -> None:
            try:
                news.append(connection.transport.listen(position))
            except Exception as error:
                news.append(error)
            self.wake()

        threading.Thread(target=listen, name="listener", daemon=True).start()
        return news

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        """Open a connection. The token is read each time, so a new one takes effect without a restart."""
        root, account = self._root, self._account
        with (
            closing(open_client(root, account)) as caller,
            Spool.open(link_file(root, account.service, "db")) as spool,
        ):
            roster = self._last_good_roster()
            yield Connection(root, roster, account.inherited(roster), caller, spool, self._status, self._update_status)

    def _last_good_roster(self) -> Roster:
        try:
            self._roster = load_roster(self._root)
        except Refusal:
            if self._roster is None:
                raise
        return self._roster

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Record any exception in the status as a failure, instead of raising it."""
        try:
            yield
        except (Refusal, OSError) as error:
            self._failed(refusal_for(error))
        except Exception as error:  # An answer of a shape that we did not expect must not end the host.
            what = f"{self._account.title} at {self._account.url} gave an answer that could not be used"
            log.debug("%s", what, exc_info=True)
            self._failed(Refusal("remote_unreachable", f"{what} ({type(error).__name__})."))

    def _failed(self, refusal: Refusal, at_least_seconds: float = 0) -> None:
        failures = self._status.failures + 1
        retry_at = time.time() + max(at_least_seconds, backoff_seconds(failures, refusal))
        with suppress(OSError):  # Then the status goes stale, which readers take for an outage too.
            self._update_status(
                started_at=0, code=refusal.code, reason=refusal.reason, failures=failures, retry_at=retry_at
            )

    def _update_status(self, **changes: Any) -> None:
        with self._status_lock:
            vars(self._status).update(changes)
            self._status.save(self._root, self._account.service)
