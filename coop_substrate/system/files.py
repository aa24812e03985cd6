"""File primitives: locks, atomic writes, and safe reads of files that an agent could have swapped."""

import errno
import fcntl
import os
import stat
import time

from coop_substrate.formats.errors import Refusal

LOCK_TIMEOUT_SECONDS = 30.0
BRIEF_WAIT_SECONDS = 1.0  # For a caller that has other things to do. A sound writer needs a lock for far less.
DRAFT_NAME = r"\..+\.[0-9a-f]{8}\.tmp"  # How `write_atomic` names a file until it is complete.

_CHUNK_BYTES = 1 << 16
_LAST_WAIT_SECONDS = 0.1  # For a process that is stopping, and has waited in vain already.

_longest_wait_seconds = float("inf")


def open_plain(path: str, flags: int = os.O_RDONLY, mode: int = 0o644, *, dir_fd: int | None = None) -> int:
    """Open a regular file and return its descriptor. Raise OSError for a symlink or a pipe, without blocking."""
    fd = os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, mode, dir_fd=dir_fd)
    if not stat.S_ISREG(os.fstat(fd).st_mode):
        os.close(fd)
        raise OSError(errno.EINVAL, "it is not a plain file", path)
    return fd


def read_plain(path: str, most_bytes: int = 1 << 20) -> bytes:
    """Read up to `most_bytes` of a regular file, without following a symlink."""
    fd, chunks = open_plain(path), []
    try:  # A buffered file makes twice the system calls, and a job reads a hundred small files.
        while chunk := os.read(fd, min(most_bytes, _CHUNK_BYTES)):
            chunks.append(chunk)
            most_bytes -= len(chunk)
    finally:
        os.close(fd)
    return b"".join(chunks)


def decode(data: bytes, errors: str = "replace") -> str:
    """Decode text as editors save it: UTF-8 with or without a BOM, or UTF-16 with one. The BOM is dropped."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return data.decode("utf-16", "strict" if errors == "strict" else "replace").lstrip("\ufeff")
    return data.decode("utf-8", errors).lstrip("\ufeff")


def read_note(path: str) -> str:
    """Read a small text file, without its BOM or outer white space. Return "" if it is missing."""
    try:
        return decode(read_plain(path)).strip()
    except FileNotFoundError:
        return ""


def tail(path: str, most_bytes: int = 2_000) -> str:
    """Return the end of a file, starting with "…" if there is more. Return "" if it can't be read."""
    try:
        with open(open_plain(path), "rb") as file:
            start = max(0, os.fstat(file.fileno()).st_size - most_bytes)
            file.seek(start)
            return ("…" if start else "") + file.read(most_bytes).decode(errors="replace").strip()
    except OSError:
        return ""


def signature(path: str) -> tuple[int, int, int] | None:
    """Return a value that differs whenever the file is changed or replaced, or None if it is missing."""
    try:
        status = os.stat(path, follow_symlinks=True)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


def write_all(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(fd, rest) :]


def sync_folder(path: str) -> None:
    fd = os.open(path or ".", os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def write_atomic(
    path: str,
    content: bytes | str,
    *,
    mode: int = 0o644,
    durable: bool = True,
    dir_fd: int | None = None,
    replace: bool = True,
    owner: tuple[int, int] | None = None,
) -> None:
    """Write a file atomically: readers see the old content or the new, never a mixture.

    A symlink at `path` is replaced, not followed. Without `replace`, an existing file raises FileExistsError. `owner`
    is a uid and a gid.
    """
    folder, name = os.path.split(path)
    draft = os.path.join(folder, f".{name[:100]}.{os.urandom(4).hex()}.tmp")
    fd = open_plain(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=dir_fd)
    try:
        write_all(fd, content.encode() if isinstance(content, str) else content)
        if owner:
            os.fchown(fd, *owner)
        if durable:
            os.fsync(fd)
        if replace:
            os.replace(draft, path, src_dir_fd=dir_fd, dst_dir_fd=dir_fd)
        else:
            os.link(draft, path, src_dir_fd=dir_fd, dst_dir_fd=dir_fd, follow_symlinks=False)
            os.unlink(draft, dir_fd=dir_fd)
    except BaseException:
        os.unlink(draft, dir_fd=dir_fd)
        raise
    finally:
        os.close(fd)
    if durable:
        sync_folder(folder) if dir_fd is None else os.fsync(dir_fd)


def remove(path: str) -> None:
    """Delete a file if it is there."""
    try:
        os.unlink(path)
    except FileNotFoundError:
        return


def shorten_lock_waits() -> None:
    """Make every wait for a lock in this process brief, those under way too, so that it can stop promptly.

    Once one of them has been in vain the rest are shorter still, since any number of locks may be held.
    """
    global _longest_wait_seconds
    _longest_wait_seconds = BRIEF_WAIT_SECONDS


def flock(fd: int, timeout_seconds: float) -> bool:
    """Take the exclusive lock on `fd`. Return False if another process had it for the whole timeout."""
    global _longest_wait_seconds
    started_at = time.monotonic()
    pause_seconds = 0.0005
    while True:
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() - started_at >= min(timeout_seconds, _longest_wait_seconds):
                if timeout_seconds >= _longest_wait_seconds:
                    _longest_wait_seconds = _LAST_WAIT_SECONDS
                return False
            time.sleep(pause_seconds)
            pause_seconds = min(pause_seconds * 2, 0.008)
        else:
            return True


def lock_or_refuse(fd: int, path: str, *, hurried: bool = False) -> None:
    """Take the exclusive lock on `fd`, which is open on `path`. Raise Refusal (`busy`) after a long or a brief wait."""
    if not flock(fd, BRIEF_WAIT_SECONDS if hurried else LOCK_TIMEOUT_SECONDS):
        raise held_too_long(path)


def held_too_long(path: str) -> Refusal:
    return Refusal("busy", f"Another process has held {path} for too long. Try again.")


def is_locked(fd: int) -> bool:
    """Return whether another process has the exclusive lock on `fd`.

    If not, `fd` now has a shared lock that blocks others, so close it at once.
    """
    try:
        fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


class Lock:
    """An exclusive file lock that records its owner. The system releases it when the owner dies, however it dies."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._fd = -1

    def acquire(self, timeout_seconds: float = 0.0, *, holder: str = "") -> bool:
        """Take the lock, and record `holder` as its owner's description. Return False on timeout."""
        while True:
            fd = open_plain(self.path, os.O_RDWR | os.O_CREAT, 0o600)
            if not (flock(fd, timeout_seconds) or self._wait_out_shared_locks(fd)):
                os.close(fd)
                return False
            if os.fstat(fd).st_nlink:
                break
            os.close(fd)  # The last owner discarded this file, so it no longer excludes anyone.
        self._fd = fd
        if holder:
            os.ftruncate(fd, 0)
            write_all(fd, f"{os.getpid()} {holder}\n".encode())
        return True

    def _wait_out_shared_locks(self, fd: int) -> bool:
        """Keep trying for the lock while it has no owner, and return whether it was taken.

        A process that only calls `holder` takes a brief shared lock, which can last a while on a busy machine.
        """
        deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
        while not self.holder() and time.monotonic() < deadline:
            if flock(fd, 0.01):
                return True
        return False

    def release(self, *, discard: bool = False) -> None:
        """Release the lock. With `discard`, also delete its file."""
        if self._fd >= 0:
            if discard:
                remove(self.path)
            os.close(self._fd)
            self._fd = -1

    def is_in_place(self) -> bool:
        """Return whether the file that we have locked is still at its path. If not, it keeps nobody out."""
        try:
            return os.path.samestat(os.fstat(self._fd), os.lstat(self.path))
        except (FileNotFoundError, NotADirectoryError):
            return False

    def descriptors(self) -> tuple[int, ...]:
        """Return the lock's descriptors for `pass_fds`. A child that inherits them keeps the lock until it exits."""
        return (self._fd,) if self._fd >= 0 else ()

    def holder(self) -> tuple[int, str] | None:
        """Return the process id and description of the lock's owner, or None if it is free. Creates no file."""
        try:
            fd = open_plain(self.path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        try:
            if not is_locked(fd):
                return None
            pid, _, what = os.read(fd, 500).decode(errors="replace").strip().partition(" ")
            return (int(pid) if pid.isdecimal() else 0, what or "another process")
        finally:
            os.close(fd)

    def __enter__(self) -> "Lock":
        if not self.acquire(LOCK_TIMEOUT_SECONDS):
            raise held_too_long(self.path)
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
