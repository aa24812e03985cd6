"""A token may add a coding agent by a preset's name, and can choose nothing about what it runs or may do."""

import pytest

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.members import load_roster
from coop_substrate.roster.runtime_kinds import CLI_PROGRAMS
from quartermaster.tools import registry
from quartermaster.tools.action import Context
from quartermaster.tools.principal import OWNER, Principal, Role, Via

TOKEN = Principal(Role.OWNER, Via.HTTP)


def add(world, principal=TOKEN, action="agent_add", **given):
    return registry.call(Context(world.overseer, principal), action, {"nick": "ann"} | given)


def refusal_of(world, *who, **given):
    with pytest.raises(Refusal) as refused:
        add(world, *who, **given)
    assert load_roster(world.home.coop).find("ann") is None
    return refused.value.code


@pytest.mark.parametrize("preset", CLI_PROGRAMS)
def test_a_preset_runs_its_own_program_in_its_own_home_and_can_be_granted_nothing(world, preset):
    agent = add(world, preset=preset)
    shown = {name: agent[name] for name in ("runtime", "command", "args", "allowed_tools", "prompts", "dir")}
    own_home = world.home.coop.home("ann")
    assert shown == {
        "runtime": preset,
        "command": None,
        "args": [],
        "allowed_tools": [],
        "prompts": "deny",
        "dir": own_home,
    }


@pytest.mark.parametrize("preset", ["acp", "command", "attached", "", "/bin/sh"])
def test_only_a_named_preset_is_taken(world, preset):
    assert refusal_of(world, preset=preset) == "bad_setting"


@pytest.mark.parametrize("setting", ["runtime", "command", "args", "dir", "prompts", "permission_mode"])
@pytest.mark.parametrize(("principal", "code"), [(TOKEN, "host_only"), (OWNER, "bad_setting")])
def test_a_preset_takes_no_setting_of_the_host(world, principal, code, setting):
    assert refusal_of(world, principal, preset="claude", **{setting: "ask"}) == code


def test_an_existing_agent_can_not_be_turned_into_a_preset(world):
    assert refusal_of(world, TOKEN, "agent_set", nick="bee", preset="claude") == "bad_argument"
