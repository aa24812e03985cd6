"""What a step costs does not grow with the number that wait. The cost is counted in SQLite's instructions."""

import pytest
from support.goals import chain, finish, start_goal
from support.world import World

from quartermaster.ledger.owner_inbox import list_needs

pytestmark = pytest.mark.slow


def instructions_for_a_step(path, steps):
    with World(path, stopped_clock=True) as world:
        world.add("bee"), start_goal(world, chain(steps)), world.qm.tick(), finish(world, "a-1")
        counted = []
        world.overseer.journal.db.set_progress_handler(lambda: counted.append(1), 1)
        assert finish(world, "a-2")["asked"] == ["a-3"]
        with world.overseer.ledger.reading():
            list_needs(world.overseer)
        return len(counted)


def test_a_step_of_a_long_goal_takes_no_more_than_one_of_a_short_goal(tmp_path):
    assert instructions_for_a_step(tmp_path / "long", 522) < 1.1 * instructions_for_a_step(tmp_path / "short", 10)
