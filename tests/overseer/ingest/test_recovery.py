import shutil

import pytest
from freezegun import freeze_time
from support.journal import fault
from support.owner import reassign


@pytest.mark.slow
def test_a_restored_backup_is_caught_by_an_anchor_and_catches_up_from_the_rooms(history):
    history.cli("journal", "backup", "old.db")
    assert history.json("journal", "backup", "old.db", status=1)["code"] == "file_exists"
    history.ask("after the backup", key="k")
    history.say("bee", "[a-3] done")
    history.row()
    anchor = history.json("journal", "anchor")["anchor"]
    history.qm.close()
    shutil.copy("old.db", history.home.journal)
    history.reopen()
    assert fault(history, "--anchor", anchor) == ("anchor_mismatch", 8)
    assert history.ask() == "a-4"
    assert history.ask("after the backup", key="k") == "a-3"
    assert history.row("a-3")["outcome"] == "done"
    assert history.verify()["ok"]


def test_ids_are_not_reused_even_when_journal_and_keys_are_both_lost(history):
    history.qm.close()
    history.home.journal.unlink()
    shutil.rmtree(history.home.coop.keys)
    history.cli("init")
    history.reopen()
    assert history.ask() == "a-3"


def test_a_missing_key_stops_the_reading_so_that_no_word_is_passed_over(history):
    history.say("bee", "[a-2] done")
    (history.path / "coop/keys/bee").unlink()
    assert history.qm.assignments()["unreachable"][0]["code"] == "no_key"
    history.cli("init")
    assert history.row("a-2")["outcome"] == "done"


def test_a_judged_cancel_that_a_restored_backup_lost_is_put_to_the_owner(live):
    live.add("bee")
    live.cli("journal", "backup", "old.db")
    live.qm.close_assignment(live.ask(), live.say("sam", "drop a-1", "bee"), "cancelled")
    live.qm.close()
    shutil.copy("old.db", live.home.journal)
    live.reopen()
    assert (live.row()["turn"], live.row()["next_step"]) == ("owner", "qm close a-1 --cancel")


class TestAfterARestoredBackup:
    def back_up(self, world):
        world.cli("journal", "backup", str(world.path / "old.db"))

    @pytest.mark.parametrize("backed_up", ["before the request", "after it"])
    @pytest.mark.parametrize("agents", [["ant"], ["cat", "ant"], ["ant", "zed"]])
    def test_reassigned_work_is_the_last_agents_and_nothing_is_sent_again(self, world, backed_up, agents):
        for nick in agents:
            world.add(nick)
        self.back_up(world) if backed_up == "before the request" else None
        world.ask()
        self.back_up(world) if backed_up == "after it" else None
        for nick in agents:
            world.wait(minutes=1)
            reassign(world.overseer, "a-1", nick)
        before = {nick: world.lines(nick) for nick in ("bee", "desk", *agents)}
        world.restore(world.path / "old.db")
        world.tick_through(2)
        assert {nick: world.lines(nick) for nick in before} == before
        world.say(agents[-1], "[a-1] done")
        assert (world.row()["agent"], world.row()["outcome"]) == (agents[-1], "done")
        assert world.verify()["ok"]

    @pytest.mark.slow
    @pytest.mark.parametrize("to", ["ant", "zed"])  # Rooms are read in the order of their names.
    def test_a_schedules_request_that_was_reassigned_is_still_the_schedules(self, world, to):
        world.add(to), world.configure_table("checks", never="false")
        with freeze_time(world.time):
            world.cli("schedule", "add", "@hourly", "bee", "sweep up", "--check", "never")
        self.back_up(world)
        world.wait(minutes=61), world.qm.tick()
        world.say("bee", "[a-1] progress: half of it"), world.wait(minutes=1)
        reassign(world.overseer, "a-1", to)
        world.restore(world.path / "old.db")
        world.wait(hours=1)
        assert world.qm.tick()["asked"] == []
        world.say(to, "[a-1] done")
        assert (world.row()["agent"], world.row()["state"]) == (to, "checking")
        assert world.verify()["ok"]

    @pytest.mark.slow
    def test_the_same_words_asked_of_another_agent_are_not_the_schedules(self, world):
        world.add("ant")
        with freeze_time(world.time):
            world.cli("schedule", "add", "@hourly", "bee", "sweep up")
        self.back_up(world)
        world.ask("sweep up", agent="ant")
        world.restore(world.path / "old.db")
        world.wait(minutes=61)
        assert world.qm.tick()["asked"] == ["a-2"]

    def test_a_held_request_keeps_its_check(self, world):
        world.configure_table("checks", never="false")
        world.ask()
        world.cli("delegate", "bee", "next", "--after", "a-1", "--check", "never")
        self.back_up(world)
        world.say("bee", "[a-1] done"), world.qm.tick()
        world.restore(world.path / "old.db")
        world.say("bee", "[a-2] done")
        assert world.row("a-2")["state"] == "checking"
