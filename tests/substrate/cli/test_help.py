import argparse
import re
import sys

import pytest

from coop_substrate.cli.main import build_parser

# Prints the modules of the standard library that `coop` loads, beyond those that the named ones do.
FURTHER_MODULES = """
import sys, {}
before = set(sys.modules)
from coop_substrate.cli.main import program
program()
print(sorted(name for name in sys.modules.keys() - before if not name.startswith("coop_substrate")), flush=True)
"""
BOTH_NEED = "argparse, atexit, collections.abc, contextlib, errno, fcntl, gc, importlib, io"


def listed(world):
    return re.findall(r"(?m)^  ([a-z]+)  ", world.coop("bee", "--help"))


def test_help_lists_every_command_once(world):
    (commands,) = (action for action in build_parser()._actions if isinstance(action, argparse._SubParsersAction))
    assert sorted(listed(world)) == sorted(commands.choices)


def test_help_lists_the_everyday_commands_first(world):
    assert listed(world)[:3] == ["reply", "say", "read"]


def test_a_mistyped_command_is_answered_with_every_name(world):
    assert "sandbox" in world.coop("bee", "sya", status=2)


@pytest.mark.parametrize(
    ("arguments", "needs"),
    [
        (("say", "bee", "hello", "--key", "k"), "zlib, hmac"),
        (("hook", "tool", "--cli", "claude"), "json"),
    ],
)
def test_the_frequent_commands_load_only_what_they_need(world, arguments, needs):
    world.coop("bee", "read")  # From then on, a post looks for lines that it has crossed.
    script = FURTHER_MODULES.format(f"{BOTH_NEED}, {needs}")
    ran = world.run(sys.executable, "-c", script, *arguments, nick="bee", input='{"session_id": "s1"}')
    assert ran.stdout.splitlines()[-1] == "[]"


@pytest.mark.parametrize("columns", [50, 140])
def test_help_fills_the_terminals_width(world, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    lines = world.coop("bee", "say", "--help").splitlines()
    assert columns - 45 < max(map(len, lines)) <= columns
