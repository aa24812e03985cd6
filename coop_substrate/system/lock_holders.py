"""Find out from the system which processes keep a file locked. They need not be ours, or have left a name."""

import os
from contextlib import suppress

from coop_substrate.formats.text import one_line
from coop_substrate.system.files import flock, open_plain, read_note


def stays_locked(path: str, seconds: float) -> bool:
    """Return whether the file's lock can't be had within so many seconds. One that can't be opened is not locked."""
    try:
        fd = open_plain(path)
    except OSError:
        return False
    try:
        return not flock(fd, seconds)
    finally:
        os.close(fd)


def holders_of(path: str) -> dict[int, str]:
    """Describe each visible process that has the file's lock, by its id.

    Only Linux tells a holder from a process that waits for the lock. Elsewhere, both are listed.
    """
    import psutil  # Slow to import, and absent from sandboxes.

    holders, real_path = {}, os.path.realpath(path)
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if any(file.path == real_path and _may_hold(process.pid, file.fd) for file in process.open_files()):
                stopped = ", which is stopped" if process.status() == psutil.STATUS_STOPPED else ""
                holders[process.pid] = f"process {process.pid} ({one_line(' '.join(process.cmdline()), 80)}){stopped}"
    return holders


def _may_hold(pid: int, fd: int) -> bool:
    details = read_note(f"/proc/{pid}/fdinfo/{fd}")
    return "FLOCK" in details or not os.path.isdir("/proc/self/fdinfo")
