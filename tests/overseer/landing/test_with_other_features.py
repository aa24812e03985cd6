"""Where changes meet rulings, reworks, schedules, chains, children and the sweep."""

import pytest
from support.changes import Shop
from support.children import delegate, reports
from support.repositories import commit, git, write

pytestmark = pytest.mark.slow


@pytest.fixture
def conflicted(auto):
    """a-1 has failed to land, and a-2 is its rework."""
    auto.folder(auto.world.ask()), commit(auto.repository, {"README.md": "The owner's.\n"})
    assert auto.done("a-1", {"README.md": "The agent's.\n"}) == ["a-2"]
    return auto


class TestAFailedLanding:
    def test_it_cannot_be_overruled(self, conflicted):
        assert conflicted.world.json("overrule", "a-1", "approve", status=1)["code"] == "not_ready"
        assert conflicted.world.row("a-2")["turn"] == "agent"

    def test_a_rework_that_fails_is_in_the_inbox_until_it_is_discarded(self, conflicted):
        (world := conflicted.world).say("bee", "[a-2] failed: they contradict each other"), world.qm.tick()
        assert world.inbox() == [("a-2", "unlanded")]
        world.cli("discard", "a-1")
        assert world.inbox() == []


class TestAReviewerWhoIsNamedLater:
    def test_auto_does_not_land_what_it_has_not_seen(self, shop):
        shop.make({"cart.py": ""})
        shop.world.cli("project", "set", "shop", "--reviewer", "rev", "--land", "auto"), shop.world.qm.tick()
        assert (shop.state(), shop.files()) == ("ready", [])

    def test_it_reviews_work_that_was_waiting(self, shop):
        shop.make({"cart.py": ""}), shop.world.ask("Use the cart", "ann", after="a-1")
        shop.world.cli("project", "set", "shop", "--reviewer", "rev"), shop.world.cli("land", "a-1")
        assert shop.terms("a-2").reviewer == "rev"

    def test_it_replaces_the_one_that_a_schedule_began_with(self, world):
        shop = Shop(world, reviewer="rev")
        world.qm.as_owner("schedule_add", cron="0 * * * *", agent="bee", request="Update the prices")
        world.cli("project", "set", "shop", "--reviewer", "ann")
        world.wait(days=1), world.qm.tick()
        assert shop.terms("a-1").reviewer == "ann"

    def test_it_does_not_replace_one_that_the_owner_named(self, world):
        (shop := Shop(world, reviewer="rev")).world.ask(project="")
        world.ask("Add a cart", after="a-1"), world.cli("review", "a-2", "--by", "ann")
        world.say("bee", "[a-1] done: ready"), world.qm.tick()
        assert shop.terms("a-2").reviewer == "ann"


def test_a_redo_of_failed_work_has_what_the_target_has_gained(shop):
    write(shop.folder(shop.world.ask()), {"half.py": ""})
    shop.world.say("bee", "[a-1] failed: lib.py is missing"), commit(shop.repository, {"lib.py": ""})
    shop.world.cli("redo", "a-1")
    assert sorted(path.name for path in shop.folder("a-2").glob("*.py")) == ["half.py", "lib.py"]


def test_a_rejected_change_that_the_owner_merges_by_hand_has_landed(world):
    (shop := Shop(world, reviewer="rev")).make({"cart.py": ""})
    world.say("rev", "[a-2] failed: can't tell"), world.qm.tick()
    assert shop.state() == "needs_owner"
    git(shop.repository, "merge", shop.change().branch), world.qm.tick()
    assert (shop.state(), world.inbox()) == ("landed", [])


def test_a_blocked_landing_names_what_is_in_the_way_now(auto):
    write(auto.repository, {"one": "The owner's"})
    auto.make({"one": "", "two": ""})
    (auto.repository / "one").rename(auto.repository / "two"), auto.world.qm.tick()
    assert "two" in auto.change().work.landing.blocked.reason
    assert len(auto.notices()) == 1


def test_a_change_whose_agent_is_removed_can_be_given_to_another(shop):
    shop.make({"cart.py": ""}), shop.world.cli("agent", "remove", "bee"), shop.world.cli("land", "a-1")
    assert shop.world.json("changes")["changes"][0]["next_step"].startswith("qm redo a-1 --agent AGENT TEXT")
    shop.world.cli("redo", "a-1", "--agent", "ann", "Finish it"), shop.done("a-2", {}), shop.world.cli("land", "a-1")
    assert shop.files() == ["cart.py"]


def test_a_change_that_is_discarded_after_an_overrule_is_over(world):
    (shop := Shop(world, reviewer="rev")).make({"cart.py": ""})
    world.say("rev", "[a-2] reject: no tests"), world.qm.tick(), world.say("bee", "[a-3] failed: too hard")
    world.cli("overrule", "a-1", "approve"), world.cli("discard", "a-1")
    assert shop.state() == "discarded"


def test_the_sweep_lists_a_change_that_lands_after_an_earlier_sweep(shop):
    shop.make({"cart.py": ""}), shop.world.cli("sweep"), shop.world.cli("land", "a-1")
    assert [item["id"] for item in shop.world.json("sweep")["finished"]] == ["a-1"]


def test_a_parent_is_told_that_its_workspace_lacks_its_childs_change(auto):
    auto.world.ask(), delegate(auto.world, to="ann"), auto.done("a-2", {"cart.py": ""})
    assert "Its change has landed on main as" in reports(auto.world)[0]


def test_turning_to_push_does_not_publish_the_owners_own_commits(world):
    shop = Shop(world, remote=True)
    commit(shop.repository, {"private": ""}), world.ask()
    assert world.json("project", "set", "shop", "--land", "push", status=1)["code"] == "project_in_use"
    git(shop.repository, "push", "origin", "main")
    assert world.json("project", "set", "shop", "--land", "push")["land"] == "push"


@pytest.mark.parametrize(("lines", "shown"), [(3, "+é\n"), (50_000, "50000 insertions")])
def test_a_reviewer_is_sent_the_diff_or_the_summary_of_a_long_one(shop, lines, shown):
    shop.make({"menu.txt": "é\n" * lines}, reviewer="rev")
    assert shown in shop.terms("a-2").request
