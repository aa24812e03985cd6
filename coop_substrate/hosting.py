"""All that a host does for a coop while it is up, behind one file watcher. `coop up` and `qm up` share it."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Protocol

from coop_substrate.errors import Refusal
from coop_substrate.files import Lock
from coop_substrate.mail.rounds import Postman
from coop_substrate.mesh.watching import MeshService
from coop_substrate.remote.courier import Courier
from coop_substrate.root import Root
from coop_substrate.runtimes import serving
from coop_substrate.runtimes.crew import Crew


class Service(Protocol):
    def run(self) -> None:
        """Until `stop`, on a thread of its own."""

    def stop(self) -> None:
        """From any thread."""

    def notice(self, rooms: set[str]) -> None:
        """From the watcher's thread, at least once a second: these rooms have changed, if any."""


@contextmanager
def hosted(
    root: Root, holder: str, on_end: Callable[[], None], *listeners: Callable[[set[str]], None]
) -> Iterator[None]:
    """`on_end` is called when any part stops, since half a host would look healthy and do nothing."""
    os.makedirs(root.running(), exist_ok=True)
    lock = Lock(root.running(".host.lock"))
    if not lock.acquire(0.5, holder=holder):
        pid, what = lock.holder() or (0, "another process")
        raise Refusal("already_up", f"{what} is already running {root.path}, as process {pid}. Stop that first.")
    # They stop in the reverse order, so the courier is still there for the runners' last words.
    services: list[Service] = [Courier(root), Crew(root, holder=holder), Postman(root), MeshService(root)]

    def run(service: Service) -> None:
        try:
            service.run()
        finally:
            on_end()

    with ExitStack() as running:
        running.callback(lock.release)
        for service in services:
            thread = threading.Thread(target=run, args=(service,), name=type(service).__name__.lower())
            thread.start()
            running.callback(thread.join)
            running.callback(service.stop)
        stop = threading.Event()
        notices = [service.notice for service in services]
        running.callback(serving.watch_in_background(root, stop, *listeners, *notices).join)
        running.callback(stop.set)
        yield
