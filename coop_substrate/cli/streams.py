"""Guard stdout and stderr, so that a command whose output can't be written still tells the truth about what it did."""

import errno
import io
import os
import sys
from collections.abc import Callable

from coop_substrate.formats.errors import without_tokens
from coop_substrate.formats.text import printable

READER_GONE = 141  # What a shell reports for a program that SIGPIPE ended.
DONE_BUT_NOT_PRINTED = 74  # EX_IOERR. Not 1, which a script takes to mean that it may try again.


class OutputLost(BaseException):
    """A write to stdout failed. Whoever knows what the command came to fills that in as this passes.

    It is no Exception, so that nothing takes it for trouble with a file, or carries on printing to nobody.
    """

    def __init__(self, code: int | None) -> None:
        self.code = code or errno.EIO
        self.done = ""  # What took effect.
        self.refused = ""  # Why the command was refused.


class _Stdout(io.FileIO):
    def write(self, data: bytes, /) -> int:  # type: ignore[override]
        try:
            return super().write(data)
        except OSError as error:
            raise OutputLost(error.errno) from None


class _Stderr(io.FileIO):
    def write(self, data: bytes, /) -> int:  # type: ignore[override]
        text = bytes(data).decode("latin-1")  # A usage error repeats its arguments, and one may be a pasted token.
        try:
            if (hidden := without_tokens(text)) == text:
                return super().write(data)
            super().write(hidden.encode("latin-1"))
            return len(data)
        except OSError:  # There is nowhere left to say so, and a lost note must not fail the command.
            return len(data)


def _guarded(stream: object, raw: type[io.FileIO], descriptor: int) -> io.TextIOWrapper:
    """Return a replacement for a standard stream that writes through `raw`, and is buffered as the stream was."""
    if not isinstance(stream, io.TextIOWrapper):
        # It was closed. Writes must go on failing, and the next file that is opened must not get its number.
        if (placeholder := os.open(os.devnull, os.O_RDONLY)) != descriptor:
            os.dup2(placeholder, descriptor)
            os.close(placeholder)
        os.set_inheritable(descriptor, True)
    return io.TextIOWrapper(
        io.BufferedWriter(raw(descriptor, "w", closefd=False)),
        encoding=getattr(stream, "encoding", "utf-8"),
        errors="backslashreplace",
        line_buffering=getattr(stream, "line_buffering", True) or getattr(stream, "write_through", False),
    )


def run_guarded(command: Callable[[], object]) -> None:
    """Run a program's whole command. If stdout fails, say on stderr what came of it, and end the process."""
    if sys.stdout is sys.__stdout__:
        sys.stdout = _guarded(sys.stdout, _Stdout, 1)
    if sys.stderr is sys.__stderr__:
        sys.stderr = _guarded(sys.stderr, _Stderr, 2)
    try:
        try:
            command()
        except SystemExit:
            sys.stdout.flush()
            raise
        sys.stdout.flush()
    except OutputLost as lost:
        said, status = _verdict(lost)
        if said:
            print(printable(said), file=sys.stderr, flush=True)
        os._exit(status)  # The usual way out would flush stdout again.


def _verdict(lost: OutputLost) -> tuple[str, int]:
    """Return what to say on stderr, and the exit status. A reader that only left early, as `head` does, is no news."""
    reader_gone = lost.code == errno.EPIPE
    why = "its reader has gone" if reader_gone else "it is closed" if lost.code == errno.EBADF else ""
    trouble = f"Could not write to stdout: {why or os.strerror(lost.code).lower()}."
    if lost.refused:
        return "\n".join(filter(None, [lost.done, lost.refused])), 1
    if lost.done:
        status = READER_GONE if reader_gone else DONE_BUT_NOT_PRINTED
        return f"{trouble} The command was carried out all the same:\n{lost.done}", status
    return ("", READER_GONE) if reader_gone else (f"{trouble} The output is incomplete.", 1)
