"""Look up a process: in /proc where there is one, and otherwise, as on macOS, with `ps`."""

import os
import time

from coop_substrate.system.files import read_note

ENDED = "ended"


def has_proc() -> bool:
    return os.path.exists("/proc/self/stat")


def _ps(pid: int, *columns: str) -> str:
    import subprocess  # A hook on Linux starts sooner without it.

    argv = ["ps", *(f"-o{column}=" for column in columns), "-p", str(pid)]
    env = os.environ | {"LC_ALL": "C", "TZ": "UTC"}
    return subprocess.run(argv, capture_output=True, text=True, env=env).stdout.strip()


def process_start_time(pid: int) -> str:
    """Return a process's start time, which tells it from a later one with the same id.

    It is in clock ticks with /proc, else in epoch milliseconds. It is ENDED for a zombie, and empty if unknown.
    """
    try:
        if has_proc():
            state, *fields = read_note(f"/proc/{pid}/stat").rpartition(")")[2].split()
            return ENDED if state == "Z" else fields[18]
        import calendar

        state, started = _ps(pid, "stat", "lstart").split(maxsplit=1)
        return ENDED if state.startswith("Z") else str(calendar.timegm(time.strptime(started)) * 1000)
    except (OSError, IndexError, ValueError):
        return ""


def program_and_parent(pid: int) -> tuple[str, int] | None:
    """Return the name of a process's program and its parent's id. None if it can't be seen."""
    try:
        if has_proc():
            before, _, after = read_note(f"/proc/{pid}/stat").rpartition(")")
            return before.partition("(")[2], int(after.split()[1])
        parent, _, path = _ps(pid, "ppid", "comm").partition(" ")
        return os.path.basename(path.strip()), int(parent)
    except (OSError, IndexError, ValueError):
        return None
