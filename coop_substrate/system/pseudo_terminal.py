"""Run an interactive program on a terminal of its own, relayed to ours.

The program never has our terminal, so it can't type into our shell from inside a sandbox. And if we are killed, its
terminal hangs up.
"""

import os
import select
import signal
import subprocess
import termios
import tty
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

from coop_substrate.system.files import write_all
from coop_substrate.system.signals import exiting_on_signals

_STDIN, _STDOUT = 0, 1
_POLL_SECONDS, _HANG_UP_SECONDS = 0.1, 3


def run_interactively(argv: Sequence[str], *, cwd: str, env: Mapping[str, str]) -> int:
    """Run the program until it exits, and return its exit status. Our stdin and stdout must be a terminal."""
    ours, its = os.openpty()
    settings = termios.tcgetattr(_STDIN)
    termios.tcsetattr(its, termios.TCSANOW, settings)

    def copy_size(*_: object) -> None:
        termios.tcsetwinsize(ours, termios.tcgetwinsize(_STDIN))

    copy_size()
    try:
        child = subprocess.Popen(argv, cwd=cwd, env=env, pass_fds=[its], preexec_fn=lambda: os.login_tty(its))
    except OSError:
        os.close(ours)
        raise
    finally:
        os.close(its)
    with ExitStack() as cleanup:
        cleanup.callback(_hang_up, ours, child)
        cleanup.callback(_restore, settings)
        cleanup.callback(signal.signal, signal.SIGWINCH, signal.signal(signal.SIGWINCH, copy_size))
        cleanup.enter_context(exiting_on_signals())
        tty.setraw(_STDIN, termios.TCSANOW)
        with suppress(OSError):  # One of the two terminals has closed.
            _relay(ours, child)
    return child.returncode


def _relay(terminal: int, child: "subprocess.Popen[bytes]") -> None:
    """Copy keys to the program and its output back, until it has exited and all of that is shown."""
    os.set_blocking(terminal, False)  # A long paste must not wait for a program that is waiting to write.
    keys = b""
    while True:
        has_exited = child.poll() is not None
        readable, writable, _ = select.select([terminal, _STDIN], [terminal] if keys else [], [], _POLL_SECONDS)
        if terminal in readable and (output := os.read(terminal, 65_536)):
            write_all(_STDOUT, output)
        elif has_exited:
            return
        if writable:
            keys = keys[os.write(terminal, keys) :]
        if _STDIN in readable:
            if not (typed := os.read(_STDIN, 65_536)):
                return
            keys += typed


def _restore(settings: list[object]) -> None:
    with suppress(termios.error):
        termios.tcsetattr(_STDIN, termios.TCSAFLUSH, settings)  # type: ignore[arg-type]


def _hang_up(terminal: int, child: "subprocess.Popen[bytes]") -> None:
    os.close(terminal)
    try:
        child.wait(_HANG_UP_SECONDS)
    except subprocess.TimeoutExpired:
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()
