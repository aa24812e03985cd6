"""A pool of overseers for web requests. Each serves one thread at a time, so a slow request blocks no other."""

import queue
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from coop_substrate.formats.errors import Refusal
from quartermaster.home.paths import Home
from quartermaster.overseer import Overseer

_WAIT_SECONDS = 30


class OverseerPool:
    """A pool of open overseers. It grows on demand."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self._idle: queue.LifoQueue[Overseer] = queue.LifoQueue()
        self._settings_reader = Overseer(home)
        self._idle.put(Overseer(home))

    def shared_reader(self) -> Overseer:
        """Return an overseer for reading the settings or the journal's head without waiting for the pool.

        Only the server's own thread may use it.
        """
        with suppress(Refusal):  # The Today view reports a bad config; the last good one stays in force.
            self._settings_reader.refresh()
        return self._settings_reader

    @contextmanager
    def borrowed(self) -> Iterator[Overseer]:
        """Lend an overseer, with its settings reloaded, for the length of a `with` block."""
        overseer = self._take()
        try:
            with suppress(Refusal):
                overseer.refresh()
            yield overseer
        finally:
            self._idle.put(overseer)

    def _take(self) -> Overseer:
        with suppress(queue.Empty):
            return self._idle.get_nowait()
        try:
            return Overseer(self.home)
        except Refusal:
            with suppress(queue.Empty):  # A bad config stops a new one, but existing ones keep the last good config.
                return self._idle.get(timeout=_WAIT_SECONDS)
            raise

    def close(self) -> None:
        self._settings_reader.close()
        with suppress(queue.Empty):
            while True:
                self._idle.get_nowait().close()
