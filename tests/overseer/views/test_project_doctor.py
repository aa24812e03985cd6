"""What the doctor, `qm agent add` and `qm init` say of projects, and of agents that need one."""

import shlex
import shutil

import pytest
from support.repositories import git, make_repository
from typer.testing import CliRunner

from quartermaster.cli.commands import app

pytestmark = pytest.mark.slow


@pytest.fixture
def shop(tmp_path):
    return make_repository(tmp_path / "my shop", {"web/index.html": ""})


def findings(world, check):
    return [found for found in world.json("doctor", status=None)["findings"] if found["check"] == check]


def add(world, nick, folder):
    return world.json("agent", "add", nick, "--command", "true", "--dir", str(folder))


def run_fix(world, fix):
    for command in fix.split(" && "):
        words = shlex.split(command)[1:]
        world.cli(*words[2:] if words[0] == "--home" else words)


class TestAProgramWithARelativePath:
    """In a project it starts at the workspace, and not at the agent's own folder."""

    @pytest.fixture(autouse=True)
    def project(self, world, shop):
        world.cli("project", "add", "shop", str(shop))

    def add(self, world, script_in=None, mode=0o755):
        if script_in:
            (script_in / "work.sh").write_text("#!/bin/sh\n")
            (script_in / "work.sh").chmod(mode)
        return world.json(
            "agent", "add", "ann", "--command", "./work.sh", "--dir", str(world.path), "--project", "shop"
        )

    def test_one_in_the_repository_is_no_problem(self, world, shop):
        assert "note" not in self.add(world, shop)
        assert findings(world, "program") == []

    def test_one_that_is_only_in_the_agents_folder_is_warned_of(self, world, shop):
        assert "commit the program, or give its full path" in self.add(world, world.path)["note"]
        assert f"{shop}/work.sh does not exist" in findings(world, "program")[0]["text"]

    def test_one_that_the_setup_may_make_is_no_problem(self, world):
        world.cli("project", "set", "shop", "--setup", "make work.sh")
        assert "note" not in self.add(world)

    def test_the_one_to_make_executable_is_the_repositorys(self, world, shop):
        self.add(world, shop, 0o644)
        assert findings(world, "program")[0]["fix"] == f"chmod +x '{shop}/work.sh'"


class TestASharedFolder:
    def test_the_first_agent_is_not_warned_of(self, world, shop):
        assert "warning" not in add(world, "ann", shop)

    def test_the_second_is_warned_of_with_the_fix(self, world, shop):
        add(world, "ann", shop)
        assert (
            f"qm project add my-shop '{shop}' && qm agent set ann --project my-shop"
            in add(world, "bob", shop)["warning"]
        )

    def test_two_folders_of_one_checkout_count_as_one(self, world, shop):
        add(world, "ann", shop)
        assert "ann, bob share" in add(world, "bob", shop / "web")["warning"]

    def test_the_doctors_fix_ends_the_warning(self, world, shop):
        add(world, "ann", shop), add(world, "bob", shop)
        run_fix(world, findings(world, "shared_folder")[0]["fix"])
        assert findings(world, "shared_folder") == []

    def test_a_project_that_exists_is_offered(self, world, shop):
        world.cli("project", "add", "store", str(shop))
        add(world, "ann", shop)
        assert add(world, "bob", shop)["warning"].endswith(
            ": qm agent set ann --project store && qm agent set bob --project store"
        )

    def test_in_a_plain_folder_the_fix_is_another(self, world, tmp_path):
        (tmp_path / "plain").mkdir()
        add(world, "ann", "plain")
        assert add(world, "bob", "plain")["warning"].endswith(": qm agent set bob --dir DIR")

    def test_programs_in_the_home_are_left_in_peace(self, world):
        add(world, "ann", world.path)
        assert "warning" not in add(world, "bob", world.path)


class TestAProject:
    @pytest.fixture(autouse=True)
    def added(self, world, shop):
        world.cli("project", "add", "shop", str(shop))

    def test_a_sound_one_is_ok(self, world):
        assert [found["level"] for found in findings(world, "project")] == ["ok"]

    @pytest.mark.parametrize(
        ("line", "flag"),
        [
            ('check = "tests"', "--check-command"),
            ('reviewer = "nobody"', "--reviewer"),
            ('land = "push"', "--remote"),
            ('land = "auto"', "--land ask"),
        ],
    )
    def test_a_mistake_made_by_hand_is_a_problem_with_its_fix(self, world, line, flag):
        with open(world.home.coop.config, "a") as config:
            config.write(line + "\n")
        assert [(found["level"], flag in found["fix"]) for found in findings(world, "project")] == [("problem", True)]

    def test_a_target_that_has_gone(self, world, shop):
        git(shop, "branch", "-m", "trunk")
        assert findings(world, "project")[0]["fix"].endswith("project set shop --target BRANCH")

    def test_a_checkout_that_has_gone(self, world, shop):
        shutil.rmtree(shop)
        assert findings(world, "project")[0]["fix"].endswith("project set shop --path PATH")

    def test_a_host_without_git(self, world, monkeypatch, tmp_path):
        monkeypatch.setenv("PATH", str(tmp_path))
        assert "not on PATH" in findings(world, "project")[0]["text"]

    def test_an_agents_project_that_does_not_exist(self, world):
        world.set_member("bee", project="shoe")
        assert [found["agent"] for found in findings(world, "project") if found["level"] == "problem"] == ["bee"]


class TestAnIsolatedAuthorsReviewer:
    @pytest.fixture
    def added(self, world, shop):
        add(world, "judge", shop)
        world.cli("project", "add", "shop", str(shop), "--reviewer", "judge")
        return world.json("agent", "add", "ann", "--command", "true", "--project", "shop", "--isolation", "bwrap")

    def test_one_with_no_sandbox_is_warned_of_when_the_author_is_added(self, added):
        assert "would run the code of ann outside the sandbox" in added["warning"]

    def test_the_doctors_fix_ends_the_warning(self, world, added):
        run_fix(world, findings(world, "project")[0]["fix"])
        assert [found["level"] for found in findings(world, "project")] == ["ok"]
        assert "judge reviews shop" in world.json("agent", "set", "judge", "--isolation", "none")["warning"]

    def test_an_attached_one_can_only_be_replaced(self, world, added):
        warning = world.json("project", "set", "shop", "--reviewer", "bee")["warning"]
        assert warning.endswith("qm project set shop --reviewer NICK")


class TestInitInARepository:
    def init(self, home):
        return CliRunner().invoke(app, ["--home", str(home), "init", "--yes"]).stdout

    def test_it_shows_the_command_that_makes_a_project(self, shop, tmp_path, monkeypatch):
        monkeypatch.chdir(shop)
        assert f"qm --home {tmp_path}/fleet project add my-shop '{shop}'" in self.init(tmp_path / "fleet")

    def test_it_says_that_a_home_inside_it_rules_that_out(self, shop, monkeypatch):
        monkeypatch.chdir(shop)
        assert "make the home outside it" in self.init(shop)
