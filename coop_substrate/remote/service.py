"""Keep a link running for each service in remote.toml, as part of a host or beside a single runner."""

import logging
import os
import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from coop_substrate.formats.errors import Refusal
from coop_substrate.remote.accounts import Account, load_accounts
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import signature

if TYPE_CHECKING:
    from coop_substrate.remote.link import Link

log = logging.getLogger("coop")

_STOP_TIMEOUT_SECONDS = 3.0


class Courier:
    """The host `Service` that runs the links. With no remote it costs one `stat` a second."""

    def __init__(self, root: Root) -> None:
        self._root = root
        self._signature: object = None
        self._links: dict[str, tuple[Account, Link, threading.Thread]] = {}
        self._stops: queue.SimpleQueue[None] = queue.SimpleQueue()

    def notice(self, rooms: set[str]) -> None:
        """Wake every link if a room has changed. A poster touches its room's log, so its post goes out at once."""
        for _, link, _ in list(self._links.values()) if rooms else ():
            link.wake()

    def stop(self) -> None:
        self._stops.put(None)

    def run(self) -> None:
        try:
            while True:
                self._take_up_settings()
                with suppress(queue.Empty):
                    return self._stops.get(timeout=1)
        finally:
            self._reconcile_links({})

    def _take_up_settings(self) -> None:
        # In a sandbox the settings may be visible, but the link is the host's to run.
        if (current := signature(self._root.remotes)) != self._signature and os.access(self._root.path, os.W_OK):
            self._signature = current
            try:
                self._reconcile_links(load_accounts(self._root, as_written=True))
            except Refusal as refusal:
                log.warning("The remote rooms keep their last good settings. %s", refusal.reason)

    def _reconcile_links(self, accounts: dict[str, Account]) -> None:
        """Stop and start links so that exactly these accounts have one."""
        for service, (account, link, thread) in list(self._links.items()):
            if accounts.get(service) != account:
                link.stop()
                thread.join(_STOP_TIMEOUT_SECONDS)  # One that is stuck in a call is as safe to leave as to kill.
                del self._links[service]
        for service in accounts.keys() - self._links.keys():
            from coop_substrate.remote.link import Link

            link = Link(self._root, accounts[service])
            thread = threading.Thread(target=link.run, name=service, daemon=True)
            self._links[service] = accounts[service], link, thread
            thread.start()


@contextmanager
def linked(root: Root) -> Iterator[Courier]:
    """Run the links for the length of the `with` block. For a long-running command that is not a host."""
    courier = Courier(root)
    thread = threading.Thread(target=courier.run, name="courier", daemon=True)
    thread.start()
    try:
        yield courier
    finally:
        courier.stop()
        thread.join()
