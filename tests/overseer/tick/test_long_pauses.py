def pause(world, id, until):
    world.say("bee", f"[{id}] paused: until 2026-03-{until}Z, usage limit")


def test_a_long_pause_is_told_once_however_much_work_it_delays(world):
    for id in (world.ask("one"), world.ask("two")):
        pause(world, id, "04T09:00")
    assert world.tick_through(3) == [(1, "paused")]


def test_the_notice_says_until_when_and_why(world):
    pause(world, world.ask(), "04T09:00")
    assert "09:00: usage limit" in world.qm.tick()["told"][0]["text"]


def test_a_pause_of_six_hours_is_not_told(world):
    pause(world, world.ask(), "02T15:00")
    assert world.tick_through(2) == []


def test_a_pause_that_is_made_longer_is_told_again(world):
    pause(world, world.ask(), "04T09:00"), world.qm.tick(), pause(world, "a-1", "09T09:00")
    assert world.tick_through(2) == [(1, "paused")]
