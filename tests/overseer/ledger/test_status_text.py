"""A row charges an agent only with its own silence and chases."""

import pytest
from support.owner import does


@pytest.fixture
def passed_on(world):
    world.add("ant")
    world.ask(expect_minutes=10)
    world.wait(minutes=25), world.qm.tick()
    does(world.overseer, "reassign", id="a-1", agent="ant")
    world.wait(minutes=2)
    return world.row()


def test_the_standing_after_a_reassignment_has_only_the_new_agents_wait(passed_on):
    assert passed_on["standing"] == "passed to it 2 min ago, not picked up (normal 10 min, set for this work)"


def test_the_work_keeps_its_whole_silence_and_its_chases(passed_on):
    assert [passed_on[key] for key in ("silent_for_minutes", "chases", "agent_silent_for_minutes")] == [27, 1, 2]
