"""The demo's script. It runs real commands in a scratch home and shows their output."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.membership.enrol import add_member
from coop_substrate.runner.nick_lock import runner_holder
from coop_substrate.system.files import tail
from quartermaster.api import Quartermaster
from quartermaster.home.create import create_home
from quartermaster.home.paths import QM_PROGRAM, Home

_PROGRAMS = {"counter": "counts words", "sieve": "finds primes, slowly", "converter": "converts units"}


class _Tour:
    """A runner of `qm` commands in the scratch home, with optional narration."""

    def __init__(self, home: Home, narrate: Callable[[str], None] | None) -> None:
        self.home = home
        self.narrate = narrate
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("COOP_", "QM_"))}

    def explain(self, text: str) -> None:
        if self.narrate:
            print()
            self.narrate(f"# {text}")

    def qm(self, *arguments: str, status: int = 0) -> None:
        """Run a `qm` command. Raise Refusal unless it exits with `status`."""
        if self.narrate:
            print(f"$ qm {shlex.join(arguments)}", flush=True)
        output = None if self.narrate else subprocess.DEVNULL
        ran = subprocess.run(
            [*QM_PROGRAM, *arguments], cwd=self.home.path, env=self.env, stdout=output, stderr=subprocess.STDOUT
        )
        if ran.returncode != status:
            log = tail(str(self.home.path / "up.log"))
            raise Refusal("demo_failed", f"`qm {shlex.join(arguments)}` exited {ran.returncode}, not {status}.\n{log}")


def run_demo(*, keep: bool, narrate: Callable[[str], None] | None) -> dict[str, Any]:
    """Run the tour in a scratch home with `qm up` running, and return the final list of assignments.

    `narrate` prints a heading. Without it the tour prints nothing.
    """
    home = Home(tempfile.mkdtemp(prefix="qm-demo-"))
    tour = _Tour(home, narrate)
    try:
        _set_up(home)
        with open(home.path / "up.log", "w") as log:
            server = subprocess.Popen([*QM_PROGRAM, "up"], cwd=home.path, env=tour.env, stdout=log, stderr=log)
        try:
            while server.poll() is None and not all(runner_holder(home.coop, nick) for nick in _PROGRAMS):
                time.sleep(0.05)
            _play(tour)
        finally:
            server.terminate()
            server.wait()
        with Quartermaster.open(home.path) as quartermaster:
            return {
                **quartermaster.assignments(include_closed=True),
                "home": str(home.path) if keep else None,
            }
    finally:
        if not keep:
            shutil.rmtree(home.path)


def _set_up(home: Home) -> None:
    create_home(home, owner="you")
    with home.config.open("a") as config:
        config.write('tick_every = "0.5s"\n')
    for nick, role in _PROGRAMS.items():
        command = shlex.join([sys.executable, "-m", "quartermaster.demo.agents", nick])
        add_member(
            home.coop,
            nick,
            {"runtime": "command", "command": command, "dir": ".", "role": role},
        )
    add_member(home.coop, "archivist", {"role": "is switched off"})


def _play(tour: _Tour) -> None:
    timeout = ("--timeout", "1m")
    tour.explain("A scratch home with four agents, and `qm up` running. No model is involved.")
    tour.qm("agent", "list")
    tour.explain("One finishes. Its own `done` closes the assignment.")
    tour.qm("delegate", "counter", "the commonest words in northstar.md", "--wait", *timeout)
    tour.explain("One is slow, one needs an answer, and one is switched off.")
    tour.qm("delegate", "sieve", "count the primes below 1000000", "--expect", "2s")
    tour.qm("delegate", "converter", "convert 451 Fahrenheit")
    tour.qm("delegate", "archivist", "box up last year", "--expect", "2s")
    tour.qm("wait", "a-3", *timeout, status=3)
    tour.qm("answer", "a-3", "Celsius")
    tour.qm("wait", "a-3", *timeout)
    tour.explain("The slow one is chased, never killed or replaced, and its result counts.")
    tour.qm("wait", "a-2", *timeout)
    tour.qm("show", "a-2")
    tour.explain("A name that is not quite anybody's is refused, not guessed.")
    tour.qm("delegate", "countr", "add these up", status=1)
    tour.explain("The sweep says what is late, and how it knows.")
    tour.qm("sweep")
    tour.explain("Anyone with the journal can check it.")
    tour.qm("journal", "verify")
