import pytest
from support.desk import gate

from quartermaster.journal.events import SetAside


@pytest.mark.slow
def test_one_unwritable_room_holds_up_no_notice_and_a_snooze_stops_the_timer(world):
    world.ask()
    gate(world)
    world.qm.tick()
    with world.overseer.ledger.writing():
        world.overseer.ledger.record(None, "sam", SetAside(keys=["q-1"], until="2026-03-02T11:00:00Z"))
    world.log().chmod(0o444)
    assert world.tick_through(190) == [(140, "question"), (180, "question")]
    world.add("ant")
    world.say("ant", f"[{world.ask(agent='ant')}] failed")
    assert world.tick_through(1) == [(1, "closed")]


def test_words_to_the_overseer_are_reported_even_when_they_count_as_heard(world):
    world.ask()
    world.say("bee", "@quartermaster the disk is full")
    assert world.tick_through(2) == [(1, "said")]
    assert "the disk is full" in world.texts("desk")[0]


def test_a_result_is_in_the_ledger_at_once_and_its_notice_goes_out_on_recovery(world):
    world.ask()
    world.log("desk").chmod(0o444)
    world.say("bee", "[a-1] done: 14 filed")
    assert world.qm.tick()["unreachable"][0]["room"] == "desk"
    assert world.row()["outcome"] == "done"
    world.qm.close()
    world.reopen()
    world.log("desk").chmod(0o644)
    assert world.tick_through(3) == [(1, "closed")]
    assert world.texts("desk") == ['@sam a-1 (bee) said done at 09:00: "14 filed" (bee:2)']
