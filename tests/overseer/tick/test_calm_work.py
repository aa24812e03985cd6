"""A tick costs the same however much calm work is open, and a line however long its assignment is."""

import pytest
from support.sql_cost import sql_steps

from coop_substrate.rooms.folder import RoomFolder
from quartermaster.fold import fold
from quartermaster.journal.events import OwnerTold, PickedUp
from quartermaster.ledger.fold_cache import LONG_EVENTS
from quartermaster.tick.tick import tick


def cost_of_a_tick(world):
    world.qm.tick()
    return sql_steps(world.overseer.journal.db, world.qm.tick)


def test_calm_work_adds_nothing_to_a_tick(world):
    world.ask(expect_minutes=60)
    with_one = cost_of_a_tick(world)
    for _ in range(10):
        world.say("bee", f"[{world.ask(expect_minutes=60)}] progress: begun")
    assert cost_of_a_tick(world) <= with_one + 10


def test_prose_to_the_overseer_is_passed_on_though_its_work_was_calm(world):
    world.ask()
    world.say("bee", "@Quartermaster the scanner is jammed")
    assert "the scanner is jammed" in tick(world.overseer)["told"][0]["text"]


@pytest.fixture
def ledger(world):
    """A ledger that has folded a-1, which has a long history."""
    world.ask()
    world.rooms.post_all("bee", "bee", [(f"[a-1] progress: {step}", None) for step in range(LONG_EVENTS)])
    world.qm.fleet()
    load(world.overseer.ledger)
    return world.overseer.ledger


def load(ledger):
    with ledger.reading():
        return ledger.get("a-1")


def test_a_long_history_is_not_read_again(ledger):
    assert sql_steps(ledger.journal.db, lambda: load(ledger)) < LONG_EVENTS * 3


def test_a_remembered_fold_takes_in_later_events(world, ledger):
    world.say("bee", "[a-1] blocked: which?")
    world.qm.fleet()
    with ledger.reading():
        assert ledger.get("a-1") == fold(ledger.events_of("a-1")).assignments["a-1"]


def test_what_a_caller_holds_is_not_changed_by_later_events(world, ledger):
    held = load(ledger)
    world.say("bee", "[a-1] progress: more")
    world.qm.fleet()
    assert len(load(ledger).waits) == len(held.waits) + 1


def test_an_event_that_was_rolled_back_is_forgotten(world, ledger):
    told = OwnerTold(key="late", about="late", text="It is late.")
    with pytest.raises(ZeroDivisionError), ledger.writing():
        ledger.record("a-1", "quartermaster", told)
        assert "late" in ledger.get("a-1").told
        raise ZeroDivisionError
    with ledger.writing():
        ledger.record("a-1", "quartermaster", PickedUp(read_up_to=1))
    assert "late" not in load(ledger).told


def test_rooms_that_have_not_changed_add_nothing_to_a_watcher_s_tick(world):
    def cost():
        tick(world.overseer)
        return sql_steps(world.overseer.journal.db, lambda: tick(world.overseer, changed=set()))

    cost()
    before = cost()
    for number in range(5):
        RoomFolder(world.home.coop, f"room-{number}").make()
    assert cost() == before


def test_a_watcher_s_tick_reads_a_room_with_open_work_though_no_change_was_reported(world):
    world.ask()
    world.say("bee", "[a-1] blocked: which?")
    assert "which?" in tick(world.overseer, changed=set())["told"][0]["text"]


def test_a_watcher_s_tick_reads_a_room_that_has_changed(world):
    world.say("bee", "@Quartermaster the scanner is jammed")
    assert "the scanner is jammed" in tick(world.overseer, changed={"Bee"})["told"][0]["text"]
