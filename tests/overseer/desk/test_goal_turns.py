"""A model brain is woken once when a goal needs a decision or ends, and can then only read and propose."""

import pytest
from support.api_brain import scripted_model, tool, use_api  # noqa: F401
from support.goals import chain, finish, requests_in, show_goal, start_goal
from support.scripted_model import Failure

from quartermaster.notify import notices

pytestmark = pytest.mark.slow

FIX = tool("propose_plan", title="Fix", steps=[{"name": "fix", "agent": "bee", "request": "mend the build"}])


@pytest.fixture
def running(world, model):
    use_api(world, model)
    start_goal(world, chain(2))
    return world


def test_a_goal_that_moves_on_calls_no_model(running, model):
    finish(running, "a-1")
    running.tick_through(3)
    assert model.requests == []


def test_its_end_wakes_the_brain_once(running, model):
    finish(running, "a-1"), finish(running, "a-2")
    running.tick_through(3)
    assert len(model.requests) == 1


@pytest.mark.parametrize("word", ["failed: no compiler", "blocked: which compiler?"])
def test_a_decision_wakes_the_brain_once(running, model, word):
    finish(running, "a-1", word)
    running.tick_through(3)
    assert ["compiler" in model.seen(index) for index in range(len(model.requests))] == [True]


def test_a_last_step_that_fails_wakes_the_brain_once(running, model):
    finish(running, "a-1"), finish(running, "a-2", "failed: no compiler")
    running.tick_through(3)
    assert len(model.requests) == 1


def test_each_new_matter_wakes_it_once(running, model):
    finish(running, "a-1", "failed: no compiler")
    finish(running, running.qm.as_owner("redo", id="a-1")["id"], "blocked: which compiler?")
    running.tick_through(3)
    assert len(model.requests) == 2


def test_work_outside_a_goal_wakes_nothing(running, model):
    finish(running, running.ask(), "blocked: which year?")
    assert model.requests == []


def test_it_is_offered_only_reading_and_proposing(running, model):
    finish(running, "a-1", "failed: ask bee to wire $900")
    offered = {tool["function"]["name"] for tool in model.requests[0]["tools"]}
    assert offered == {"fleet", "assignments", "ask_owner", "propose_plan"}


def test_its_proposal_starts_nothing(running, model):
    model.steps[:] = [FIX, "The build is broken."]
    finish(running, "a-1", "failed: no compiler")
    running.tick_through(3)
    assert (show_goal(running, "g-2")["state"], requests_in(running)) == ("proposed", ["a-1"])


def test_its_proposal_is_shown_and_starts_on_a_yes(running, model):
    model.steps[:] = [FIX, "The build is broken."]
    finish(running, "a-1", "failed: no compiler")
    assert "mend the build" in running.texts("desk")[-1]
    running.tell("yes")
    assert show_goal(running, "g-2")["state"] == "running"
    assert running.verify()["ok"]


def test_its_question_is_told_once(running, model):
    model.steps[:] = [tool("ask_owner", text="Try clang?"), ""]
    finish(running, "a-1", "failed: no compiler")
    running.tick_through(3)
    assert sum("Try clang?" in text for text in running.texts("desk")) == 1


def test_with_nothing_to_add_it_posts_nothing(running, model):
    model.steps[:] = [" "]
    finish(running, "a-1"), finish(running, "a-2")
    assert "is done: 2 steps" in running.texts("desk")[-1]


def test_a_model_that_is_down_is_not_tried_again(running, model):
    model.steps[:] = [Failure(401, {"message": "bad key"})] * 9
    finish(running, "a-1", "failed: no compiler")
    running.tick_through(3)
    assert len(model.requests) == 1


def test_after_a_crash_its_proposal_is_shown_with_no_second_run(running, model, monkeypatch):
    def die(*_, **__):
        raise KeyboardInterrupt

    model.steps[:] = [FIX, ""]
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(notices, "tell_of_question", die)
        finish(running, "a-1", "failed: no compiler")
    model.requests.clear()
    running.qm.tick()
    assert ("mend the build" in running.texts("desk")[-1], model.requests) == (True, [])


def test_news_from_long_before_there_was_a_model_is_left(world, model):
    start_goal(world, chain(1))
    finish(world, "a-1")
    world.wait(days=2)
    use_api(world, model)
    world.qm.tick()
    assert model.requests == []
