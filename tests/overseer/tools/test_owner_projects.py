"""Adding, changing and removing projects, and giving an agent one."""

import json
import tomllib

import pytest
from support.remote_world import join_agent_update, service, unhurried  # noqa: F401
from support.repositories import git, make_repository

from quartermaster.tools import registry

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A repository that no test changes. Its default branch is `trunk`."""
    path = make_repository(tmp_path_factory.mktemp("repositories") / "shop")
    git(path, "branch", "-m", "trunk")
    git(path, "branch", "release")
    return path


@pytest.fixture
def added(world, shop):
    world.cli("project", "add", "shop", str(shop))
    return world


def stored(world):
    return tomllib.loads((world.path / "coop/coop.toml").read_text()).get("projects", {})


def recorded(world):
    return [
        json.loads(data)
        for (data,) in world.sql("SELECT json_remove(data, '$.changes') FROM events WHERE kind = 'project_configured'")
    ]


def refused(world, *arguments):
    """Run a command that must be refused and change nothing, and return the refusal."""

    def state():
        return world.footprint(), world.home.config.read_text(), (world.path / "coop/coop.toml").read_text()

    before = state()
    result = world.json(*map(str, arguments), status=1)
    assert state() == before
    return result


class TestAdding:
    def test_the_target_is_the_repositorys_default_branch(self, added, shop):
        assert stored(added) == {"shop": {"path": str(shop), "target": "trunk"}}

    def test_a_folder_inside_the_checkout_stands_for_the_checkout(self, world, shop):
        (shop / "empty").mkdir(exist_ok=True)
        assert world.json("project", "add", "shop", str(shop / "empty"))["path"] == str(shop)

    def test_every_setting_is_stored(self, world, tmp_path):
        path = make_repository(tmp_path / "other")
        git(path, "remote", "add", "hub", str(path))
        git(path, "fetch", "hub")
        world.configure_table("checks", tests="true")
        settings = {"target": "main", "setup": "npm ci", "setup_timeout": "1m", "check": "tests", "reviewer": "bee"}
        settings |= {"land": "push", "remote": "hub", "after_push": "gh pr create", "keep": "2d"}
        world.cli(
            "project",
            "add",
            "other",
            str(path),
            *(f"--{key.replace('_', '-')}={value}" for key, value in settings.items()),
        )
        assert stored(world)["other"] == {"path": str(path), **settings}

    def test_it_is_recorded_without_its_command_lines(self, world, shop):
        world.cli("project", "add", "shop", str(shop), "--setup", "KEY=secret make", "--check-command", "secret")
        settings = {"path": str(shop), "target": "trunk", "check": "shop"}
        settings |= dict.fromkeys(("setup", "check_command"), "(not recorded)")
        assert recorded(world) == [{"project": "shop", "change": "added", "settings": settings}]

    def test_a_check_is_defined_by_its_command(self, world, shop):
        world.cli("project", "add", "shop", str(shop), "--check", "tests", "--check-command", "pytest -q")
        assert world.home.load_config().checks["tests"].command == "pytest -q"

    def test_another_check_of_that_name_is_not_overwritten(self, world, shop):
        world.configure_table("checks", shop="make all")
        assert refused(world, "project", "add", "shop", shop, "--check-command", "true")["code"] == "name_taken"

    @pytest.mark.parametrize(
        ("flags", "code"),
        [
            ("--target nowhere", "no_target"),
            ("--target trunk~0", "no_target"),
            ("--check tests", "unknown_check"),
            ("--reviewer nobody", "unknown_agent"),
            ("--remote hub", "unknown_remote"),
            ("--land push", "unknown_remote"),
            ("--land auto", "unguarded_project"),
            ("--land sometimes", "bad_setting"),
            ("--keep forever", "bad_duration"),
            ("--setup 'open", "bad_setting"),
            ("--check-command 'open", "bad_setting"),
            ("--check-command true --target nowhere", "no_target"),
        ],
    )
    def test_a_setting_that_cannot_work_is_refused(self, world, shop, flags, code):
        assert refused(world, "project", "add", "shop", shop, *flags.split())["code"] == code

    def test_an_empty_path_is_refused(self, world):
        assert "at least 1 character, not 0" in refused(world, "project", "add", "shop", "")["reason"]

    def test_a_plain_folder_is_refused(self, world, tmp_path):
        (tmp_path / "plain").mkdir()
        assert refused(world, "project", "add", "shop", "plain")["code"] == "not_a_repository"

    def test_a_repository_with_no_commit_is_refused(self, world, tmp_path):
        git(tmp_path, "init", "new")
        assert "no commit" in refused(world, "project", "add", "shop", "new")["reason"]

    def test_a_checkout_that_holds_the_home_is_refused(self, world):
        make_repository(world.path)
        assert refused(world, "project", "add", "shop", world.path)["code"] == "home_in_project"

    def test_a_name_is_taken_whatever_its_case(self, added, shop):
        assert refused(added, "project", "add", "SHOP", shop)["code"] == "name_taken"

    def test_a_name_is_never_a_path(self, world, shop):
        assert refused(world, "project", "add", "../shop", shop)["code"] == "bad_name"


class TestChanging:
    def test_an_empty_value_removes_a_setting(self, added):
        added.cli("project", "set", "shop", "--setup", "make")
        added.cli("project", "set", "SHOP", "--setup", "")
        assert "setup" not in stored(added)["shop"]

    def test_an_empty_target_is_the_default_branch_again(self, added):
        added.cli("project", "set", "shop", "--target", "release")
        assert added.json("project", "set", "shop", "--target", "")["target"] == "trunk"

    def test_the_last_guard_of_an_auto_project_stays(self, added):
        added.cli("project", "set", "shop", "--land", "auto", "--reviewer", "bee")
        assert refused(added, "project", "set", "shop", "--reviewer", "")["code"] == "unguarded_project"

    def test_its_own_check_gets_a_new_command_and_keeps_its_timeout(self, added):
        added.configure_table("checks.tests", command="make", timeout="1h")
        added.cli("project", "set", "shop", "--check", "tests")
        added.cli("project", "set", "shop", "--check-command", "pytest")
        assert tomllib.loads(added.home.config.read_text())["checks"] == {
            "tests": {"command": "pytest", "timeout": "1h"}
        }

    def test_an_empty_check_command_takes_its_check_away(self, added):
        added.cli("project", "set", "shop", "--check-command", "true")
        assert added.json("project", "set", "shop", "--check-command", "")["check"] is None

    def test_a_new_command_for_a_shared_check_names_the_other_project(self, added, shop):
        added.cli("project", "set", "shop", "--check-command", "make")
        added.cli("project", "add", "other", str(shop), "--check", "shop")
        assert "that of other" in added.json("project", "set", "shop", "--check-command", "pytest")["warning"]

    def test_a_setting_that_is_as_it_was_records_nothing(self, added):
        added.cli("project", "set", "shop", "--target", "trunk")
        assert len(recorded(added)) == 1


class TestRemoving:
    def test_it_leaves_the_settings(self, added):
        added.cli("project", "remove", "shop")
        assert stored(added) == {}

    def test_the_requests_and_schedules_that_name_it_are_listed(self, added):
        added.cli("delegate", "bee", "Then this", "--after", added.ask(), "--project", "shop")
        added.cli("schedule", "add", "0 9 * * *", "bee", "Tidy up", "--project", "shop")
        assert "a-2, s-1" in added.json("project", "remove", "shop")["warning"]

    def test_one_that_an_agent_names_stays(self, added):
        added.cli("agent", "set", "bee", "--project", "shop")
        assert refused(added, "project", "remove", "shop")["agents"] == ["bee"]


class TestAnAgentsProject:
    def test_it_is_stored_as_the_project_spells_it(self, added):
        assert added.json("agent", "add", "ann", "--command", "true", "--project", "SHOP")["project"] == "shop"

    def test_the_fleet_names_it(self, added):
        added.cli("agent", "set", "bee", "--project", "shop")
        assert "project shop" in added.cli("fleet").stdout

    def test_an_unknown_one_is_refused(self, added):
        assert refused(added, "agent", "set", "bee", "--project", "shoe")["candidates"] == ["shop"]

    def test_a_far_agent_is_refused_one(self, live, service, shop):  # noqa: F811
        join_agent_update(live, service)
        live.cli("project", "add", "shop", str(shop))
        assert refused(live, "agent", "set", "bee", "--project", "shop")["code"] == "far_agent"

    def test_a_far_agent_is_given_no_work_in_one(self, live, service, shop):  # noqa: F811
        service.make_room("bee", "Bee")
        join_agent_update(live, service)
        live.cli("project", "add", "shop", str(shop))
        assert refused(live, "delegate", "bee", "Add a cart", "--project", "shop")["code"] == "far_agent"

    def test_removing_a_reviewer_says_what_is_left_without_one(self, added):
        added.cli("project", "set", "shop", "--reviewer", "bee")
        assert "qm project set shop --reviewer" in added.json("agent", "remove", "bee")["note"]


def test_only_the_owner_on_the_host_sees_a_projects_command_lines(added):
    added.cli("project", "set", "shop", "--setup", "KEY=secret make")
    added.overseer.refresh()
    rows = [added.json("project", "list"), registry.read(added.overseer, "project_list")]
    assert [row["projects"][0]["setup"] for row in rows] == ["KEY=secret make", "(not shown)"]


def test_a_slash_line_from_a_room_adds_none(world, shop):
    assert "on the host" in world.tell(f"/project add shop {shop}")
