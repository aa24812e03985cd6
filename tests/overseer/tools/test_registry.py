"""Who may call what, over the whole registry."""

import json
import subprocess
import sys
from typing import get_args

import pytest
from support.world import REPO
from typing_extensions import is_typeddict

from coop_substrate.formats.errors import Refusal
from quartermaster.tools import registry
from quartermaster.tools.action import Context
from quartermaster.tools.principal import AUDITOR, MCP_CLIENT, OWNER, RULES, SCRIPT, Principal, Role, Via
from quartermaster.tools.schemas import input_schema

READS = ["fleet", "assignments", "goal_show", "goal_list", "digest", "project_list", "changes", "diff", "workspace"]
READS += ["why"]
SIX = ["fleet", "delegate", "follow_up", "heard", "close_assignment", "assignments"]
BRAIN = Principal(Role.BRAIN, name="claude")
OWNERS_TERMS = {"check": "tests", "value": 5, "files": ["notes.txt"], "expect": "5m"}


def refusal(world, principal, name, **given):
    with pytest.raises(Refusal) as raised:
        registry.call(Context(world.overseer, principal), name, given)
    return raised.value


@pytest.mark.parametrize("name", registry.NAMES)
def test_an_action_has_its_name_a_description_and_a_typed_result(name):
    action = registry.find(name)
    assert action.name == name
    assert action.description.endswith(".")
    assert all(map(is_typeddict, get_args(action.result) or [action.result]))


@pytest.mark.parametrize("name", registry.offered_to(OWNER))
def test_the_manual_lists_each_of_the_owners_actions(name):
    assert f"`{name}`" in (REPO / "docs/scripting.md").read_text()


@pytest.mark.parametrize(
    ("principal", "names"),
    [
        (MCP_CLIENT, SIX),
        (SCRIPT, [*SIX, "tick"]),
        (BRAIN, [*SIX, "ask_owner", "note_agent", "doctor", "propose_plan"]),
        (Principal(Role.BRAIN_FOR_GOAL), ["fleet", "assignments", "ask_owner", "propose_plan"]),
        (Principal(Role.BRAIN_FOR_AGENT), ["fleet", "heard", "close_assignment", "assignments", "ask_owner"]),
        (Principal(Role.RULES), [*SIX, "accept"]),
        (AUDITOR, READS),
        (Principal(Role.AGENT), [*READS, "tick", "sweep", "journal_backup", "journal_reindex"]),
    ],
    ids=lambda value: value.role.value if isinstance(value, Principal) else "",
)
def test_each_caller_is_offered_just_its_own_actions(principal, names):
    assert list(registry.offered_to(principal)) == names


def test_the_registry_itself_refuses_the_auditor_every_change(world):
    changing = [name for name in registry.NAMES if not registry.find(name).reads_only]
    assert {refusal(world, AUDITOR, name).code for name in changing} == {"read_only"}


@pytest.mark.parametrize("principal", [MCP_CLIENT, BRAIN, SCRIPT], ids=lambda principal: principal.role.value)
@pytest.mark.parametrize("name", OWNERS_TERMS)
def test_only_the_owner_gives_the_owners_terms(world, principal, name):
    refused = refusal(world, principal, "delegate", agent="bee", request="x", **{name: OWNERS_TERMS[name]})
    assert refused.reason.startswith(f"{name}: extra inputs are not permitted.")
    assert f'"{name}"' not in json.dumps(input_schema(registry.find("delegate"), principal))


@pytest.mark.parametrize("principal", [MCP_CLIENT, BRAIN, SCRIPT, RULES], ids=lambda principal: principal.role.value)
def test_whoever_may_delegate_may_give_the_order_a_priority_and_a_reviewer(world, principal):
    world.add("rev")
    terms = {"after": world.ask(), "priority": "high", "reviewer": "rev"}
    row = registry.call(Context(world.overseer, principal), "delegate", {"agent": "bee", "request": "x", **terms})
    assert {name: row[name] for name in terms} == terms


def test_a_misspelling_is_not_corrected_to_a_hidden_argument(world):
    assert "check" not in refusal(world, MCP_CLIENT, "delegate", agent="bee", request="x", chek="tests").reason


def test_these_actions_are_closed_to_http():
    closed = registry.offered_to(OWNER).keys() - registry.offered_to(Principal(Role.OWNER, Via.HTTP)).keys()
    remotes = {"remote_add_matrix", "remote_add_agent_update", "remote_map", "remote_create_rooms", "remote_remove"}
    projects = {"project_add", "project_set", "project_remove"}
    assert closed == {
        "agent_attach",
        "agent_takeover",
        "agent_test",
        "journal_backup",
        "journal_key",
        "journal_prove",
        "prune",
        "web_token",
        *remotes,
        *projects,
    }


@pytest.mark.parametrize("name", ["agent_add", "agent_set"])
def test_only_these_settings_are_open_to_http(name):
    offered = input_schema(registry.find(name), Principal(Role.OWNER, Via.HTTP))["properties"]
    harmless = {"nick", "room", "role", "owns", "expect", "timeout", "turns_per_hour", "spend_per_day"}
    assert set(offered) == harmless | ({"preset"} if name == "agent_add" else set())


@pytest.mark.slow
def test_one_call_imports_no_other_action():
    script = (
        "import sys; from quartermaster.tools import registry; registry.find('assignments'); "
        "print([name for name in sys.modules if '.tools.owner' in name or 'master.desk' in name or 'delegate' in name])"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_python_calls_the_owners_actions_as_the_owner(world):
    assert world.qm.as_owner("pause", nick="bee") == {"ok": True, "paused": ["bee"]}
    assert world.sql("SELECT actor FROM events WHERE kind = 'paused'") == [("sam",)]


def test_python_takes_an_argument_that_is_called_action(world):
    assert world.qm.as_owner("agent_tick", nick="bee", action="stop")["ok"]


def test_python_is_refused_the_owners_actions_under_an_agents_nick(world, monkeypatch):
    monkeypatch.setenv("COOP_NICK", "bee")
    assert world.qm.as_owner("pause")["code"] == "not_the_owner"


def test_python_is_told_the_nearest_action(world):
    assert 'Did you mean "pause"?' in world.qm.as_owner("paws")["reason"]


def test_the_journal_is_backed_up_in_a_home_whose_settings_are_broken(world):
    world.configure("not toml")
    assert world.json("journal", "backup", "copy.db")["ok"]
