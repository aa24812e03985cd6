import pytest
from freezegun import freeze_time


class TestSchedules:
    def add(self, world, *arguments):
        """With the command's own clock stopped where the world's is."""
        with freeze_time(world.time):
            return world.json("schedule", "add", *arguments)

    @pytest.mark.parametrize("sunday", ["0", "7", "sun"])
    def test_sunday(self, world, sunday):
        assert self.add(world, f"0 9 * * {sunday}", "bee", "x")["next_at"] == "2026-03-08T09:00:00.000Z"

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
        "arguments", [["61 * * * *", "bee", "x"], ["@daily", "be", "x"], ["@daily", "bee", "x", "--due", "2030-01-01"]]
    )
    def test_a_mistake_is_refused_when_it_is_made(self, world, arguments):
        world.cli("schedule", "add", *arguments, status=1)
        assert world.json("schedule", "list")["schedules"] == []
