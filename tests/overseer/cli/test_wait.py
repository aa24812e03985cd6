import time
from types import SimpleNamespace

import pytest
from support.children import delegate
from support.goals import finish, start_goal, toml_plan

from quartermaster.cli import wait


@pytest.mark.parametrize(("word", "status"), [("done: x", 0), ("failed: x", 1), ("blocked: x", 3), ("progress: x", 4)])
def test_wait_exits_by_how_it_ended(world, word, status):
    world.ask()
    world.say("bee", f"[a-1] {word}")
    assert world.json("wait", "a-1", "--timeout", "0.01s", status=status)["ok"] == (status == 0)


def reason(world, id, status):
    """With status 3, the wait has to end by itself."""
    return world.json("wait", id, *(["--timeout", "0.01s"] if status == 4 else []), status=status)["reason"]


@pytest.mark.slow
def test_it_ends_when_earlier_work_is_ready_to_land(shop):
    shop.world.ask(after=shop.world.ask(after=shop.make({"cart.py": ""})))
    assert "a-1 is ready to land on main (checked, not reviewed): Add cart.py -> qm land a-1" in reason(
        shop.world, "a-3", 3
    )


def test_it_ends_when_earlier_work_has_a_question(world):
    world.ask(after=world.ask()), world.say("bee", "[a-1] blocked: which year?")
    assert "which year?" in reason(world, "a-2", 3)


def test_it_ends_when_the_review_of_earlier_work_has_a_question(world):
    world.add("rev"), world.ask(after=world.ask(reviewer="rev"))
    finish(world, "a-1"), world.say("rev", "[a-3] blocked: which style?")
    assert "before that, a-3 " in reason(world, "a-2", 3)


def test_it_ends_when_a_child_asks_a_question_meanwhile(world, monkeypatch):
    world.add("ant"), world.ask(), delegate(world)
    unasked = iter(["[a-2] blocked: which shelf?"])  # A second pause would find none left, and fail.
    clock = SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: world.say("ant", next(unasked)))
    monkeypatch.setattr(wait, "time", clock)
    assert "which shelf?" in reason(world, "a-1", 3)


def test_other_work_that_needs_the_owner_does_not_end_it(world):
    world.ask(after=world.ask()), world.say("bee", f"[{world.ask()}] blocked: which year?")
    assert "which year?" not in reason(world, "a-2", 4)


def test_a_goal_says_once_what_all_its_steps_share(world):
    world.add("rev")
    start_goal(
        world, toml_plan({"name": "code", "reviewer": "rev"}, {"name": "docs", "reviewer": "rev", "priority": "low"})
    )
    shown = world.cli("wait", "g-1", "--timeout", "0.01s", status=4).stderr
    assert shown.split("\n")[1:5] == [
        "Every step: reviewer rev.",
        "",
        "* code (a-1, bee): working",
        "  docs (a-2, bee): working; priority low",
    ]
