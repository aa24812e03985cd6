"""Measure time for a timeout, leaving out any time in which the machine slept or this process was stopped."""

import time

_LONGEST_LAP_SECONDS = 2.0


class Stopwatch:
    """A stopwatch that must be read several times a second. It takes a long gap between readings for sleep."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._read_at = time.monotonic()

    def read(self, *, paused: bool = False) -> float:
        """Return the seconds counted so far. With `paused`, those since the last reading are left out."""
        now = time.monotonic()
        self._seconds += 0.0 if paused else min(now - self._read_at, _LONGEST_LAP_SECONDS)
        self._read_at = now
        return self._seconds
