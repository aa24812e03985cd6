"""The terminal in which the demo's commands run, cut off from the user's own home and git settings."""

import errno
import os
import shlex
import signal
import subprocess
from collections.abc import Callable, Sequence

from coop_substrate.cli.streams import READER_GONE, OutputLost
from coop_substrate.formats.errors import Refusal
from coop_substrate.system.files import tail
from quartermaster.home.paths import QM_PROGRAM, Home

TIMEOUT = ("--timeout", "2m")


class Terminal:
    """Runs commands in the scratch home. It shows them and their output only if it can `narrate`."""

    def __init__(self, home: Home, narrate: Callable[[str], None] | None) -> None:
        self.home = home
        self.narrate = narrate
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("COOP_", "QM_", "GIT_"))}
        self.env |= {
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "XDG_CONFIG_HOME": str(home.path),  # Git looks there for ignore rules and attributes, whatever its config.
            "GIT_PAGER": "cat",
        }

    def explain(self, text: str) -> None:
        if self.narrate:
            print()
            self.narrate(f"# {text}")

    def qm(self, *arguments: str, status: int = 0, shown: bool = True) -> None:
        """Run a `qm` command. Raise Refusal unless it exits with `status`."""
        self._run("qm", QM_PROGRAM, arguments, status, shown)

    def git(self, *arguments: str, shown: bool = True) -> str:
        """Run a git command, and return its output unless that is shown. Raise Refusal if it fails."""
        return self._run("git", ["git"], arguments, 0, shown)

    def _run(self, name: str, program: Sequence[str], arguments: Sequence[str], status: int, shown: bool) -> str:
        line, output = shlex.join([name, *arguments]), None if shown and self.narrate else subprocess.PIPE
        if output is None:
            print(f"$ {line}", flush=True)
        ran = subprocess.run(
            [*program, *arguments], cwd=self.home.path, env=self.env, stdout=output, stderr=subprocess.STDOUT
        )
        if output is None and ran.returncode in (READER_GONE, -signal.SIGPIPE):  # As after `qm demo | head`.
            raise OutputLost(errno.EPIPE)
        said = (ran.stdout or b"").decode(errors="replace")
        if ran.returncode != status:
            log = tail(str(self.home.path / "up.log"))
            raise Refusal("demo_failed", f"`{line}` exited {ran.returncode}, not {status}.\n{said}{log}")
        return said.strip()
