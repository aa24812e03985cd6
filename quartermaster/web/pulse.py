"""Telling open pages that something has changed.

An event is only a hint to read again, and the first on each connection says that anything may have changed.
So a page that was away, or whose server was, has nothing to replay and misses nothing.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable

LOOK_EVERY_SECONDS = 0.2
BEAT_SECONDS = 10.0


class Pulse:
    def __init__(self) -> None:
        self.ended = False
        self._room_changes = 0

    def notice(self, rooms: set[str]) -> None:
        """From the watcher's thread, and from no other."""
        self._room_changes += bool(rooms)

    async def events(self, state: Callable[[], object], admitted: Callable[[], bool]) -> AsyncIterator[str]:
        """Server-sent events, for as long as `admitted`. `state` differs whenever the journal or a setting has."""
        known, sent_at = None, 0.0
        while not self.ended and admitted():
            now = (self._room_changes, state())
            # A beat lets a page tell quiet from cut off.
            if now != known or time.monotonic() - sent_at > BEAT_SECONDS:
                yield f"event: {'beat' if now == known else 'change'}\ndata: -\n\n"
                known, sent_at = now, time.monotonic()
            await asyncio.sleep(LOOK_EVERY_SECONDS)
