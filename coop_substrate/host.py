"""Run a coop's background services behind one file watcher. `coop up` and `qm up` share this."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Protocol

from coop_substrate.formats.errors import Refusal
from coop_substrate.mail.service import Postman
from coop_substrate.mesh import api as mesh
from coop_substrate.remote.service import Courier
from coop_substrate.roster.paths import Root
from coop_substrate.runner import daemon
from coop_substrate.runner.pool import RunnerPool
from coop_substrate.system.files import Lock, shorten_lock_waits


class Service(Protocol):
    """A background service that a host runs."""

    def run(self) -> None:
        """Run until `stop` is called. Each service has its own thread."""

    def stop(self) -> None:
        """Ask the service to stop. Safe to call from any thread."""

    def notice(self, rooms: set[str]) -> None:
        """Take note of the rooms that have changed, if any. The watcher's thread calls this at least once a second."""


@contextmanager
def hosted(
    root: Root,
    holder: str,
    on_end: Callable[[], None],
    *listeners: Callable[[set[str]], None],
    locks: Sequence[Lock] = (),
) -> Iterator[None]:
    """Take the host lock and run every service for the length of the `with` block.

    A partly running host would look healthy and do nothing. So `on_end` is called when any service stops, or when the
    file of the host lock or of one of the caller's `locks` is moved or deleted. The block then ends in a Refusal.
    """
    failures: list[Refusal] = []

    def run(service: Service) -> None:
        try:
            service.run()
        except BaseException as error:
            failures.append(
                Refusal("up_failed", f"{holder} has stopped, since its {type(service).__name__} failed: {error}")
            )
            raise
        finally:
            on_end()

    def check_locks(_: set[str]) -> None:
        if not failures and (lost := next((lock for lock in held if not lock.is_in_place()), None)):
            reason = f"{holder} has stopped, since {lost.path} was moved or deleted while it ran. Start it again."
            failures.append(Refusal("up_failed", reason))
            shorten_lock_waits()
            on_end()

    with ExitStack() as running:
        root.make_state_dir()
        os.makedirs(root.run_path(), exist_ok=True)
        # The second shows when `run/` is deleted, and the runners' locks with it. Earlier releases take only that one.
        own = [Lock(root.host_lock), Lock(root.run_path(".host.lock"))]
        held = [*locks, *own]
        for lock in own:
            if not lock.acquire(0.5, holder=holder):
                pid, what = lock.holder() or (0, "another process")
                raise Refusal(
                    "already_up", f"{what} is already running {root.path}, as process {pid}. Stop that first."
                )
            running.callback(lock.release)
        # They stop in the reverse order, so the links are still up for the runners' final posts.
        services: list[Service] = [Courier(root), RunnerPool(root, holder=holder), Postman(root), mesh.service(root)]
        for service in services:
            thread = threading.Thread(target=run, args=(service,), name=type(service).__name__.lower())
            thread.start()
            running.callback(thread.join)
            running.callback(service.stop)
        stop = threading.Event()
        notices = [service.notice for service in services]
        running.callback(daemon.watch_in_background(root, stop, check_locks, *listeners, *notices).join)
        running.callback(stop.set)
        yield
    if failures:
        raise failures[0]
