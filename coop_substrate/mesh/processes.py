"""Identify the process that a session or a lock belongs to, and check whether it is still running."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator
from typing import NamedTuple

from coop_substrate.roster.runtime_kinds import CLI_PROGRAMS
from coop_substrate.runner.nick_lock import process_start_time
from coop_substrate.system.files import read_note


class ProcessId(NamedTuple):
    """A process, identified by host, pid and start time so that a reused pid is not mistaken for it."""

    host: str
    pid: int
    started: int  # In agent-chat's units: clock ticks on Linux, epoch milliseconds elsewhere. 0 is unknown.

    @classmethod
    def of(cls, pid: int) -> "ProcessId":
        return cls(socket.gethostname(), pid, _start_time(pid))

    def is_here(self) -> bool:
        return self.host == socket.gethostname()

    def is_gone(self) -> bool:
        """Return whether the process has ended.

        Age plays no part. A process on another machine can't be checked, so it never counts as ended.
        """
        if not self.is_here():
            return False
        try:
            os.kill(self.pid, 0)
        except PermissionError:
            pass
        except (ProcessLookupError, OverflowError):
            return True
        if self.pid <= 0 or process_start_time(self.pid) == "ended":
            return True
        return bool(self.started) and _start_time(self.pid) not in (0, self.started)


def _has_proc() -> bool:
    return os.path.exists("/proc/self/stat")


def _ps(pid: int, columns: str) -> str:
    try:
        argv = ["ps", "-o", columns, "-p", str(pid)]
        return subprocess.run(argv, capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"}).stdout.strip()
    except OSError:
        return ""


def _start_time(pid: int) -> int:
    try:
        return int(process_start_time(pid) if _has_proc() else time.mktime(time.strptime(_ps(pid, "lstart="))) * 1000)
    except ValueError:
        return 0


def ancestors() -> Iterator[tuple[int, str]]:
    """Yield the pid and program of this process's parent, of its parent, and so on, while they are visible."""
    pid = os.getppid()
    while pid > 1:
        try:
            if _has_proc():
                before, _, after = read_note(f"/proc/{pid}/stat").rpartition(")")
                program, parent = before.partition("(")[2], int(after.split()[1])
            else:
                number, _, path = _ps(pid, "ppid=,comm=").partition(" ")
                program, parent = os.path.basename(path.strip()), int(number)
        except (OSError, IndexError, ValueError):
            return
        yield pid, program
        pid = parent


def is_a_cli(program: str) -> bool:
    """Return whether a process of this name is a coding agent's CLI. Two of them add their platform to the name."""
    return program in CLI_PROGRAMS or program.startswith(("claude", "codex"))


def session_pid() -> int:
    """Return the pid of the process that lasts as long as this terminal session.

    That is the parent, except under Claude Code and Codex. They run each command in a new shell, so it is the CLI.
    """
    if any(name.startswith(("CLAUDECODE", "CLAUDE_CODE_SESSION", "CODEX_")) for name in os.environ):
        for pid, program in ancestors():
            if is_a_cli(program):
                return pid
    return os.getppid()
