"""Server-sent events that tell open pages when something has changed.

An event is only a hint to read again, and the first on each connection says that anything may have changed. So
after a disconnection or a server restart, a page has nothing to replay and misses nothing.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable

POLL_SECONDS = 0.2
HEARTBEAT_SECONDS = 10.0


class ChangeFeed:
    """The source of change events for all open pages."""

    def __init__(self) -> None:
        self.ended = False
        self._room_changes = 0

    def note_room_changes(self, rooms: set[str]) -> None:
        """Record that these rooms have changed. Only the watcher's thread may call it."""
        self._room_changes += bool(rooms)

    async def events(self, state: Callable[[], object], admitted: Callable[[], bool]) -> AsyncIterator[str]:
        """Yield server-sent events for as long as `admitted()` is true.

        `state()` must return a different value whenever the journal or a setting has changed.
        """
        known, sent_at = None, 0.0
        while not self.ended and admitted():
            now = (self._room_changes, state())
            # A heartbeat lets a page tell an idle connection from a broken one.
            if now != known or time.monotonic() - sent_at > HEARTBEAT_SECONDS:
                yield f"event: {'beat' if now == known else 'change'}\ndata: -\n\n"
                known, sent_at = now, time.monotonic()
            await asyncio.sleep(POLL_SECONDS)
