"""Identify the process that a session or a lock belongs to, and check whether it is still running."""

import os
import socket
from collections.abc import Iterator
from typing import NamedTuple

from coop_substrate.roster.runtime_kinds import CLI_PROGRAMS
from coop_substrate.system.process_table import ENDED, process_start_time, program_and_parent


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
        if self.pid <= 0 or process_start_time(self.pid) == ENDED:
            return True
        return bool(self.started) and _start_time(self.pid) not in (0, self.started)


def _start_time(pid: int) -> int:
    return int(started) if (started := process_start_time(pid)).isdecimal() else 0


def ancestors() -> Iterator[tuple[int, str]]:
    """Yield the pid and program of this process's parent, of its parent, and so on, while they are visible."""
    pid = os.getppid()
    while pid > 1 and (found := program_and_parent(pid)):
        yield pid, found[0]
        pid = found[1]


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
