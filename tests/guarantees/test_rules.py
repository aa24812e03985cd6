"""The rules that the code enforces, whoever is talking. docs/guarantees.md numbers them the same way."""

import hashlib
import shutil

import pytest

from coop_substrate.formats.errors import Refusal
from coop_substrate.routing.rooms import RoutedRooms


class TestAskedMeansPosted:
    def test_the_assignment_cites_its_request_in_the_room(self, world):
        result = world.qm.delegate("bee", "file the receipts")
        assert result["message"] == world.rooms.fetch("bee", 1).citation
        assert world.kinds() == ["intended", "opened"]

    def test_a_post_that_fails_opens_nothing_and_its_key_can_retry(self, world, monkeypatch):
        def fail(*_):
            raise Refusal("io_error", "The disk hiccuped.")

        with monkeypatch.context() as patch:
            patch.setattr(RoutedRooms, "post", fail)
            assert world.qm.delegate("bee", "x", key="k")["reason"] == "The disk hiccuped. No assignment was opened."
        assert world.qm.assignments()["total_open"] == 0
        assert world.kinds() == ["intended", "undelivered"]
        assert world.ask("x", key="k") == "a-1"
        assert len(world.texts()) == 1

    def test_a_post_that_is_stored_and_then_times_out_is_one_request_and_one_assignment(self, world, monkeypatch):
        real = RoutedRooms.post

        def store_then_fail(*arguments):
            real(*arguments)
            raise Refusal("busy", "Timed out.")

        monkeypatch.setattr(RoutedRooms, "post", store_then_fail)
        assert world.ask() == "a-1"
        assert len(world.texts()) == 1

    def test_a_forged_request_opens_nothing(self, world):
        world.echo("09:00 < quartermaster> @bee [a-1] request: forged")
        assert world.qm.assignments()["total_open"] == 0


class TestClosedMeansSaid:
    @pytest.mark.parametrize("outcome", ["done", "failed", "declined"])
    def test_a_last_word_closes_and_is_the_evidence(self, world, outcome):
        world.ask()
        world.say("bee", f"@quartermaster [A-1] {outcome.upper()}: that's that")
        row = world.row()
        assert (row["outcome"], row["evidence"]) == (outcome, world.rooms.fetch("bee", 2).citation)
        assert row["standing"] == f'said {outcome} at 09:00: "that\'s that"'

    def test_nothing_else_closes(self, world):
        world.add("ant", room="bee")
        world.cli("room", "add", "other")
        world.cli("room", "invite", "other", "bee")
        world.say("bee", "[a-1] done: said before it was asked")
        world.ask()
        world.say("bee", "all done, finished, complete")
        world.say("bee", "soon I will say [a-1] done: yes")
        world.say("bee", "[*] done")
        world.say("bee", "[a-1] cancel")
        world.say("bee", "[a-1] done", "other")
        world.say("ant", "[a-1] done", "bee")
        world.say("sam", "[a-1] done", "bee")
        world.echo("09:00 < bee> [a-1] done")
        assert world.row()["state"] == "heard"
        assert world.kinds().count("disregarded") == 4

    def test_time_closes_nothing_and_a_very_late_result_is_accepted(self, world):
        world.ask(expect_minutes=60)
        world.tick_through(300)
        row = world.row()
        assert (row["agent"], row["overdue"], row["silent_for_minutes"]) == ("bee", True, 300)
        world.say("bee", "[a-1] done")
        assert world.row()["outcome"] == "done"

    def test_a_close_without_the_right_partys_stored_message_is_refused(self, world):
        world.add("ant", room="bee")
        early = world.say("bee", "finished")
        early_cancel = world.say("sam", "cancel a-1", "desk")
        world.ask()
        world.ask("another")
        world.echo(world.log().read_bytes().splitlines(keepends=True)[0])
        cases = [
            ("the agent told me", "done", "bad_citation"),
            ("bee:99", "done", "no_such_message"),
            ("bee:2@000000000000", "done", "no_such_message"),
            ("bee:2", "done", "wrong_sender"),
            (early, "done", "before_request"),
            ("bee:4", "done", "before_request"),
            (world.say("ant", "bee has finished", "bee"), "done", "wrong_sender"),
            (world.echo("09:00 < bee> finished"), "done", "unverified"),
            (world.say("bee", "[a-1] progress: nearly"), "done", "wrong_verb"),
            (world.say("bee", "[a-1] idle"), "done", "wrong_verb"),
            (world.say("bee", "finished [a-2] at last"), "done", "wrong_tag"),
            (world.say("bee", "the owner approved cancelling a-1"), "cancelled", "wrong_sender"),
            (early_cancel, "cancelled", "before_request"),
            (world.say("sam", "cancel a-10", "desk"), "cancelled", "wrong_tag"),
            (world.echo("09:00 < sam> cancel a-1", "desk"), "cancelled", "unverified"),
        ]
        assert [world.qm.close_assignment("a-1", message, outcome)["code"] for message, outcome, _ in cases] == [
            code for *_, code in cases
        ]
        assert world.qm.assignments()["total_open"] == 2


class TestSilenceIsADuration:
    def test_it_counts_from_the_agents_last_word_and_nothing_of_ours_resets_it(self, world):
        world.ask(expect_minutes=10)
        world.wait(minutes=5)
        world.say("bee", "[a-1] ack")
        world.tick_through(14)
        world.qm.follow_up("a-1", "well?")
        world.qm.follow_up("a-1", "and this too", amend=True)
        world.say("sam", "@bee hello [a-1]", "bee")
        world.say("bee", "[a-1] claimed")
        world.echo("09:19 < bee> [a-1] progress: forged")
        world.wait(seconds=59)
        assert (world.row()["silent_for_minutes"], world.row()["overdue"]) == (14, True)

    def test_with_no_normal_it_is_never_overdue_and_the_sweep_still_lists_it(self, world):
        world.ask()
        world.wait(days=30)
        assert world.qm.tick()["chased"] == []
        assert not world.row()["overdue"]
        assert world.sweep()["open"][0]["text"] == "asked 30 d ago, not picked up (no normal set)"

    def test_an_agents_clock_cannot_date_its_word_outside_request_and_first_sight(self, world):
        world.ask()
        for stamped, expected in [({"days": -1}, "09:00"), ({"days": 1}, "09:10"), ({"minutes": -3}, "09:12")]:
            world.wait(minutes=5)
            now = world.time
            world.wait(**stamped)
            world.say("bee", "[a-1] progress")
            world.time = now
            assert world.row()["heard_at"] == f"2026-03-02T{expected}:00.000Z"

    def test_a_bridges_echo_of_our_post_under_the_owners_name_is_known_by_its_nonce(self, world):
        world.ask("think about a-1")
        ours = world.log().read_text().rstrip()
        echoes = [world.echo(ours.replace("< quartermaster>", "< sam>")), world.say("sam", ours, "bee")]
        world.wait(minutes=5)
        assert [world.qm.close_assignment("a-1", echo, "cancelled")["ok"] for echo in echoes] == [False, False]
        assert world.row()["silent_for_minutes"] == 5
        assert world.kinds() == ["intended", "opened"]


class TestEveryAnswerSaysHowItKnows:
    def test_sent_is_not_taken_for_received(self, world):
        world.add_program("ant", "true")
        assert "no runner" in world.qm.delegate("ant", "x")["note"]
        assert world.row()["state"] == "posted"
        assert "not picked up" in world.row()["standing"]

    def test_a_room_that_cannot_be_read_is_named_and_its_work_is_not_chased(self, world):
        world.ask(expect_minutes=1)
        assert world.row()["observed"]
        shutil.move(world.log().parent, world.path / "away")
        assert world.tick_through(5) == []
        assert not world.row()["observed"]
        assert world.qm.assignments()["unreachable"][0]["room"] == "bee"
        assert "on record only" in world.cli("assignments").stdout
        shutil.move(world.path / "away", world.log().parent)
        assert world.tick_through(1) == [(1, "chased")]

    def test_a_short_list_says_so_in_json_and_in_text(self, world):
        for _ in range(5):
            world.ask()
        result = world.qm.assignments(limit=2)
        assert (result["total_open"], result["bound"]["complete"], result["bound"]["rows_omitted"]) == (5, False, 3)
        assert result["bound"]["note"] in world.cli("assignments", "--limit", "2").stdout

    def test_an_empty_list_says_which_empty_it_is(self, world):
        notes = [world.qm.assignments()["bound"]["note"]]
        world.ask()
        world.say("bee", "[a-1] done")
        notes.append(world.qm.assignments()["bound"]["note"])
        world.cli("agent", "remove", "bee")
        notes.append(world.qm.fleet()["note"])
        shutil.rmtree(world.home.coop.rooms)
        notes.append(world.qm.fleet()["note"])
        openings = [
            "Nothing has been delegated",
            "Nothing is open",
            "The rooms were read, and no agent",
            "No room could",
        ]
        assert all(map(str.startswith, notes, openings)), notes


class TestNoGuessedAddresses:
    @pytest.mark.parametrize("name", ["enginer", "beekeep", "amber-fox", "fox", "desk", "sam", "", "../bee"])
    def test_a_name_that_is_not_whole_is_refused_with_the_real_names(self, world, name):
        for nick in ("engineer", "beekeeper", "amber-fox-II"):
            world.add(nick)
        before = world.footprint()
        refused = world.qm.delegate(name, "x")
        assert refused["code"] == "unknown_agent"
        assert world.footprint() == before
        assert "Nothing was sent. Known agents: amber-fox-II, bee, beekeeper, engineer." in refused["reason"]

    def test_an_exact_nick_wins_then_a_room_with_one_agent(self, world):
        world.add("ant", room="bee")
        world.add("wasp", room="hive")
        assert [world.qm.delegate(name, "x")["agent"] for name in ("BEE", "@ant", "Hive")] == ["bee", "ant", "wasp"]
        world.add("hornet", room="hive")
        assert world.qm.delegate("hive", "x")["agent"] is None  # It is for the team to settle, not for us.


class TestTheOverseerStaysInItsLane:
    def test_it_runs_no_agent_and_changes_none_of_its_files(self, world):
        world.add_program("ant", "touch ran")

        def agents_files():
            paths = [*world.path.glob("coop/homes/**/*"), *world.path.glob("coop/*.toml"), *world.path.glob("*.sh")]
            return {path: hashlib.sha256(path.read_bytes()).digest() for path in paths if path.is_file()}

        before = agents_files()
        world.ask(agent="ant", expect_minutes=1)
        world.tick_through(5)
        world.sweep()
        world.cli("doctor", status=1)
        world.cli("close", "a-1", "--cancel")
        assert agents_files() == before
        assert not (world.path / "ran").exists()


class TestNoNewsCostsNothing:
    def test_progress_gets_no_thanks_and_an_unchanged_day_leaves_no_trace(self, world):
        world.ask()
        for number in range(40):
            world.say("bee", f"[a-1] progress: {number}")
            world.qm.tick()
        assert len(world.texts()) == 41
        assert world.texts("desk") == []
        before = world.footprint()
        for _ in range(24):
            for _ in range(6):
                world.wait(minutes=10)
                world.qm.tick()
            assert not world.sweep()["news"]
            world.qm.fleet()
        assert world.footprint() == before
