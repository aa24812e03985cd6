"""Let a command clean up after itself when it is terminated, as it does on Ctrl-C."""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def exiting_on_signals() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into SystemExit inside the block. Use it on the main thread."""
    with ExitStack() as handlers:
        for number in (signal.SIGTERM, signal.SIGHUP):
            handlers.callback(signal.signal, number, signal.signal(number, lambda number, _: sys.exit(128 + number)))
        yield
