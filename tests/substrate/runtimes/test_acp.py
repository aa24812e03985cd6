"""The settings of the ACP runtimes."""

import json
import shlex
import shutil

import pytest
from support.manual_examples import example
from support.world import needs

from coop_substrate import isolation
from coop_substrate.mesh.processes import is_a_cli
from coop_substrate.runtimes.registry import cli_for
from coop_substrate.runtimes.runtime import NEW_CONVERSATION


def launch(world, **settings):
    root, member = world.home.coop, world.add("coder", **settings)
    return cli_for(root, member).launch(root, member, "Do it.", NEW_CONVERSATION, live=True)


@pytest.mark.slow
def test_the_manuals_examples_add_agents(world, tmp_path):
    (tmp_path / "shop").mkdir(), (tmp_path / "blog").mkdir()
    for line in example("acp", "qm agent add").replace("~/src", str(tmp_path)).splitlines():
        world.cli(*shlex.split(line)[1:])
    assert [world.json("agent", "show", nick)["runtime"] for nick in ("gem", "kim")] == ["gemini", "acp"]


def test_plain_acp_needs_a_command(world):
    assert "--runtime acp needs --command" in world.cli("agent", "add", "coder", "--runtime", "acp", status=1).stderr


def test_an_agent_cannot_be_changed_to_plain_acp_without_a_command(world):
    assert "no command" in world.cli("agent", "set", "bee", "--runtime", "acp", status=1).stderr


@pytest.mark.parametrize("runtime", ["gemini", "opencode", "qwen", "acp"])
def test_an_acp_agent_asks_its_owner_by_default(world, runtime):
    assert world.add("coder", runtime=runtime, command="agent").asks_owner


@pytest.mark.parametrize(
    ("runtime", "mode", "warns"),
    [
        ("gemini", "yolo", True),
        ("opencode", "auto-edit", False),
        ("acp", "agent-full-access", True),
        ("acp", "shy", False),
    ],
)
def test_a_mode_that_turns_prompts_off_is_warned_of(world, runtime, mode, warns):
    assert bool(world.add("coder", runtime=runtime, command="agent", permission_mode=mode).warning()) == warns


def test_the_owners_arguments_follow_the_presets(world):
    argv = launch(world, runtime="gemini", command="npx gemini", args=["--skip-trust"]).argv
    assert argv == ["npx", "gemini", "--acp", "--approval-mode", "default", "--skip-trust"]


def test_the_owners_opencode_permissions_outrank_the_presets(world, monkeypatch):
    monkeypatch.setenv("OPENCODE_PERMISSION", '{"edit": "deny"}')
    permissions = json.loads(launch(world, runtime="opencode").env["OPENCODE_PERMISSION"])
    assert (permissions["edit"], permissions["bash"]) == ("deny", {"*": "ask"})


def test_opencode_still_asks_if_the_owners_permissions_are_not_json(world, monkeypatch):
    monkeypatch.setenv("OPENCODE_PERMISSION", "deny")
    assert json.loads(launch(world, runtime="opencode").env["OPENCODE_PERMISSION"])["bash"] == {"*": "ask"}


@pytest.mark.slow
@pytest.mark.parametrize(("runtime", "is_given"), [("gemini", True), ("claude", False)])
def test_a_sandbox_is_given_an_acp_agents_key_only_if_it_runs_that_agent(live, runtime, is_given):
    needs(shutil.which("bwrap"), "bubblewrap")
    member = live.add("coder", runtime=runtime, isolation="bwrap")
    sandbox = isolation.prepare_sandbox(live.home.coop, member, {"GEMINI_API_KEY": "made-up"})
    assert ("GEMINI_API_KEY" in sandbox.env) == is_given


def test_a_program_whose_name_only_starts_like_a_runtimes_is_no_cli():
    programs = ["acp", "acpid", "gemini-server", "qwen3-serve", "opencode", "codex-x86_64-un"]
    assert list(filter(is_a_cli, programs)) == ["opencode", "codex-x86_64-un"]
