"""Recording many deferred requests in one transaction."""

import pytest

from coop_substrate.formats.errors import Refusal
from coop_substrate.rooms.stamp import new_nonce
from quartermaster.dispatch.request import MOST_TOGETHER, defer_together
from quartermaster.journal.events import Deferred


def step(*after):
    return Deferred(agent="bee", room="bee", request="go", after_all=after, nonce=new_nonce())


def defer(world, requests):
    with world.overseer.ledger.writing():
        return defer_together(world.overseer, requests, "owner")


def test_names_become_ids_in_any_order_and_an_id_stays(world):
    world.ask()
    assert defer(world, {"last": step("first", "a-1"), "first": step()}) == {"last": "a-2", "first": "a-3"}
    assert [row["after_all"] for row in world.qm.assignments()["waiting"]] == [["a-3", "a-1"], []]


def test_one_with_no_forerunners_is_posted_by_the_next_tick(world):
    defer(world, {"first": step(), "last": step("first")})
    world.qm.tick()
    assert world.texts() == ["@bee [a-1] request: go"]


def test_too_many_are_refused(world):
    with pytest.raises(Refusal, match="the most is 5,000"):
        defer(world, dict.fromkeys(map(str, range(MOST_TOGETHER + 1)), step()))


def test_a_loop_is_refused_and_named(world):
    with pytest.raises(Refusal, match="wait for itself: x -> z -> y -> x"):
        defer(world, {"x": step("z"), "y": step("x"), "z": step("y")})


@pytest.mark.parametrize("link", ["redo_of", "review_of"])
def test_a_stand_in_or_a_review_may_not_wait_for_what_waits_for_it(world, link):
    world.ask(), world.ask(after="a-1")
    with pytest.raises(Refusal, match="wait for itself: x -> a-2 -> a-1 -> x"):
        defer(world, {"x": step("a-2").model_copy(update={link: "a-1"})})
