"""What every kind of isolation shares: the `Sandbox` that it produces, and running system tools."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import one_line


@dataclass(frozen=True)
class Sandbox:
    """How to run a command inside an agent's sandbox."""

    argv: Sequence[str]  # Goes before the agent's own command line.
    env: dict[str, str]
    stop_argv: Sequence[str] = ()  # Ends what runs inside, where a signal to our child does not reach it.
    owner: tuple[int, int] | None = None  # The uid and gid that it runs as, if they are not ours.


@dataclass(frozen=True)
class Mount:
    """A path of the host's, and where a sandbox sees it."""

    source: str
    target: str
    is_writable: bool = False

    def for_bwrap(self) -> list[str]:
        return ["--bind" if self.is_writable else "--ro-bind", self.source, self.target]


def no_isolation(why: str) -> Refusal:
    return Refusal("no_isolation", why)


def run_tool(*argv: str, timeout_seconds: float = 120) -> str:
    """Run a system tool and return its output. If it fails, refuse with its error message."""
    try:
        ran = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=timeout_seconds
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise no_isolation(f"{argv[0]} could not be run: {getattr(error, 'strerror', 'it timed out')}") from None
    if ran.returncode:
        raise no_isolation(f"{argv[0]} failed: {one_line(ran.stderr[-600:], 500)}")
    return ran.stdout
