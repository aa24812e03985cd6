"""Run `qm` on a real terminal."""

import os
import pty
import subprocess
from contextlib import suppress


def on_a_terminal(world, *arguments, **variables):
    """Return all that the command prints, with its colours."""
    ours, theirs = pty.openpty()
    env = world.env() | {"COLUMNS": "80", "TERM": "xterm"} | variables
    child = subprocess.Popen(["qm", *arguments], stdin=theirs, stdout=theirs, stderr=theirs, env=env)
    os.close(theirs)
    output = b""
    with suppress(OSError):
        while chunk := os.read(ours, 65536):
            output += chunk
    os.close(ours)
    assert child.wait() == 0
    return output.decode().replace("\r\n", "\n")
