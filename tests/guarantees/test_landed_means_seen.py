"""Rule 10: a change has landed only when the target is seen to hold it, and each approval names one commit."""

import pytest
from support.changes import Shop
from support.repositories import commit, files_at, git

from coop_substrate.workspaces import landing
from quartermaster.journal.events import Landed

pytestmark = pytest.mark.slow


def backup(world):
    world.cli("journal", "backup", str(path := world.path.parent / "backup.db"))
    return path


def test_a_commit_made_after_the_approval_keeps_it_from_landing(shop):
    commit(shop.folder(shop.make({"cart.py": ""})), {"bad": ""})
    assert "new commit" in shop.world.cli("land", "a-1").stdout
    assert shop.files() == []


def test_an_approval_does_not_carry_over_to_a_rework(shop):
    shop.make({"cart.py": ""}), shop.world.qm.as_owner("land", id="a-1")
    shop.world.cli("redo", "a-1", "Add tax"), shop.done("a-2", {"tax.py": ""})
    assert (shop.state(), shop.files()) == ("ready", [])


def test_an_approval_of_an_older_commit_is_refused(shop):
    seen = shop.change(shop.make({"cart.py": ""})).commit
    shop.world.cli("redo", "a-1", "Add tax"), shop.done("a-2", {"tax.py": ""})
    assert shop.world.json("land", "a-1", "--commit", seen, status=1)["code"] == "moved_on"


def test_an_agents_line_approves_nothing(shop):
    change = shop.change(shop.make({"cart.py": ""}))
    shop.world.say("bee", f"/ruling a-1 land cancels= {change.commit}"), shop.world.qm.tick()
    assert shop.files() == []


def test_a_target_that_was_not_moved_is_not_recorded_as_landed(auto, monkeypatch):
    monkeypatch.setattr(landing, "fast_forward", lambda *arguments: True)
    assert auto.state(auto.make({"cart.py": ""})) != "landed"


def test_a_target_that_moves_during_the_check_has_it_checked_again(world, tmp_path):
    move = f"git -C {tmp_path}/shop -c user.name=o -c user.email=o@example.invalid commit -qm Theirs --allow-empty"
    shop = Shop(world, land="auto", check=f"case $PWD in *-landing) mkdir {tmp_path}/once && {move};; esac; true")
    shop.make({"cart.py": ""})
    assert git(shop.repository, "log", "--format=%s").split("\n") == ["Add cart.py", "Theirs", "Start"]
    assert world.kinds().count("landing_checked") == 2


def test_a_change_that_is_discarded_during_its_last_check_does_not_land(world):
    shop = Shop(world, land="auto")
    checked = landing.mark_checked

    def discard_meanwhile(*arguments):
        world.say("sam", "/ruling a-1 discard cancels=", "desk")
        checked(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(landing, "mark_checked", discard_meanwhile)
        shop.make({"cart.py": ""})
    assert (shop.state(), shop.files()) == ("discarded", [])


@pytest.mark.parametrize("made_first", [True, False])
def test_a_restored_journal_finds_that_it_has_landed_and_lands_nothing_again(shop, made_first):
    saved = not made_first and backup(shop.world)
    shop.make({"cart.py": "one\n"}), commit(shop.repository, {"other": ""})
    saved = saved or backup(shop.world)
    shop.world.cli("land", "a-1")
    landed = shop.change().landed_commit
    commit(shop.repository, {"cart.py": None}, "Take it out again")
    shop.world.restore(saved), shop.world.qm.tick()
    assert shop.change().landed_commit == landed
    assert "cart.py" not in files_at(shop.repository)


def test_a_discard_outlasts_a_restore(world):
    shop, saved = Shop(world, land="auto", reviewer="rev"), backup(world)
    shop.make({"cart.py": ""}), world.say("rev", "[a-2] approve"), world.cli("discard", "a-1")
    world.restore(saved), world.qm.tick()
    assert (shop.state(), shop.files()) == ("discarded", [])


def test_verify_refuses_the_landing_of_another_commit(shop):
    shop.make({"cart.py": ""})
    with shop.world.overseer.ledger.writing():
        shop.world.overseer.ledger.record(
            "a-1", "quartermaster", Landed(commit="0" * 40, target="main", landed_commit="1")
        )
    assert "did not close with" in shop.world.cli("journal", "verify", status=1).output
