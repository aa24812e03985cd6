from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
import time_machine


class TestSchedules:
    def add(self, world, *arguments):
        """With the command's own clock stopped where the world's is."""
        with time_machine.travel(world.time, tick=False):
            return world.json("schedule", "add", *arguments)

    @pytest.mark.parametrize("sunday", ["0", "7", "sun"])
    def test_sunday(self, world, sunday):
        assert self.add(world, f"0 9 * * {sunday}", "bee", "x")["next_at"] == "2026-03-08T09:00:00.000Z"

    @pytest.mark.slow
    def test_it_repeats_but_never_on_top_of_an_open_one_and_missed_times_become_one(self, world):
        self.add(world, "*/10 * * * *", "bee", "water the plants", "--due", "1h")
        assert world.tick_through(9) == []
        assert world.texts() == []
        assert [about for _, about in world.tick_through(25)] == ["schedule_skipped"]
        assert world.row()["schedule"] == "s-1"
        assert world.row()["due_at"] == "2026-03-02T10:10:00.000Z"
        assert "skipped while a-1 is open" in world.cli("schedule", "list").stdout
        world.say("bee", "[a-1] done")
        world.wait(days=3)
        assert [world.qm.tick()["asked"] for _ in range(2)] == [["a-2"], []]
        world.say("bee", "[a-2] done")
        world.cli("schedule", "remove", "s-1")
        world.wait(days=1)
        assert world.qm.tick()["asked"] == []
        assert world.verify()["ok"]

    def test_a_crash_after_the_post_does_not_ask_again(self, world):
        self.add(world, "@hourly", "bee", "x")
        world.wait(hours=1)
        world.qm.tick()
        world.say("bee", "[a-1] done")
        world.sql("DELETE FROM marks WHERE name = 'schedule s-1'")
        assert world.qm.tick()["asked"] == []
        assert len(world.texts()) == 2

    @pytest.mark.parametrize(
        "arguments",
        [
            ["61 * * * *", "bee", "x"],
            ["@daily", "be", "x"],
            ["@daily", "bee", "x", "--due", "2030-01-01"],
            ["@daily", "bee", "x", "--due", "jan 5"],
            ["0 18 * * *", "bee", "x", "--due", "today 5pm"],
        ],
    )
    def test_a_mistake_is_refused_when_it_is_made(self, world, arguments):
        world.cli("schedule", "add", *arguments, status=1)
        assert world.json("schedule", "list")["schedules"] == []

    def test_a_deadline_counts_from_each_request_and_the_first_is_echoed(self, world):
        with time_machine.travel(world.time, tick=False):
            said = world.cli("schedule", "add", "0 7 * * *", "bee", "x", "--due", "today 8am").stdout
        assert "next asked at 2026-03-03 07:00. That one is due 2026-03-03 08:00." in said
        world.wait(hours=22)
        world.qm.tick()
        assert world.row()["due_at"] == "2026-03-03T08:00:00.000Z"


def times_asked(live, zone, line, start, minutes):
    """Add a schedule at `start`, tick at so many minutes after it, and return the local times at which it asked."""
    live.home.config.write_text(f'owner = "sam"\ntimezone = "{zone}"\n')
    start, asked = datetime.fromisoformat(start), []
    with time_machine.travel(start, tick=False) as clock:
        live.add("bee")
        live.cli("schedule", "add", line, "bee", "x")
        for minute in minutes:
            clock.move_to(start + timedelta(minutes=minute, seconds=5))
            for id in live.qm.tick()["asked"]:
                asked.append(f"{live.now().astimezone(ZoneInfo(zone)):%H:%M%z}")
                live.say("bee", f"[{id}] done")
    return asked


@pytest.mark.parametrize(
    ("zone", "start", "line", "asked"),
    [
        ("America/New_York", "2027-11-07T00:30-04:00", "30 1 * * *", ["01:30-0400"]),
        ("America/New_York", "2027-03-14T01:00-05:00", "30 2 * * *", ["03:00-0400"]),
        ("America/New_York", "2027-11-07T00:30-04:00", "0 * * * *", ["01:00-0400", "01:00-0500", "02:00-0500"]),
        ("Australia/Sydney", "2027-04-04T01:30+11:00", "30 2 * * *", ["02:30+1100"]),
        ("Australia/Sydney", "2027-10-03T01:00+10:00", "30 2 * * *", ["03:00+1100"]),
        ("Australia/Sydney", "2027-10-03T01:00+10:00", "30 * * * *", ["01:30+1000", "03:30+1100", "04:30+1100"]),
        ("America/Santiago", "2027-09-04T23:00-04:00", "@daily", ["01:00-0300"]),
    ],
)
def test_a_schedule_runs_as_cron_would_on_the_night_that_the_clocks_change(live, zone, start, line, asked):
    assert times_asked(live, zone, line, start, range(30, 151, 30)) == asked


def test_a_schedule_that_ran_late_in_the_repeated_hour_does_not_run_again(live):
    asked = times_asked(live, "America/New_York", "30 1 * * *", "2027-11-07T00:30-04:00", [100, 110, 120, 130])
    assert asked == ["01:10-0500"]


def test_a_deadline_that_a_later_time_of_the_day_would_miss_is_refused(world):
    world.wait(hours=-1)
    refused = world.qm.as_owner("schedule_add", cron="0 9,18 * * *", agent="bee", request="x", due="COB")
    assert "such as that at 2026-03-02 18:00" in refused["reason"]


def test_the_tick_says_what_it_asked(world):
    world.qm.as_owner("schedule_add", cron="0 10 * * *", agent="bee", request="x")
    with time_machine.travel(world.now() + timedelta(hours=1)):
        assert "Asked a-1." in world.cli("tick").stdout
