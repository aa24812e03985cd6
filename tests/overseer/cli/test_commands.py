import importlib
import json
import os
import re
import subprocess

import pytest
from typer.main import get_command

from quartermaster.cli.commands import app
from quartermaster.cli.main import FAST_START_COMMANDS


@pytest.mark.parametrize(
    "line",
    [
        "room say desk hi",
        "close a-1 --cancel",
        "delegate bee x",
        "follow-up a-1 x",
        "agent set bee --unsigned",
        "init --owner bee2",
    ],
)
def test_an_agent_cannot_act_as_the_owner(world, line):
    world.ask()
    before = world.footprint()
    assert world.json(*line.split(), env={"COOP_NICK": "bee"}, status=1)["code"] == "not_the_owner"
    assert world.footprint() == before


@pytest.mark.slow
def test_the_home_is_found_by_flag_then_variable_then_folder(world, monkeypatch):
    def home(*arguments, **env):
        ran = subprocess.run(["qm", "status", "--json", *arguments], env=os.environ | env, capture_output=True)
        return json.loads(ran.stdout).get("home")

    assert home("--home", str(world.path), QM_HOME="/nowhere") == str(world.path)
    monkeypatch.chdir(world.log().parent)
    assert (home(), home(QM_HOME="/nowhere")) == (str(world.path), None)


@pytest.mark.slow
def test_the_shell_completes_nicks_and_ids(world):
    world.ask()
    world.coop("bee", "ask", "--gate", "money", "Pay?")
    world.cli("schedule", "add", "0 9 * * *", "bee", "file them")
    world.inbox()
    for words, expected in [
        ("qm delegate b", "bee"),
        ("qm show a", "a-1"),
        ("qm ass", "assignments"),
        ("qm delegate bee more --after a", "a-1"),
        ("qm answer q", "q-1"),
        ("qm schedule remove s", "s-1"),
    ]:
        env = world.env() | {"_QM_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        assert subprocess.run(["qm"], env=env, capture_output=True, text=True).stdout.split() == [expected]


def test_every_command_has_json_and_an_example():
    def leaves(command):
        below = getattr(command, "commands", None)
        return [leaf for one in below.values() for leaf in leaves(one)] if below else [command]

    for command in leaves(get_command(app)):
        assert "Example: " in command.epilog
        assert any("--json" in parameter.opts for parameter in command.params)


@pytest.mark.parametrize("module", FAST_START_COMMANDS)
def test_the_commands_with_a_quick_start_are_where_it_looks_for_them(module):
    declared = importlib.import_module(f"quartermaster.cli.{module}").app.registered_commands
    assert set(FAST_START_COMMANDS[module]) <= {command.name for command in declared}


def test_an_agent_cannot_stop_the_fleet(world):
    assert world.json("down", env={"COOP_NICK": "bee"}, status=1)["code"] == "not_the_owner"


def test_the_help_starts_with_the_everyday_commands(world):
    assert "Every day:\n  delegate " in world.cli("--help").stdout


def test_the_help_lists_each_command_once(world):
    listed = re.findall(r"(?m)^  ([a-z][a-z-]+)  ", world.cli("--help").stdout)
    assert sorted(listed) == sorted(get_command(app).commands)


def test_the_help_fits_80_columns(world):
    assert max(map(len, world.cli("--help").stdout.splitlines())) <= 80
