from coop_substrate.formats.errors import Refusal
from quartermaster.ledger.assignments import Ledger


def test_a_gap_is_recorded_the_rooms_are_read_first_and_what_fell_due_gets_grace(world):
    world.ask(expect_minutes=10)
    world.ask(expect_minutes=10)
    world.qm.tick()
    world.say("bee", "[a-2] done")
    world.wait(hours=8)
    result = world.qm.tick()
    assert result["gap"] == {"since": "2026-03-02T09:00:00.000Z", "until": "2026-03-02T17:00:00.000Z"}
    assert result["chased"] == []
    assert "not listening from 09:00 to 17:00" in result["told"][0]["text"]
    assert world.tick_through(3) == [(2, "chased")]
    assert world.row("a-2")["chases"] == 0


def test_time_without_open_work_is_no_gap_and_the_threshold_is_a_setting(world):
    world.configure('gap_after = "1h"')
    world.qm.tick()
    world.wait(hours=8)
    world.ask()
    world.wait(minutes=59)
    assert world.qm.tick()["gap"] is None


def test_ticks_from_a_slow_cron_still_chase(world):
    world.ask(expect_minutes=10)
    for _ in range(4):
        world.qm.tick()
        world.wait(minutes=20)
    assert world.row()["chases"] >= 1


def test_dying_between_a_post_and_its_record_doubles_neither_chase_nor_notice(world, monkeypatch):
    world.ask(expect_minutes=1)
    world.ask()
    world.say("bee", "[a-2] done")
    world.row()
    world.wait(minutes=1.5)

    def die(*_):
        raise Refusal("disk_full", "The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "record", die)
        world.qm.tick()
    world.qm.tick()
    assert world.log().read_text().count("chase:") == 1
    assert len(world.log("desk").read_text().splitlines()) == 1
    assert world.row()["chases"] == 1
    assert world.kinds("a-2")[-1] == "owner_told"
