"""`qm assignments --all` prints closed work without holding it all, and prints what the action returns."""

import gc
import re
import sys
from datetime import timedelta

import pytest
import time_machine

from quartermaster.cli import output
from quartermaster.fold import Assignment
from quartermaster.tools.assignments import Arguments, list_assignments


@pytest.fixture
def history(world):
    """a-1 is open. The rest were closed in two goes, and not in the order of their ids."""
    for _ in range(5):
        world.ask()
    for ids in (("a-5", "a-4"), ("a-3", "a-2")):
        for id in ids:
            world.say("bee", f"[{id}] done: fine")
        world.qm.fleet()
        world.time += timedelta(minutes=1)
    return world


@pytest.mark.parametrize("given", [{}, {"limit": 3}, {"limit": 9}, {"window": 6}, {"agent": "bee"}, {"since": "90s"}])
def test_the_command_lists_what_the_action_does(history, given):
    flags = [str(part) for name, value in given.items() for part in (f"--{name}", value)]
    whole = list_assignments(history.overseer, Arguments(include_closed=True, **given))
    with time_machine.travel(history.time, tick=False):
        assert history.json("assignments", "--all", *flags) == whole


def test_the_table_has_the_latest_close_first(history):
    lines = history.cli("assignments", "--all").stdout.splitlines()
    assert [line.split()[0] for line in lines[:6]] == ["ID", "a-1", "a-3", "a-2", "a-5", "a-4"]


def test_closed_work_is_folded_one_at_a_time(history):
    held = []

    def count(work, row):
        held.append(sum(type(thing) is Assignment for thing in gc.get_objects()))

    gc.collect()
    before = sum(type(thing) is Assignment for thing in gc.get_objects())
    list_assignments(history.overseer, Arguments(include_closed=True), take_closed=count)
    assert len(held) == 4
    assert max(held) - before <= 2


def test_a_terminal_s_table_is_the_same_in_batches(monkeypatch, capsys):
    def printed():
        output.table(("ID", "Request"), [("a-1", "short"), ("a-2", "long " * 40), ("a-1000", "last")])
        return [line.rstrip() for line in re.sub(r"\x1b\[[0-9;]*m", "", capsys.readouterr().out).splitlines()]

    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    whole = printed()
    monkeypatch.setattr(output, "ROWS_AT_ONCE", 1)
    assert printed() == whole
