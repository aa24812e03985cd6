"""Killing an action at a chosen change to the disk."""

import itertools
import os
import signal
import traceback
from functools import partial

import pytest


def killed_at(step, action):
    """Run `action` in a child that is killed at that change to the disk. False if it finished first."""
    steps = itertools.count()

    def dying(real, *arguments, **options):
        if next(steps) == step:
            if real.__name__ == "write":
                real(arguments[0], arguments[1][: len(arguments[1]) // 2])
            os.kill(os.getpid(), signal.SIGKILL)
        return real(*arguments, **options)

    def run():
        for name in ("write", "replace", "rename", "link", "unlink", "mkdir"):
            setattr(os, name, partial(dying, getattr(os, name)))
        action()

    return is_killed(run)


def is_killed(action):
    """Run `action` in a child, and return whether that ended by SIGKILL. Otherwise it must have succeeded."""
    if not (pid := os.fork()):
        status = 1
        try:
            os.fsync = lambda fd: None  # A kill, unlike a power cut, loses nothing unsynced.
            action()
            status = 0
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


forks = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
