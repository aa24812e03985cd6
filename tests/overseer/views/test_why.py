"""`qm why`: from a commit to its change and the evidence, on real git."""

import pytest
from support.changes import Shop
from support.repositories import commit, git, make_repository, squash_merge

pytestmark = pytest.mark.slow


def why(shop, name="main", *flags, **options):
    return shop.world.json("why", name, *flags, **options)


def texts(result, kind):
    return [fact["text"] for fact in result["evidence"] if fact["kind"] == kind]


def test_it_tells_the_whole_story_of_a_reworked_change(world):
    shop = Shop(world, reviewer="rev")
    shop.make({"cart.py": ""})
    world.say("rev", "[a-2] reject: it is empty"), world.say("rev", "/usage a-2 cost_usd=0.25"), world.qm.tick()
    shop.done("a-3", {"cart.py": "total = 0\n"})
    world.say("rev", "[a-4] approve: better"), world.say("rev", "/usage a-4 cost_usd=0.5"), world.qm.tick()
    approved, _ = shop.change().commit[:10], commit(shop.repository, {"other": ""})
    world.cli("land", "a-1")
    result = why(shop, landed := git(shop.repository, "rev-parse", "--short=10", "main"))
    assert (result["id"], result["link"], result["on_target"]) == ("a-1", "landed", True)
    assert texts(result, "request")[0].startswith("Add cart.py\n")
    assert texts(result, "words") == ["written"]
    assert texts(result, "setback")[0].endswith(": it is empty")
    assert texts(result, "check") == [f"tests passed on {approved}", f"tests passed on top of the target, as {landed}"]
    assert texts(result, "review") == [f"rev approved {approved}: better"]
    assert texts(result, "approval") == [f"sam said to land {approved}"]
    assert result["usage"]["cost_usd"] == 0.75
    assert why(shop, "main~1")["id"] == "a-1"


def test_a_failed_check_is_not_told_as_an_amendment(shop):
    shop.make({"bad": ""})
    (shop.folder() / "bad").unlink()
    shop.world.cli("follow-up", "a-1", "add a total", "--amend")
    shop.done("a-1", {"cart.py": ""})
    shop.world.cli("land", "a-1")
    assert texts(why(shop), "amendment") == ["add a total"]
    assert "the check tests failed" in texts(why(shop), "setback")[0]


@pytest.mark.lengthy
def test_a_commit_can_be_named_by_a_search_of_its_message(auto):
    auto.make({"cart.py": ""})
    assert why(auto, ":/Add cart")["id"] == "a-1"


def test_a_trailer_alone_is_no_evidence(auto):
    auto.make({"cart.py": "total = 0\n"})
    commit(auto.repository, {"cart.py": "steal()\n"}, git(auto.repository, "log", "-1", "--format=%B"))
    refused = why(auto, status=1)
    assert (refused["code"], refused["claims"]) == ("not_from_a_change", ["a-1"])


@pytest.mark.lengthy
def test_the_owners_commit_before_a_landing_is_not_the_changes(auto):
    auto.make({"cart.py": ""})
    assert why(auto, "main~1", status=1)["code"] == "not_from_a_change"


def test_a_squash_on_the_remote_leads_to_the_change_and_is_not_said_to_be_checked(world):
    shop = Shop(world, remote=True, land="push")
    squashed = squash_merge(shop.remote, shop.change(shop.make({"cart.py": "total = 0\n"})).branch)
    git(shop.repository, "fetch")
    assert why(shop, squashed)["link"] == "same_edits"
    world.qm.tick()
    result = why(shop, squashed)
    assert (result["id"], result["link"]) == ("a-1", "landed")
    assert texts(result, "check")[1].endswith(f"{squashed[:10]} itself was not checked")


def test_after_a_merge_by_hand_each_commit_leads_to_the_change_and_nobody_is_said_to_have_approved(shop):
    own = commit(shop.folder(shop.world.ask()), {"one": "1\n"})
    shop.done("a-1", {"two": "2\n"})
    git(shop.repository, "merge", "--no-ff", shop.change().branch), shop.world.qm.tick()
    assert [why(shop, name)["link"] for name in ("main", "main^2", own)] == ["merge", "landed", "own_commit"]
    assert texts(why(shop), "approval") == ["none: somebody merged it with git"]


@pytest.mark.lengthy
def test_a_cherry_pick_is_known_by_its_edits(auto):
    git(auto.repository, "branch", "release")
    auto.make({"cart.py": "total = 0\n"})
    git(auto.repository, "switch", "release"), commit(auto.repository, {"other": ""})
    git(auto.repository, "cherry-pick", "main")
    result = why(auto, "release")
    assert (result["id"], result["link"], result["on_target"]) == ("a-1", "same_edits", False)


@pytest.mark.lengthy
def test_the_journal_still_answers_once_the_project_has_been_removed(auto):
    auto.make({"cart.py": ""})
    auto.world.set_member("bee", project=""), auto.world.set_member("ann", project="")
    auto.world.cli("project", "remove", "shop")
    assert why(auto, git(auto.repository, "rev-parse", "--short", "main"))["id"] == "a-1"


@pytest.mark.lengthy
def test_a_name_that_two_projects_have_means_the_one_that_you_are_in(auto, tmp_path, monkeypatch):
    auto.make({"cart.py": ""})
    auto.world.cli("project", "add", "blog", str(make_repository(tmp_path / "blog")))
    assert why(auto, status=1)["code"] == "ambiguous_commit"
    assert why(auto, "main", "--project", "shop")["id"] == "a-1"
    monkeypatch.chdir(auto.repository)
    assert why(auto)["id"] == "a-1"


def test_a_name_of_no_commit_is_refused(shop):
    for name in ("nowhere", "0" * 40, "main^{tree}", "main..main", "--all", "\x1b[2J"):
        assert shop.world.qm.as_owner("why", commit=name)["code"] == "unknown_commit"
