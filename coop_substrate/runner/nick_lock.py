"""Find out or take ownership of an agent's nick. Its user is a runner, or a terminal through its hooks."""

import os

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import Lock
from coop_substrate.system.process_table import ENDED, process_start_time
from coop_substrate.system.state_file import StateFormat

_TERMINAL = StateFormat(required={"session": str, "pid": int, "born": str})


def runner_lock(root: Root, nick: str) -> Lock:
    return Lock(root.agent_run_path(nick, "runner.lock"))


def runner_holder(root: Root, nick: str) -> tuple[int, str] | None:
    """Return the pid and description of the agent's runner, if any. It comes from a lock, so is never stale."""
    return runner_lock(root, nick).holder()


class Terminal:
    """A CLI's session, and the process that runs its hooks."""

    def __init__(self, session: str, pid: int, born: str) -> None:
        self.session = session
        self.pid = pid
        self.born = born

    def __str__(self) -> str:
        return f"the terminal session {self.session[:8]}, process {self.pid}"

    def is_alive(self) -> bool:
        try:
            os.kill(self.pid, 0)
        except (ProcessLookupError, PermissionError, OverflowError):
            return False
        born = process_start_time(self.pid)
        return born != ENDED and (born == self.born or not (born and self.born))


def terminal_file(root: Root, nick: str) -> str:
    return root.agent_run_path(nick, "terminal.json")


def live_terminal(root: Root, nick: str) -> Terminal | None:
    """Return the terminal that has the nick, if its process is still alive."""
    if not (stored := _TERMINAL.read_unless_damaged(terminal_file(root, nick))):
        return None
    terminal = Terminal(**stored)
    return terminal if terminal.pid > 0 and terminal.is_alive() else None


def save_terminal(root: Root, nick: str, terminal: Terminal) -> None:
    """Record that this terminal has the nick."""
    _TERMINAL.write(terminal_file(root, nick), vars(terminal), durable=False)


def is_live(root: Root, nick: str) -> bool:
    """Return whether a runner or a terminal has the nick."""
    return bool(runner_holder(root, nick) or live_terminal(root, nick))


def take_nick(root: Root, nick: str, holder: str) -> Lock:
    """Acquire and return the runner's lock. Refuses, naming the lock's owner, if the nick is in use."""
    if terminal := live_terminal(root, nick):
        raise Refusal("nick_in_use", f"{nick} is in use by {terminal}. Close that first.")
    root.make_agent_run_dir(nick)
    lock = runner_lock(root, nick)
    if not lock.acquire(0.1, holder=holder):
        pid, what = lock.holder() or (0, "another process")
        raise Refusal("nick_in_use", f"{nick} already has a runner: {what}, process {pid}. Stop that first.")
    return lock
