"""What the sweep says of goals."""

import pytest
from support.goals import add_goal, chain, finish, start_goal, toml_plan
from support.owner import does

from quartermaster.journal.events import Swept, decode

pytestmark = pytest.mark.slow


def goal_lines(report):
    return [f"{item['id']} {item['text']}" for item in report["goals"]]


def test_the_notice_gives_a_goals_progress(world):
    start_goal(world, chain(3)), finish(world, "a-1"), world.sweep()
    assert 'g-1 "Ship it" is running: 1 of 3 steps accepted, 1 under way.' in world.texts("desk")[-1]


def test_the_stored_report_says_that_a_goal_needs_the_owner(world):
    start_goal(world, chain(2)), finish(world, "a-1", "failed: no"), world.sweep()
    assert '"Ship it" needs you: 0 of 2 steps accepted' in world.cli("report").stdout


def test_a_quiet_hour_of_a_running_goal_is_no_news(world):
    start_goal(world, chain(3)), finish(world, "a-1"), world.sweep(), world.wait(hours=1)
    before = world.footprint()
    world.sweep()
    assert world.footprint() == before


def test_a_goal_that_has_ended_is_reported_once(world):
    start_goal(world, chain(1)), finish(world, "a-1")
    assert [goal_lines(world.sweep()) for _ in range(2)] == [['g-1 "Ship it" is done: 1 of 1 step accepted'], []]


def test_an_end_that_the_sweep_saw_before_the_tick_is_not_news_again(world):
    start_goal(world, chain(1)), world.say("bee", "[a-1] done: fine"), world.sweep(), world.qm.tick()
    assert not world.sweep()["news"]


def test_a_declined_proposal_is_not_reported(world):
    add_goal(world, chain(1)), does(world.overseer, "goal_cancel", id="g-1"), world.qm.tick()
    assert world.sweep()["goals"] == []


def test_a_report_from_before_goals_is_read():
    stored = (
        '{"since":null,"needs_you":[],"late":[],"finished":[],"open":[],"unattributed":[],"unreachable":[],"notes":[]}'
    )
    assert decode(Swept.kind, stored).goals == []


class TestAWideGoal:
    @pytest.fixture(autouse=True)
    def wide(self, world):
        start_goal(world, toml_plan(*(f"s{n}" for n in range(8))))

    def test_only_a_few_steps_are_listed(self, world):
        report = world.sweep()
        assert (len(report["open"]), report["unlisted"]) == (5, {"open": 3})

    def test_an_unlisted_item_is_news_once(self, world):
        for number in range(1, 8):
            world.say("bee", f"[a-{number}] blocked: which?")
        world.sweep(), world.say("bee", "[a-8] blocked: which?")
        assert [world.sweep()["news"] for _ in range(2)] == [True, False]

    def test_the_notice_counts_the_unlisted_too(self, world):
        finish(world, "a-1"), world.sweep()
        assert "1 finished, 7 under way. g-1" in world.texts("desk")[-1]

    def test_its_steps_do_not_crowd_out_other_finished_work(self, world, monkeypatch):
        monkeypatch.setattr("quartermaster.tick.sweep.MOST_LISTED", 2)
        finish(world, world.ask()), finish(world, "a-1"), finish(world, "a-2")
        assert "a-9" in [item["id"] for item in world.sweep()["finished"]]
