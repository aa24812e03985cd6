import argparse
import re
import sys

import pytest

from coop_substrate.cli.main import build_parser

MODULES_AFTER = (
    "import sys; from coop_substrate.cli.main import main; main(); "
    "print(sorted({'typing', 'dataclasses', 'pathlib'} & sys.modules.keys() - before))"
)


def listed(world):
    return re.findall(r"(?m)^  ([a-z]+)  ", world.coop("bee", "--help"))


def test_help_lists_every_command_once(world):
    (commands,) = (action for action in build_parser()._actions if isinstance(action, argparse._SubParsersAction))
    assert sorted(listed(world)) == sorted(commands.choices)


def test_help_lists_the_everyday_commands_first(world):
    assert listed(world)[:3] == ["reply", "say", "read"]


def test_a_mistyped_command_is_answered_with_every_name(world):
    assert "sandbox" in world.coop("bee", "sya", status=2)


@pytest.mark.parametrize("arguments", [("say", "bee", "hello"), ("hook", "tool", "--cli", "claude")])
def test_the_frequent_commands_load_no_heavy_module(world, arguments):
    script = "import sys; before = set(sys.modules); " + MODULES_AFTER
    ran = world.run(sys.executable, "-c", script, *arguments, nick="bee", input='{"session_id": "s1"}')
    assert ran.stdout.splitlines()[-1] == "[]"
