"""The landing queue, on real git."""

import pytest
from support.changes import Shop
from support.repositories import branches, commit, files_at, git, squash_merge, write

pytestmark = pytest.mark.slow


def at_once(shop, *changes, **options):
    """Have changes made from the same commit, all done before the next tick. Return the ids that it asks."""
    ids = [shop.world.ask(f"Add {', '.join(files)}", **options) for files in changes]
    for id in ids:
        shop.folder(id)
    for id, files in zip(ids, changes, strict=True):
        shop.done(id, files, tick=False)
    return shop.world.qm.tick()["asked"]


class TestAsking:
    def test_a_change_waits_in_the_inbox(self, shop):
        shop.make({"cart.py": ""})
        assert shop.world.inbox() == [("a-1", "ready_to_land")]
        assert shop.files() == []
        assert shop.world.cli("wait", "a-1", status=3)

    def test_land_puts_it_on_the_target_and_removes_its_workspace(self, shop):
        folder = shop.folder(shop.make({"cart.py": ""}))
        said = shop.world.cli("land", "a-1").stdout
        assert said == f"a-1: landed on main as {git(shop.repository, 'rev-parse', 'main')[:10]}.\n"
        assert (shop.repository / "cart.py").exists()
        assert (folder.exists(), branches(shop.repository)) == (False, ["main"])
        assert shop.world.row()["accepted"]

    def test_the_owner_is_told_twice(self, shop):
        shop.make({"cart.py": ""}), shop.world.cli("land", "a-1"), shop.world.qm.tick()
        assert [notice.split()[2:5] for notice in shop.notices()] == [["is", "ready", "to"], ["landed", "on", "main"]]

    def test_landing_twice_lands_once(self, shop):
        shop.make({"cart.py": ""}), shop.world.cli("land", "a-1"), shop.world.cli("land", "a-1")
        assert shop.world.kinds().count("landed") == 1

    def test_open_work_cannot_land(self, shop):
        shop.world.ask()
        assert shop.world.json("land", "a-1", status=1)["code"] == "not_ready"

    def test_the_queue_goes_by_priority(self, shop):
        shop.make({"low": ""}, priority="low"), shop.make({"urgent": ""}, priority="urgent")
        shop.world.qm.as_owner("land", id="a-1"), shop.world.qm.as_owner("land", id="a-2")
        shop.world.qm.tick()
        assert git(shop.repository, "log", "--format=%s", "-2").split("\n") == ["Add low", "Add urgent"]

    def test_what_the_owner_merges_by_hand_has_landed(self, shop):
        git(shop.repository, "merge", shop.change(shop.make({"cart.py": ""})).branch)
        shop.world.qm.tick()
        assert shop.state() == "landed"

    def test_auto_with_neither_check_nor_review_asks(self, world):
        shop = Shop(world, land="auto", check="")
        assert shop.state(shop.make({"cart.py": ""})) == "ready"


class TestReview:
    @pytest.fixture
    def reviewed(self, world):
        (shop := Shop(world, land="auto", reviewer="rev")).make({"cart.py": "total = 0\n"})
        return shop

    def test_the_reviewer_has_a_checkout_of_the_commit_and_its_diff(self, reviewed):
        assert git(reviewed.folder("a-2"), "rev-parse", "HEAD") == reviewed.change().commit
        assert reviewed.folder("a-2") != reviewed.folder("a-1")
        assert "> +total = 0" in reviewed.terms("a-2").request

    def test_a_rework_keeps_the_change_and_is_reviewed_again(self, reviewed):
        reviewed.world.say("rev", "[a-2] reject: no tests"), reviewed.world.qm.tick()
        assert reviewed.folder("a-3") == reviewed.folder("a-1")
        assert reviewed.done("a-3", {"test_cart.py": ""}) == ["a-4"]
        assert reviewed.files() == []
        reviewed.world.say("rev", "[a-4] approve"), reviewed.world.qm.tick()
        assert reviewed.files() == ["cart.py", "test_cart.py"]
        assert [reviewed.change(id).id for id in ("a-2", "a-3", "a-4")] == ["a-1"] * 3
        assert len(reviewed.notices()) == 1

    def test_a_clean_rebase_keeps_its_verdict_and_is_checked_again(self, reviewed):
        tip = commit(reviewed.repository, {"other": ""})
        reviewed.world.say("rev", "[a-2] approve")
        assert reviewed.world.qm.tick()["asked"] == []
        checked = reviewed.change().work.landing.checked
        assert (checked.onto, checked.rebased) == (tip, git(reviewed.repository, "rev-parse", "main"))

    def test_discard_cancels_the_review(self, reviewed):
        reviewed.world.cli("discard", "a-2")
        assert (reviewed.state(), reviewed.world.row("a-2")["outcome"]) == ("discarded", "cancelled")


class TestSendingBack:
    def test_two_changes_that_fail_together_never_both_land(self, auto):
        assert at_once(auto, {"left": ""}, {"right": ""}) == ["a-3"]
        assert len(auto.files()) == 1
        assert "> broken" in auto.terms("a-3").request
        assert {"left", "right"} <= {path.name for path in auto.folder("a-3").iterdir()}

    def test_a_conflict_is_resolved_in_the_files(self, auto):
        at_once(auto, {"README.md": "One.\n"}, {"README.md": "Two.\n"})
        assert "> README.md" in auto.terms("a-3").request
        auto.done("a-3", {})
        assert "still have conflict markers" in auto.world.texts()[-1]
        auto.done("a-3", {"README.md": "One. Two.\n"})
        assert files_at(auto.repository)["README.md"] == "One. Two."

    def test_a_check_that_swings_sends_each_commit_back_once_and_twice_in_all(self, world):
        """It passes at every `done`, and fails at every landing."""
        shop = Shop(world, land="auto", check="case $PWD in *-landing) echo the log; exit 1;; esac")
        world.ask()
        for id in ("a-1", "a-2", "a-3"):
            shop.done(id, {id: ""}), world.tick_through(10)
            assert world.kinds(id).count("landing_failed") == 1
        assert sum("the log" in text for text in world.texts()) == 2
        assert (shop.state(), shop.files()) == ("needs_owner", [])

    @pytest.fixture
    def unlanded(self, shop):
        """The owner has edited the same line before each of three landings. a-2 waits for it."""
        shop.make({"README.md": "Mine.\n"})
        shop.world.ask("Release", "rev", after="a-1")
        for id, rework in (("a-1", "a-3"), ("a-3", "a-4"), ("a-4", "")):
            commit(shop.repository, {"README.md": f"The owner's, before {id}.\n"})
            shop.world.cli("land", id)
            if rework:
                shop.done(rework, {"README.md": "Mine.\n"})
        return shop

    def test_after_twice_the_owner_is_asked_once(self, unlanded):
        assert unlanded.state() == "needs_owner"
        assert unlanded.world.inbox() == [("a-2", "stranded")]
        assert "a-4 conflicts with the target, in README.md" in unlanded.notices()[-1]
        unlanded.world.cli("redo", "a-1", "Keep mine")
        assert unlanded.terms("a-5").onto == git(unlanded.repository, "rev-parse", "main")


class TestTheOwnersCheckout:
    def test_an_unrelated_edit_stays(self, auto):
        write(auto.repository, {"README.md": "Half written"})
        auto.make({"cart.py": ""})
        assert git(auto.repository, "status", "--porcelain") == " M README.md"
        assert auto.files() == ["cart.py"]

    def test_an_overlapping_edit_makes_it_wait_and_say_why(self, auto):
        write(auto.repository, {"README.md": "Half written"})
        auto.make({"README.md": "The agent's.\n"}), auto.world.qm.tick()
        assert auto.world.inbox() == [("a-1", "landing_blocked")]
        assert ["README.md" in notice for notice in auto.notices()] == [True]
        assert (auto.repository / "README.md").read_text() == "Half written"
        git(auto.repository, "checkout", "README.md"), auto.world.qm.tick()
        assert auto.state() == "landed"
        assert auto.world.kinds().count("landing_checked") == 1


class TestWorkThatWaits:
    def test_it_starts_from_the_landed_change_and_not_from_a_parked_branch(self, shop):
        git(shop.repository, "switch", "-c", "parked"), commit(shop.repository, {"parked": ""})
        shop.world.ask(), shop.world.ask("Use the cart", "ann", after="a-1")
        assert shop.done("a-1", {"cart.py": ""}) == []
        shop.world.cli("land", "a-1")
        assert sorted(path.name for path in shop.folder("a-2").glob("[a-z]*")) == ["cart.py"]

    def test_it_goes_to_the_owner_if_its_two_parents_conflict_for_good(self, auto):
        ids = [auto.world.ask(), auto.world.ask()]
        auto.world.ask("Use both", "ann", after=ids)
        auto.folder("a-2"), auto.done("a-1", {"README.md": "One.\n"})
        assert auto.done("a-2", {"README.md": "Two.\n"}) == ["a-4"]
        auto.world.say("bee", "[a-4] failed: they contradict each other"), auto.world.qm.tick()
        assert ("a-3", "stranded") in auto.world.inbox()
        assert auto.world.texts("ann") == []

    def test_a_goal_is_done_only_once_its_steps_have_landed(self, shop, tmp_path):
        (plan := tmp_path / "plan.toml").write_text(
            'title = "Cart"\n[[step]]\nname = "a"\nagent = "bee"\nrequest = "Add"'
        )
        shop.world.cli("goal", "add", str(plan), "--yes"), shop.done("a-1", {"cart.py": ""})
        assert shop.world.json("goal", "show", "g-1")["state"] == "needs_owner"
        assert shop.world.json("digest")["goals"][0]["steps_accepted"] == 0
        shop.world.cli("land", "a-1")
        assert shop.world.json("goal", "show", "g-1")["state"] == "done"
        assert f"landed as {shop.change().landed_commit[:10]}" in shop.world.cli("digest").stdout


class TestEnding:
    @pytest.mark.parametrize("command", [("discard", "a-1"), ("close", "a-1", "--cancel")])
    def test_open_work_is_saved_and_a_redo_gets_it_back(self, shop, command):
        write(folder := shop.folder(shop.world.ask()), {"half.py": "def"})
        shop.world.cli(*command), shop.world.qm.tick()
        assert (shop.state(), folder.exists()) == ("discarded", False)
        assert "half.py" in files_at(shop.repository, shop.change().work.landing.removed.saved)
        shop.world.cli("redo", "a-1")
        assert (shop.folder("a-2") / "half.py").read_text() == "def"

    def test_failed_work_keeps_its_workspace_for_a_time(self, shop):
        folder = shop.folder(shop.world.ask())
        shop.world.say("bee", "[a-1] failed: too hard"), shop.world.qm.tick()
        assert (shop.state(), folder.exists()) == ("failed", True)
        shop.world.wait(days=31), shop.world.qm.tick()
        assert not folder.exists()

    def test_a_workspace_that_cannot_be_saved_stays_and_the_owner_is_told(self, shop):
        write(folder := shop.folder(shop.world.ask()), {"half.py": "def"})
        (git_dir := shop.repository / ".git").rename(moved := shop.repository / "moved")
        shop.world.cli("discard", "a-1")
        assert (shop.world.inbox(), folder.exists()) == ([("a-1", "workspace_kept")], True)
        moved.rename(git_dir), shop.world.qm.tick()
        assert (shop.world.inbox(), folder.exists()) == ([], False)

    def test_a_workspace_that_is_made_again_afterwards_is_removed_too(self, auto):
        folder = auto.folder(auto.make({"cart.py": ""}))
        auto.world.qm.tick()
        assert not folder.exists()

    def test_a_redo_of_what_has_landed_is_a_new_change(self, auto):
        auto.make({"cart.py": ""}), auto.world.cli("redo", "a-1", "Add tax")
        assert [(auto.change(id).id, auto.state(id)) for id in ("a-1", "a-2")] == [
            ("a-1", "landed"),
            ("a-2", "working"),
        ]

    @pytest.mark.parametrize("command", [("discard", "a-1"), ("overrule", "a-1", "reject", "no")])
    def test_what_has_landed_cannot_be_taken_back(self, auto, command):
        auto.make({"cart.py": ""})
        assert auto.world.json(*command, status=1)["code"] == "already_landed"


class TestPushing:
    def test_it_has_landed_once_the_remote_target_holds_it(self, world):
        shop = Shop(world, remote=True, land="push", after_push="git rev-parse --abbrev-ref @{u}; ls")
        change = shop.change(shop.make({"cart.py": ""}))
        assert (change.state, change.work.landing.pushed.output) == ("pushed", f"origin/{change.branch}")
        assert not world.row()["accepted"]
        squashed = squash_merge(shop.remote, change.branch)
        world.qm.tick()
        assert shop.change().landed_commit == squashed

    def test_a_rejected_push_has_not_landed(self, world):
        shop = Shop(world, remote=True, land="push")
        write(shop.remote, {"hooks/pre-receive": "#!/bin/sh\necho not today; exit 1"})
        change = shop.change(shop.make({"cart.py": ""}))
        assert "not today" in shop.notices()[-1]
        assert change.state == "landing" and change.branch in branches(shop.repository)

    def test_a_command_that_fails_is_told_and_land_runs_it_again(self, world, tmp_path):
        shop = Shop(world, remote=True, land="push", after_push=f"cat {tmp_path}/login")
        shop.make({"cart.py": ""})
        assert world.inbox() == [("a-1", "landing_blocked")]
        (tmp_path / "login").write_text("opened"), world.cli("land", "a-1")
        assert world.inbox() == [("a-1", "pushed")]
