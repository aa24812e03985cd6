"""The host commits what is left at `done`, and checks just that commit."""

import pytest
from support.changes import Shop
from support.repositories import branches, files_at, git, write

from coop_substrate.formats.errors import Refusal
from quartermaster.tools import registry
from quartermaster.tools.action import Context
from quartermaster.tools.principal import Principal, Role

pytestmark = pytest.mark.slow


def test_the_close_records_a_commit_in_the_agents_name(shop):
    change = shop.change(shop.make({"cart.py": "pass\n"}))
    shown = git(shop.repository, "show", "-s", "--format=%an%n%s%n%(trailers)", change.commit)
    assert shown.split("\n") == ["bee", "Add cart.py", "Quartermaster-Assignment: a-1"]
    assert shop.world.row()["commit"] == change.commit
    assert shop.world.verify()


def test_later_commits_of_a_change_are_numbered_as_revisions(shop):
    shop.make({"bad": "x"}), shop.done("a-1", {"bad": None, "cart.py": "1"})
    shop.world.cli("redo", "a-1", "Again"), shop.done("a-2", {"cart.py": "2"})
    subjects = git(shop.repository, "log", "--format=%s", f"main..{shop.change().commit}")
    assert subjects.split("\n") == ["Revision 3: Add bad", "Revision 2: Add bad", "Add bad"]


def test_work_with_no_check_is_committed_too(world):
    shop = Shop(world, check="")
    change = shop.change(shop.make({"cart.py": "pass\n"}))
    assert "cart.py" in files_at(shop.repository, change.commit)
    assert not world.row()["checked"]


def test_a_file_that_the_commit_lacks_cannot_make_the_check_pass(world):
    shop = Shop(world, check="test -e helper.local")
    shop.make({"helper.local": "x", "cart.py": "pass\n"})
    assert "the check tests failed" in world.texts()[-1]
    assert world.row()["outcome"] is None


def test_the_setup_runs_before_the_check(world):
    shop = Shop(world, check="test -e built.local", setup="touch built.local")
    assert shop.state(shop.make({"cart.py": "pass\n"})) == "ready"


def test_a_change_that_breaks_the_setup_goes_back(world):
    Shop(world, setup="test ! -e deps || { echo no such package; exit 1; }").make({"deps": "x"})
    assert "no such package" in world.texts()[-1]


def test_a_failed_check_is_fixed_in_the_same_workspace(shop):
    shop.make({"bad": "x", "cart.py": "pass\n"})
    shop.done("a-1", {"bad": None})
    assert "cart.py" in files_at(shop.repository, shop.change().commit)
    assert shop.state() == "ready"


def test_work_that_changed_nothing_is_accepted_unreviewed_and_says_so(world):
    shop = Shop(world, reviewer="rev")
    assert shop.done(world.ask("Is there a cart?"), {}) == []
    assert world.row()["accepted"]
    assert "having changed nothing" in shop.notices()[0]
    assert branches(shop.repository) == ["main"]


def test_a_reviewer_that_was_named_reviews_even_that(shop):
    assert shop.done(shop.world.ask("Is there a cart?", reviewer="rev"), {}) == ["a-2"]


def test_what_the_owner_accepts_is_committed(shop):
    write(shop.folder(shop.world.ask()), {"cart.py": "pass\n"})
    shop.world.say("bee", "[a-1] That should do it.")
    shop.world.cli("close", "a-1", "--accept")
    assert "cart.py" in files_at(shop.repository, shop.change().commit)


def test_a_brain_cannot_close_a_change_on_prose(world):
    Shop(world, check="")
    world.ask()
    place = world.say("bee", "[a-1] That should do it.")
    context = Context(world.overseer, Principal(Role.MCP_CLIENT))
    with pytest.raises(Refusal, match="Only its agent's done"):
        registry.call(context, "close_assignment", {"id": "a-1", "message": place})


def test_a_folder_that_is_no_longer_a_repository_is_refused(shop):
    (shop.repository / ".git").rename(shop.repository / "gone")
    assert shop.world.qm.delegate("bee", "Add a cart")["code"] == "not_a_repository"


def test_an_unknown_project_is_refused(shop):
    assert shop.world.json("delegate", "bee", "x", "--project", "shp", status=1)["code"] == "unknown_project"


def test_a_request_can_name_a_project_for_an_agent_that_has_none(shop):
    shop.world.cli("delegate", "rev", "Add a cart", "--project", "shop")
    assert (shop.world.row()["project"], shop.world.row()["check"]) == ("shop", "tests")


def test_the_projects_reviewer_is_not_given_its_work(world):
    Shop(world, reviewer="ann")
    assert world.qm.delegate("ann", "Add a cart")["code"] == "own_work"


def test_an_attached_agent_is_told_its_folder(shop):
    assert str(shop.folder(shop.world.ask())) in shop.world.texts()[0]


def test_a_retry_with_the_same_key_is_the_same_change(shop):
    assert shop.world.ask(key="cart") == shop.world.ask(key="cart")
