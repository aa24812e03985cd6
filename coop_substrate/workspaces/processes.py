"""Mark the processes that are started in a workspace, and end them with it.

Children inherit the mark, whichever session they move to, and it depends only on the workspace's path. So nothing has
to be remembered across a crash, and a shell that the owner opens in that folder is never taken for the agent's.

The mark is a variable in the environment. Servers such as Redis and nginx overwrite theirs, so on Linux it is also the
soft limit on file locks, which the kernel hands down and does not enforce.
"""

import hashlib
import os
import resource
import signal
import sys
import time
from contextlib import suppress

from coop_substrate.roster.paths import Root
from coop_substrate.roster.projects import Workspace
from coop_substrate.system.process import STOP_GRACE_SECONDS

VARIABLE = "COOP_WORKSPACE_MARK"
_MARKS = range(1 << 30, 1 << 31)  # As a limit, too high to matter.
_RLIMIT_LOCKS = 10  # Which `resource` has no name for.


def mark(root: Root, workspace: Workspace) -> int:
    """Return the number that marks a workspace's processes."""
    digest = hashlib.sha256(os.fsencode(os.path.realpath(workspace.folder(root)))).digest()
    return _MARKS[int.from_bytes(digest) % len(_MARKS)]


def limits(root: Root, workspace: Workspace) -> dict[int, tuple[int, int]]:
    """Return the resource limits to start a workspace's process with."""
    if sys.platform != "linux" or resource.getrlimit(_RLIMIT_LOCKS)[1] != resource.RLIM_INFINITY:
        return {}
    return {_RLIMIT_LOCKS: (mark(root, workspace), resource.RLIM_INFINITY)}


def end(root: Root, workspace: Workspace) -> None:
    """End every process that a turn, setup or check started in a workspace: politely, then not."""
    number, started = mark(root, workspace), time.monotonic()
    asked: set[int] = set()
    while found := _marked(number):
        waited = time.monotonic() - started
        for pid in found if waited > STOP_GRACE_SECONDS else found - asked:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL if waited > STOP_GRACE_SECONDS else signal.SIGTERM)
        if waited > STOP_GRACE_SECONDS * 2:  # One that is stuck in the kernel dies when it comes out.
            return
        asked |= found
        time.sleep(0.05)


def _marked(number: int) -> set[int]:
    """Return the ids of the living processes that have this mark."""
    import psutil  # Slow to import, and absent from sandboxes.

    found = set()
    for pid in set(psutil.pids()) - {0, os.getpid()}:
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            has_limit = sys.platform == "linux" and process.rlimit(_RLIMIT_LOCKS)[0] == number
            if (has_limit or process.environ().get(VARIABLE) == str(number)) and process.status() != "zombie":
                found.add(pid)
    return found
