"""Attaching changes no other setting of a project's, and detaching gives back its bytes."""

import itertools
import json
import shutil
import subprocess
import tomllib

import pytest
import tomlkit
from support.world import needs

from coop_substrate.runner.terminal import attach

POLICIES = [
    "",
    'shell_environment_policy.inherit = "core"\n',
    'shell_environment_policy.set.MINE = "1"\nmodel = "m"\nshell_environment_policy.inherit = "core"\n',
    'shell_environment_policy.set = { MINE = "1" }  # mine\n',
    'shell_environment_policy = { inherit = "core" }\n',
    '[shell_environment_policy]\nset.MINE = "1"\ninherit = "core"\n',
    '[shell_environment_policy.set]\n[tui]\nx = 1\n[shell_environment_policy]\ninherit = "core"\n',
    '[shell_environment_policy.other]\nx = 1\n[tui]\nx = 1\n[shell_environment_policy]\ninherit = "core"\n',
]
SANDBOXES = [
    "features.hooks = true\n",
    "sandbox_workspace_write.network_access = true\n",
    'sandbox_workspace_write = { writable_roots = [\n  "/mine", # mine\n] }\n',
    "[sandbox_workspace_write]\nwritable_roots = []",
]


def layout(policy, sandbox):
    """Return a config with both, and a top-level setting after whichever of them have no header."""
    parts = sorted((policy, sandbox, 'sandbox_mode = "read-only"\n'), key=lambda part: part.startswith("["))
    return "".join(parts)


LAYOUTS = list(itertools.starmap(layout, itertools.product(POLICIES, SANDBOXES)))
DOTTED = layout(POLICIES[1], SANDBOXES[0])


@pytest.fixture
def config(tmp_path):
    (tmp_path / ".codex").mkdir()
    return tmp_path / ".codex/config.toml"


def apply(world, cli=None):
    root = world.home.coop
    attach.apply_plan(root, "bee", attach.plan(root, "bee", cli, str(world.path.parent)))


def leaves(table, keys=()):
    """Return every value in the settings, with the keys that lead to it. A list gives one for each item."""
    if isinstance(table, dict):
        return {leaf for key, value in table.items() for leaf in leaves(value, (*keys, key))}
    return {(keys, item) for item in table} if isinstance(table, list) else {(keys, table)}


def not_ours(world, text):
    return {
        (keys, value)
        for keys, value in leaves(tomllib.loads(text))
        if keys[-1] != "COOP_NICK" and not str(value).startswith(world.home.coop.path)
    }


@pytest.mark.slow
@pytest.mark.parametrize("theirs", LAYOUTS, ids=range(len(LAYOUTS)))
class TestEachLayout:
    def test_attach_adds_ours_and_changes_no_other_setting(self, world, config, theirs):
        config.write_text(theirs)
        apply(world, "codex")
        assert tomllib.loads(config.read_text())["shell_environment_policy"]["set"]["COOP_NICK"] == "bee"
        assert not_ours(world, config.read_text()) == leaves(tomllib.loads(theirs))

    def test_detach_gives_back_the_bytes(self, world, config, theirs):
        config.write_bytes(saved := theirs.replace("\n", "\r\n").encode())
        apply(world, "codex"), apply(world, "codex"), apply(world)
        assert config.read_bytes() == saved

    def test_detach_keeps_a_setting_that_was_added_since(self, world, config, theirs):
        config.write_text(theirs)
        apply(world, "codex")
        config.write_text("later = 1\n" + config.read_text())
        apply(world)
        assert leaves(tomllib.loads(config.read_text())) == leaves(tomllib.loads("later = 1\n" + theirs))


def test_detach_keeps_a_comment_that_was_added_since(world, config):
    config.write_text('model = "m"\n')
    apply(world, "codex")
    config.write_text("# Ask before changing this.\n" + config.read_text())
    apply(world)
    assert config.read_text().strip() == '# Ask before changing this.\nmodel = "m"'


def test_detach_keeps_the_owners_empty_lists(world, tmp_path):
    (tmp_path / ".claude").mkdir()
    (settings := tmp_path / ".claude/settings.local.json").write_text(theirs := '{"permissions":{"allow":[]},"env":{}}')
    apply(world, "claude"), apply(world)
    assert settings.read_text() == theirs


@pytest.fixture
def moved_by_the_release(world, config):
    """Release 0.1.0 added plain tables to the document, which put `sandbox_mode` under one of them."""
    config.write_text(DOTTED)
    apply(world, "codex")
    ours, document = tomllib.loads(config.read_text()), tomlkit.parse(DOTTED)
    document["sandbox_workspace_write"] = {}
    first, *others = ours["sandbox_workspace_write"]["writable_roots"]
    document["sandbox_workspace_write"]["writable_roots"] = [first]
    document["sandbox_workspace_write"]["writable_roots"].extend(others)
    document["shell_environment_policy"]["set"] = {}
    document["shell_environment_policy"]["set"].update(ours["shell_environment_policy"]["set"])
    config.write_text(document.as_string())
    assert "sandbox_mode" not in tomllib.loads(config.read_text())


def test_detach_gives_back_a_file_whose_settings_the_release_moved(world, config, moved_by_the_release):
    apply(world)
    assert config.read_text() == DOTTED


def test_attaching_again_puts_back_the_settings_that_the_release_moved(world, config, moved_by_the_release):
    apply(world, "codex")
    assert not_ours(world, config.read_text()) == leaves(tomllib.loads(DOTTED))


def test_a_file_in_utf_16_is_refused_and_left_alone(world, config):
    config.write_bytes(saved := DOTTED.encode("utf-16"))
    assert "UTF-16" in world.json("agent", "attach", "bee", "--to", "codex", "--yes", status=1)["reason"]
    assert config.read_bytes() == saved


@pytest.mark.slow
class TestWorktrees:
    @pytest.fixture(autouse=True)
    def checkouts(self, tmp_path):
        needs(shutil.which("git"), "git")
        script = (
            "git init -q main && git init -q --separate-git-dir elsewhere.git apart && cd main && "
            "git -c user.name=a -c user.email=a@b commit -q --allow-empty -m one && "
            "git worktree add -q ../linked && mkdir ../linked/src"
        )
        subprocess.run(["sh", "-c", script], cwd=tmp_path, check=True)

    @pytest.mark.parametrize("folder", ["linked", "linked/src"])
    @pytest.mark.parametrize("cli", ["claude", "codex"])
    def test_a_linked_one_is_refused(self, world, tmp_path, cli, folder):
        refused = world.json("agent", "attach", "new", "--to", cli, "--dir", folder, "--yes", status=1)
        assert "linked git worktree" in refused["reason"]
        assert not (tmp_path / folder / f".{cli}").exists()
        assert not world.rooms.roster.find("new")

    @pytest.mark.parametrize("folder", ["main", "apart"])
    def test_any_other_checkout_is_attached(self, world, tmp_path, folder):
        world.cli("agent", "attach", "bee", "--to", "claude", "--dir", folder, "--yes")
        assert json.loads((tmp_path / folder / ".claude/settings.local.json").read_text())["env"]["COOP_NICK"] == "bee"
