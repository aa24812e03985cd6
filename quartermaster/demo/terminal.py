"""The terminal in which the demo's commands run, cut off from the user's own home and git settings."""

import errno
import os
import shlex
import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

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
        self._log = home.path / "up.log"
        self._server: subprocess.Popen[bytes] | None = None
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("COOP_", "QM_", "GIT_"))}
        self.env |= {
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "XDG_CONFIG_HOME": str(home.path),  # Git looks there for ignore rules and attributes, whatever its config.
            "GIT_PAGER": "cat",
        }

    @contextmanager
    def qm_up(self) -> Iterator[None]:
        """Run `qm up` until the block ends. If it exits before that, the command that is running fails at once."""
        with open(self._log, "w") as log:
            up = [*QM_PROGRAM, "up", "--no-web"]
            self._server = subprocess.Popen(up, cwd=self.home.path, env=self.env, stdout=log, stderr=log)
        try:
            yield
        finally:
            self._server.terminate()
            self._server.wait()
            self._server = None

    def require_qm_up(self) -> None:
        """Raise Refusal, with the end of its log, if `qm up` was started and has exited."""
        if self._server and (status := self._server.poll()) is not None:
            raise Refusal("demo_failed", f"`qm up` exited {status} before the demo was over.\n{tail(str(self._log))}")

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
        with subprocess.Popen(
            [*program, *arguments], cwd=self.home.path, env=self.env, stdout=output, stderr=subprocess.STDOUT
        ) as ran:
            try:
                said = self._wait_for(ran)
            finally:
                ran.kill()
        if output is None and ran.returncode in (READER_GONE, -signal.SIGPIPE):  # As after `qm demo | head`.
            raise OutputLost(errno.EPIPE)
        if ran.returncode != status:
            log = tail(str(self._log))
            raise Refusal("demo_failed", f"`{line}` exited {ran.returncode}, not {status}.\n{said}{log}")
        return said.strip()

    def _wait_for(self, command: subprocess.Popen[bytes]) -> str:
        """Wait for a command to end, and return the output that was captured. Raise Refusal if `qm up` exits first."""
        while True:
            self.require_qm_up()
            with suppress(subprocess.TimeoutExpired):
                return (command.communicate(timeout=0.2)[0] or b"").decode(errors="replace")
