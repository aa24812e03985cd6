"""Detect changes to rooms, by file notifications where they work, and by polling in any case."""

import os
import threading
import time
from collections.abc import Iterable, Iterator

from coop_substrate.roster.paths import Root
from coop_substrate.system.files import signature

POLL_SECONDS = 0.2
# Some file systems accept a watch and then stay silent, so every room is also looked at this often.
RECHECK_SECONDS = 2.0


class Watcher:
    def __init__(self, root: Root, stop: threading.Event) -> None:
        self._root = root
        self._stop = stop
        self._signatures: dict[str, object] = {}
        self.polling_because = ""

    def changes(self) -> Iterator[set[str]]:
        """Yield the names of rooms that changed, every room at first, and an empty set about once a second."""
        try:
            yield from self._notified()
        except (ImportError, OSError, RuntimeError) as error:
            self.polling_because = str(error) or type(error).__name__
        while not self._stop.is_set():
            yield self._changed()
            self._stop.wait(POLL_SECONDS)

    def _notified(self) -> Iterator[set[str]]:
        if os.environ.get("COOP_POLL"):
            raise RuntimeError("COOP_POLL is set")
        import watchfiles

        yield self._changed()
        rooms = os.path.realpath(self._root.rooms)
        recheck_at = 0.0
        for batch in watchfiles.watch(
            rooms,
            watch_filter=None,
            step=4,
            debounce=12,
            rust_timeout=500,
            yield_on_timeout=True,
            stop_event=self._stop,
            raise_interrupt=False,
            force_polling=False,
        ):
            changed = {os.path.relpath(path, rooms).split(os.sep)[0] for _, path in batch if _is_relevant(path)}
            self._changed(changed)
            if time.monotonic() >= recheck_at:
                recheck_at = time.monotonic() + RECHECK_SECONDS
                changed |= self._changed()
            yield changed

    def _changed(self, rooms: Iterable[str] | None = None) -> set[str]:
        if rooms is None:
            try:
                rooms = {*os.listdir(self._root.rooms), *self._signatures}
            except OSError:
                rooms = set(self._signatures)
        changed = set()
        for room in rooms:
            folder = os.path.join(self._root.rooms, room)
            now = (signature(folder), signature(os.path.join(folder, "chat-log.md")))
            if now != self._signatures.get(room):
                self._signatures[room] = now
                changed.add(room)
        return changed


def _is_relevant(path: str) -> bool:
    name = os.path.basename(path)
    return not name.endswith(".tmp") and (not name.startswith(".") or name.startswith(".read-"))
