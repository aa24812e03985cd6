"""The demo's script. It runs real commands in a scratch home and shows their output."""

import shutil
import tempfile
import time
from collections.abc import Callable
from typing import Any

from coop_substrate.membership.enrol import add_member
from coop_substrate.runner.nick_lock import runner_holder
from quartermaster.api import Quartermaster
from quartermaster.demo import shop
from quartermaster.demo.agents import settings_for
from quartermaster.demo.terminal import TIMEOUT, Terminal
from quartermaster.home.create import create_home
from quartermaster.home.paths import Home

_PROGRAMS = {"counter": "counts words", "sieve": "finds primes, slowly", "converter": "converts units"}


def run_demo(*, keep: bool, narrate: Callable[[str], None] | None) -> dict[str, Any]:
    """Run the tour in a scratch home with `qm up` running, and return the final list of assignments.

    `narrate` prints a heading. Without it the tour prints nothing.
    """
    home = Home(tempfile.mkdtemp(prefix="qm-demo-"))
    terminal = Terminal(home, narrate)
    try:
        _set_up(home)
        with terminal.qm_up():
            while not all(runner_holder(home.coop, nick) for nick in _PROGRAMS):
                terminal.require_qm_up()
                time.sleep(0.05)
            _play(terminal)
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
        add_member(home.coop, nick, {**settings_for(nick), "role": role})
    add_member(home.coop, "archivist", {"role": "is switched off"})


def _play(terminal: Terminal) -> None:
    terminal.explain("Four agents in a scratch folder, with `qm up` running them. No model is involved.")
    terminal.qm("agent", "list")
    terminal.explain("Each request gets an id, such as a-1. This agent finishes at once.")
    terminal.qm("delegate", "counter", "the commonest words in northstar.md", "--wait", *TIMEOUT)
    terminal.explain("One is slow, one needs an answer, and one is switched off.")
    terminal.qm("delegate", "sieve", "count the primes below 1000000", "--expect", "2s")
    terminal.qm("delegate", "converter", "convert 451 Fahrenheit")
    terminal.qm("delegate", "archivist", "box up last year", "--expect", "2s")
    terminal.qm("wait", "a-3", *TIMEOUT, status=3)
    terminal.qm("answer", "a-3", "Celsius")
    terminal.qm("wait", "a-3", *TIMEOUT)
    terminal.explain("The slow one is chased, which means asked for news. It is not killed, and its result counts.")
    terminal.qm("wait", "a-2", *TIMEOUT)
    terminal.qm("show", "a-2")
    terminal.explain("A misspelled name is refused, not guessed.")
    terminal.qm("delegate", "countr", "add these up", status=1)
    if shop.has_git():
        shop.play(terminal)
    else:
        terminal.explain("The sweep says what is late, and how it knows.")
        terminal.qm("sweep")
    terminal.explain("All of this is recorded in the journal, which anyone with a copy can check.")
    terminal.qm("journal", "verify")
