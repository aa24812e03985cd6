"""Move bytes to and from a program's pipes on threads, so that neither it nor its caller ever waits for the other."""

import os
import queue
import select
import threading
from collections.abc import Callable
from contextlib import suppress

from coop_substrate.system.files import write_all

_CHUNK_BYTES = 1 << 20  # As much as a pipe can hold.


class Reader:
    """A thread that hands all that comes out of a pipe to `take`, until the pipe ends or it is detached."""

    def __init__(self, fd: int, take: Callable[[bytes], None]) -> None:
        self._fd: int | None = fd
        self._take: Callable[[bytes], None] | None = take
        self._reading = threading.Lock()
        os.set_blocking(fd, False)
        self._thread = threading.Thread(target=self._run, args=(fd,), daemon=True)
        self._thread.start()

    def detach(self, patience_seconds: float) -> None:
        """Wait so long for the pipe's end, hand over what it still holds, and discard whatever comes later."""
        self._thread.join(patience_seconds)
        with self._reading:
            self._read()
            self._take = None

    def _run(self, fd: int) -> None:
        readable = select.poll()
        readable.register(fd, select.POLLIN)
        while self._fd is not None and readable.poll():
            with self._reading:
                self._read()
        os.close(fd)

    def _read(self) -> None:
        with suppress(BlockingIOError):
            if self._fd is None or not (chunk := os.read(self._fd, _CHUNK_BYTES)):
                self._fd = None
            elif self._take:
                self._take(chunk)


class Writer:
    """A thread that writes what it is given to a pipe. What a closed pipe can't take is dropped."""

    def __init__(self, fd: int) -> None:
        self._chunks: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        threading.Thread(target=self._run, args=(fd,), daemon=True).start()

    def write(self, chunk: bytes) -> None:
        self._chunks.put(chunk)

    def close(self) -> None:
        """Close the pipe once all that came before is written."""
        self._chunks.put(None)

    def _run(self, fd: int) -> None:
        with suppress(BrokenPipeError):
            while (chunk := self._chunks.get()) is not None:
                write_all(fd, chunk)
        os.close(fd)
