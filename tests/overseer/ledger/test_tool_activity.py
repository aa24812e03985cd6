"""Tool activity puts off lateness, and is no word of the agent's."""

import shutil
from contextlib import closing
from datetime import UTC, datetime

import pytest

from coop_substrate.formats.times import iso
from coop_substrate.runner import latest_turn
from quartermaster.overseer import Overseer
from quartermaster.tools import assignments, registry


@pytest.fixture
def turn(world, turn_of):
    """A turn on a-1, whose normal is 2 minutes."""
    return turn_of(world.ask(agent="ann", expect_minutes=2))


def keep_busy(world, turn, minutes):
    """Call a tool and tick, once a minute. Return what the ticks did, as `tick_through` does."""
    happened = []
    for minute in range(1, minutes + 1):
        turn.run("make")
        happened += [(minute, what) for _, what in world.tick_through(1)]
    return happened


@pytest.fixture
def busy(world, turn):
    """That turn, 11 minutes on and 20 seconds after a tool call."""
    world.wait(minutes=11)
    turn.run("make")
    world.wait(seconds=20)
    return turn


def test_fresh_activity_shows_as_working(world, busy):
    assert world.row()["standing"].startswith("working; last tool call 20 s ago; asked 11 min ago, no word yet")


def test_the_row_has_the_time_of_the_last_tool_call(world, turn):
    turn.run("make")
    assert world.row()["active_at"] == iso(world.now())


def test_it_is_null_before_any_tool_call(world, turn):
    turn.log.add("text", text="Thinking.")
    assert world.row()["active_at"] is None


def test_it_does_not_reset_the_silence(world, busy):
    assert world.row()["silent_for_minutes"] == 11


def test_busy_work_is_not_overdue(world, busy):
    assert (world.qm.assignments()["overdue"], world.row()["overdue"]) == ([], False)


def test_the_sweep_does_not_call_busy_work_late(world, busy):
    assert world.sweep()["late"] == []


def test_busy_work_costs_no_post_and_no_event(world, turn):
    keep_busy(world, turn, 1)
    before = world.footprint()
    keep_busy(world, turn, 4)
    assert world.footprint() == before


def test_the_owner_is_told_once_after_ten_normals_and_nobody_is_chased(world, turn):
    assert keep_busy(world, turn, 25) == [(21, "no_word")]


def test_that_is_in_the_inbox_until_the_agent_speaks(world, turn):
    world.wait(minutes=21)
    turn.run("make")
    assert world.inbox() == [("a-1", "no_word")]
    world.say("ann", "[a-1] progress: half way")
    assert world.inbox() == []


def test_chases_are_counted_from_the_last_tool_call(world, turn):
    keep_busy(world, turn, 5)
    assert world.tick_through(7) == [(2, "chased"), (4, "chased"), (6, "late")]


def test_stale_activity_is_not_called_working(world, busy):
    world.wait(minutes=3)
    assert (
        world.row()["standing"]
        == "asked 14 min ago, no word yet (normal 2 min, set for this work); last tool call 3 min ago"
    )


def test_work_that_was_chased_out_leaves_the_inbox_when_tools_run_again(world, turn):
    world.tick_through(7)
    assert world.inbox() == [("a-1", "chased_out")]
    turn.run("make")
    assert world.inbox() == []


def test_work_whose_runner_has_died_is_not_called_working(world, busy):
    busy.lose_runner()
    assert "working" not in world.row()["standing"]


def test_activity_counts_only_for_the_turns_own_work(world, turn):
    other = world.ask(agent="ann", expect_minutes=2)
    world.wait(minutes=3)
    turn.run("make")
    assert world.qm.assignments()["overdue"] == [other]


def test_a_finished_turns_activity_outlasts_the_start_of_the_next(world, busy, turn_of):
    busy.end()
    turn_of("a-1")
    assert world.qm.tick()["chased"] == []


def test_another_agents_activity_does_not_follow_reassigned_work(world, busy):
    busy.end()
    world.cli("reassign", "a-1", "bee")
    assert world.row()["active_at"] is None


def test_it_is_not_known_as_of_a_time(world, busy):
    listing = assignments.list_assignments(world.overseer, assignments.Arguments(), datetime.max.replace(tzinfo=UTC))
    assert listing["open"][0]["active_at"] is None


def test_it_is_not_known_from_the_journal_alone(world, busy):
    shutil.rmtree(world.path / "coop")
    with closing(Overseer(world.home, now=world.now)) as auditor:
        assert registry.read(auditor, "assignments")["open"][0]["active_at"] is None


@pytest.mark.parametrize("content", ["{", '{"version": 99}'])
def test_a_status_file_that_cannot_be_read_is_no_activity(world, busy, content):
    (world.path / "coop/run/ann/activity.json").write_text(content)
    assert world.row()["overdue"]


def test_a_listing_reads_one_status_for_each_agent(world, turn, monkeypatch):
    for _ in range(4):
        world.ask(agent="ann")
    world.row()
    reads, read_status = [], latest_turn.read_status
    monkeypatch.setattr(latest_turn, "read_status", lambda files: reads.append(files) or read_status(files))
    world.row()
    assert len(reads) == 1
