"""Set up a long-running process: logging, signals, the open-file limit and the room watcher."""

import logging
import queue
import resource
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import counted, indented
from coop_substrate.rooms.watcher import Watcher
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import shorten_lock_waits

log = logging.getLogger("coop")

T = TypeVar("T")

_FILES_BESIDES_AGENTS = 64  # For the databases, the sockets and a few running jobs.


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return indented(super().format(record))


def set_up_process(stop: Callable[[], None]) -> None:
    """Log to stderr, and call `stop` on Ctrl-C, SIGTERM or a closed terminal."""

    def on_signal(*_: object) -> None:
        shorten_lock_waits()
        stop()

    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Printable("%(asctime)s %(message)s", "%H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Respect nohup.
            signal.signal(number, on_signal)
    # Each launched agent holds a lock open, and macOS starts a process with room for only 256 files.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < 4096:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (4096 if hard < 0 else min(4096, hard), hard))


def check_file_limit(launched: int) -> None:
    """Refuse if this process may not open enough files to run so many agents. Call `set_up_process` first."""
    limit, needed = resource.getrlimit(resource.RLIMIT_NOFILE)[0], launched + _FILES_BESIDES_AGENTS
    if 0 <= limit < needed:
        raise Refusal(
            "up_failed",
            f"Running {counted(launched, 'launched agent')} takes at least {needed} open files, and the limit is "
            f"{limit}. Nothing was started. Raise the hard limit (`ulimit -Hn`, or LimitNOFILE in a systemd unit).",
        )


def watch_in_background(root: Root, stop: threading.Event, *listeners: Callable[[set[str]], None]) -> threading.Thread:
    """Start the process's one file watcher. Set `stop` and join the thread before exiting."""

    def watch() -> None:
        watcher, announced = Watcher(root, stop), False
        for rooms in watcher.changes():
            if watcher.polling_because and not announced:
                log.info("Polling the rooms, without file notifications: %s", watcher.polling_because)
                announced = True
            for listener in listeners:
                listener(rooms)

    thread = threading.Thread(target=watch, name="watcher", daemon=True)
    thread.start()
    return thread


def drain(news: "queue.SimpleQueue[T]", until: float | None) -> list[T]:
    """Return all that is queued, waiting for the first item until the monotonic time `until`, or for ever."""
    items = []
    with suppress(queue.Empty):
        items.append(news.get(timeout=None if until is None else max(0, until - time.monotonic())))
        while True:
            items.append(news.get_nowait())
    return items
