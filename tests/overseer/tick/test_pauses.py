"""Pauses on record, and those in force."""

import os
import shutil
from pathlib import Path

import pytest

from coop_substrate.runner.brakes import FLEET, Brakes, paused_nicks
from coop_substrate.runner.retirement import retire_unattended
from quartermaster.tick.pauses import pauses_on_record, sync_pauses


def sync(world):
    """Run the duty as a tick would, after reading the rooms. Return who is then paused."""
    world.qm.fleet()
    sync_pauses(world.overseer, {})
    return paused_nicks(world.home.coop)


def lose_the_switches(world):
    with Brakes.open(world.home.coop) as brakes:
        brakes.resume(FLEET)


def die(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize(("nicks", "paused"), [(["BEE"], {"bee"}), ([], {FLEET})])
def test_a_lost_pause_is_put_back(world, nicks, paused):
    world.cli("pause", *nicks)
    lose_the_switches(world)
    assert sync(world) == paused


@pytest.mark.parametrize("nicks", [["bee"], []])
def test_a_lifted_pause_stays_lifted(world, nicks):
    world.cli("pause", "bee")
    world.cli("resume", *nicks)
    assert sync(world) == set()


def test_resuming_one_agent_leaves_the_fleet_paused(world):
    world.cli("pause")
    world.cli("resume", "bee")
    lose_the_switches(world)
    assert sync(world) == {FLEET}


def test_a_pause_that_is_not_on_record_is_recorded(world):
    with Brakes.open(world.home.coop) as brakes:
        brakes.pause("bee")
    assert sync(world) == {"bee"}
    assert world.sql("SELECT actor, data FROM events WHERE kind = 'paused'") == [("quartermaster", '{"agent":"bee"}')]


def test_an_heir_gets_the_pause_that_its_elder_had_lost(world):
    world.cli("pause", "bee")
    lose_the_switches(world)
    retire_unattended(world.home.coop, "bee")
    assert "bee-ii" in sync(world)


@pytest.mark.slow
def test_an_heir_that_was_resumed_before_the_retirement_was_read_stays_resumed(world):
    world.cli("pause", "bee")
    retire_unattended(world.home.coop, "bee")
    world.cli("resume", "bee-II")
    assert "bee-ii" not in sync(world)


def test_a_pause_cut_short_holds(world, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(world.overseer.ledger, "record", die)
        world.qm.as_owner("pause", nick="bee")
    assert sync(world) == {"bee"}
    assert pauses_on_record(world.overseer) == {"bee"}


def test_a_resume_cut_short_leaves_the_agent_paused(world, monkeypatch):
    world.cli("pause", "bee")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Brakes, "resume", die)
        world.qm.as_owner("resume", nick="bee")
    assert sync(world) == {"bee"}
    assert pauses_on_record(world.overseer) == {"bee"}


def test_with_no_pause_no_file_is_made(world):
    world.qm.fleet()
    before = sorted(world.path.rglob("*"))
    sync_pauses(world.overseer, {})
    assert sorted(world.path.rglob("*")) == before


def test_with_nothing_to_do_nothing_is_recorded(world):
    world.cli("pause", "bee")
    world.qm.fleet()
    before = world.footprint()
    sync(world)
    assert world.footprint() == before


def test_a_tick_puts_back_a_pause_after_every_file_of_the_runners_is_lost(world):
    world.cli("pause", "bee")
    shutil.rmtree(world.path / "coop/run"), os.remove(world.home.coop.pauses)
    assert paused_nicks(world.home.coop) == set()
    world.qm.tick()
    assert paused_nicks(world.home.coop) == {"bee"}


def test_a_damaged_file_stops_the_fleet_but_is_not_recorded_as_a_pause(world):
    Path(world.home.coop.pauses).write_text("")
    assert [problem["code"] for problem in world.qm.tick()["unreachable"]] == ["state_damaged"]
    assert (paused_nicks(world.home.coop), pauses_on_record(world.overseer)) == ({FLEET}, set())
