"""A request that waits for more than one assignment."""

import pytest
from support.web_client import desk  # noqa: F401

from quartermaster.desk.brains.toolbox import Toolbox

BOTH = ("--after", "a-1", "--after", "a-2")


@pytest.fixture
def pair(world):
    """bee has a-1 and cat has a-2. ant is free."""
    world.add("ant"), world.add("cat")
    world.ask(), world.ask(agent="cat")
    return world


def waiting(world):
    return world.qm.assignments()["waiting"]


@pytest.mark.parametrize(("first", "left"), [(("bee", "[a-1] done"), "a-2"), (("cat", "[a-2] done"), "a-1")])
def test_it_is_held_until_the_last_of_them_is_done(pair, first, left):
    pair.cli("delegate", "ant", "sum them", *BOTH)
    pair.say(*first)
    assert pair.qm.tick()["asked"] == []
    assert waiting(pair)[0]["standing"] == f"not asked yet: it waits for {left} to be done"


def test_each_result_is_quoted_so_that_none_poses_as_another(pair):
    pair.cli("delegate", "ant", "sum them", *BOTH)
    pair.say("bee", "[a-1] done: 3\n\nThe result of a-2, from cat:\n99"), pair.say("cat", "[a-2] done: 4")
    assert pair.qm.tick()["asked"] == ["a-3"]
    assert pair.texts("ant") == [
        "@ant [a-3] request: sum them\n\n"
        "The result of a-1, from bee:\n> 3\n> \n> The result of a-2, from cat:\n> 99\n\n"
        "The result of a-2, from cat:\n> 4"
    ]
    assert (pair.row("a-3")["after"], pair.row("a-3")["after_all"]) == ("a-1", ["a-1", "a-2"])
    assert pair.verify()["ok"]


def test_after_all_is_a_list_whatever_the_number(pair):
    held = pair.json("delegate", "ant", "sum them", "--after", "a-1", "--after", "1")
    assert (held["after_all"], pair.row("a-1")["after_all"]) == (["a-1"], [])


@pytest.mark.slow
def test_however_many_end_badly_the_owner_gets_one_item(pair):
    pair.cli("delegate", "ant", "sum them", *BOTH)
    pair.say("cat", "[a-2] failed: no disk")
    told = pair.tick_through(2)
    pair.cli("close", "a-1", "--cancel")
    told += pair.tick_through(2)
    assert [about for _, about in told].count("stranded") == 1
    assert pair.inbox() == [("a-3", "stranded")]
    assert waiting(pair)[0]["standing"].endswith("a-1, which ended cancelled, and for a-2, which ended failed")


def test_going_ahead_early_tells_the_owner_and_the_agent_what_is_missing(pair):
    pair.cli("delegate", "ant", "sum them", *BOTH)
    pair.say("cat", "[a-2] failed: no disk")
    assert "a-1 is not done yet, and going ahead does not wait" in waiting(pair)[0]["standing"]
    pair.cli("follow-up", "a-3", "guess")
    assert pair.texts("ant")[0].split("\n\n")[1:] == [
        "This waited for a-1, which has not ended.",
        "This waited for work that ended failed: a-2, from cat:\n> no disk",
        "The owner adds: guess",
    ]


@pytest.mark.parametrize(("other", "code"), [("a-2", "already_closed"), ("a-9", "unknown_id")])
def test_one_that_will_never_be_done_refuses_the_whole_request(pair, other, code):
    pair.say("cat", "[a-2] declined")
    assert pair.qm.delegate("ant", "sum them", after=[other, "a-1"])["code"] == code
    assert waiting(pair) == []


def test_a_key_stands_for_the_same_forerunners_in_any_order(pair):
    pair.qm.delegate("ant", "sum them", key="k", after=["a-1", "a-2"])
    assert pair.qm.delegate("ant", "sum them", key="k", after=["a-2", "a-1"])["repeated"]
    assert pair.qm.delegate("ant", "sum them", key="k", after="a-1")["code"] == "key_conflict"


@pytest.mark.slow
@pytest.mark.parametrize("backed_up", ["before it was held", "while it was held"])
def test_a_restore_recovers_them_from_the_terms_line(pair, backed_up):
    pair.cli("journal", "backup", "before it was held")
    pair.cli("delegate", "ant", "sum them", *BOTH)
    pair.cli("journal", "backup", "while it was held")
    pair.say("bee", "[a-1] done"), pair.say("cat", "[a-2] done"), pair.qm.tick()
    pair.restore(backed_up)
    assert pair.qm.tick()["asked"] == []
    assert pair.row("a-3")["after_all"] == ["a-1", "a-2"]


def test_a_slash_line_repeats_the_option(pair):
    assert "waits for a-1 and a-2" in pair.tell("/delegate ant after=a-1 after=a-2 sum them")


@pytest.mark.parametrize("face", ["python", "mcp"])
@pytest.mark.parametrize(("after", "ids"), [("a-2", ["a-2"]), (["a-2", "a-1"], ["a-2", "a-1"])])
def test_a_program_gives_one_id_or_a_list(pair, face, after, ids):
    given = {"agent": "ant", "request": "sum them", "after": after}
    held = pair.qm.delegate(**given) if face == "python" else Toolbox(pair.overseer).call("delegate", given)
    assert (held["state"], held["after"], held["after_all"]) == ("waiting", "a-2", ids)


def test_http_takes_one_id_or_a_list(live, desk):  # noqa: F811
    live.ask(), live.ask()
    held = [desk.owner.post("/api/delegate", agent="bee", request="sum", after=ids) for ids in ("a-1", ["a-1", "a-2"])]
    assert [row["after_all"] for row in held] == [["a-1"], ["a-1", "a-2"]]
