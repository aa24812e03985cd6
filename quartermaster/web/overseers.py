"""Overseers for requests. Each serves one thread at a time, so a slow request holds up no other."""

import queue
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from coop_substrate.errors import Refusal
from quartermaster.home import Home
from quartermaster.overseer import Overseer

_PATIENCE_SECONDS = 30


class Overseers:
    """They act for the owner."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self._idle: queue.LifoQueue[Overseer] = queue.LifoQueue()
        self._settings_reader = Overseer(home)
        self._idle.put(Overseer(home))

    def glance(self) -> Overseer:
        """For the server's own thread alone, to look at the settings or the journal's head without waiting."""
        with suppress(Refusal):  # Today shows a bad edit, and the last good settings stay in force.
            self._settings_reader.refresh()
        return self._settings_reader

    @contextmanager
    def borrowed(self) -> Iterator[Overseer]:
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
            with suppress(queue.Empty):  # A bad edit stops a new one, but the others remember good settings.
                return self._idle.get(timeout=_PATIENCE_SECONDS)
            raise

    def close(self) -> None:
        self._settings_reader.close()
        with suppress(queue.Empty):
            while True:
                self._idle.get_nowait().close()
