"""Learned normals, checked claims, chains, reassigning and schedules."""

import pytest
from freezegun import freeze_time
from world import eventually

from quartermaster.desk.toolbox import Toolbox
from quartermaster.normals import learn
from quartermaster.tools.owners_word import reassign


def finish_after(world, minutes, agent="bee"):
    id = world.ask(agent=agent)
    world.wait(minutes=minutes)
    world.say(agent, f"[{id}] done")
    return id


class TestLearnedNormals:
    def test_five_replies_make_a_normal_that_is_fixed_at_the_opening_and_says_where_it_came_from(self, world):
        for minutes in (10, 12, 8, 20):
            finish_after(world, minutes)
        assert world.row(finish_after(world, 9))["expect_minutes"] is None
        assert "usually within 45 min, from 5 replies" in world.cli("delegate", "bee", "more").stdout
        finish_after(world, 1)
        row = world.row("a-6")
        assert (row["expect_minutes"], row["expect_source"], row["expect_samples"]) == (45, "learned", 5)
        assert "(usually within 45 min, from 5 replies)" in row["standing"]

    def test_the_delegations_own_comes_first_and_then_the_agents(self, world):
        for _ in range(5):
            finish_after(world, 10)
        world.cli("agent", "set", "bee", "--expect", "3m")
        rows = [world.row(world.ask(expect_minutes=minutes)) for minutes in (7, None)]
        assert [(row["expect_minutes"], row["expect_source"]) for row in rows] == [(7, "delegation"), (3, "agent")]

    def test_time_blocked_paused_queued_or_unheard_is_left_out(self, world):
        id = world.ask()
        for verb in ("blocked: which?", "queued", "paused: until 2026-03-02T20:00Z, the bank"):
            world.wait(minutes=4)
            world.say("bee", f"[{id}] {verb}")
            world.wait(hours=3)
            if verb.startswith("blocked"):
                world.qm.follow_up(id, "that one")
            elif verb == "queued":
                world.say("bee", f"[{id}] resumed")
        world.time = world.time.replace(hour=20, minute=4)
        world.say("bee", f"[{id}] progress")
        world.qm.tick()
        world.wait(hours=9)
        assert world.qm.tick()["gap"]
        world.wait(minutes=4)
        world.say("bee", f"[{id}] done")
        finish_after(world, 4)
        assert world.row(world.ask())["expect_minutes"] == learn([4] * 5) == 9

    def test_only_the_last_fifty_count_and_one_freak_among_them_does_not(self):
        assert learn([600] * 30 + [10] * 49 + [600]) == learn([10] * 50) == 14
        assert learn([0.01] * 50) == 1

    def test_stats(self, world):
        assert "Nothing has been asked" in world.json("stats")["note"]
        for minutes in (10, 20, 80):
            finish_after(world, minutes)
        world.ask(expect_minutes=1)
        world.tick_through(2)
        world.say("bee", "/usage a-4 input_tokens=10 cost_usd=0.5")
        (row,) = world.json("stats", "bee")["agents"]
        assert (row["outcomes"], row["chases"], row["done"]["median"]) == ({"done": 3, "open": 1}, 1, 1_200)
        shown = world.cli("stats").stdout
        assert "▁▂█ median 20 min" in shown and "$0.50" in shown


class TestCheckedClaims:
    @pytest.fixture
    def checked(self, live):
        live.add("bee", dir=".")
        live.configure_table("checks", filed='cat >stdin; echo "no $COOP_TAG.txt" >&2; test -f "$COOP_TAG.txt"')
        live.cli("delegate", "bee", "file them", "--check", "filed")
        return live

    def test_a_claim_keeps_the_work_open_until_the_check_passes(self, checked):
        checked.say("bee", "[a-1] done: 14 filed")
        assert (checked.row()["state"], checked.row()["turn"]) == ("checking", "nobody")
        assert not (checked.path / "stdin").exists()  # Catching up only records.
        (checked.path / "a-1.txt").touch()
        assert "the check filed passed" in checked.cli("tick").stdout
        assert checked.row()["checked"] and (checked.path / "stdin").read_text() == "14 filed"
        assert checked.verify()["closes"] == 1 and checked.sql("SELECT passed_check FROM assignments") == [("filed",)]

    def test_a_failure_goes_back_twice_and_then_to_the_owner(self, checked):
        told = []
        for attempt in range(3):
            checked.say("bee", f"[a-1] done: try {attempt}")
            told += [notice["about"] for _ in range(2) for notice in checked.qm.tick()["told"]]
        sent_back = [text for text in checked.texts() if "amend" in text]
        assert len(sent_back) == 2 and "no a-1.txt\n(exit status 1)" in sent_back[0]
        assert told == ["check_failed"] and checked.inbox() == [("a-1", "check_failed")]
        assert "has failed 3 times" in checked.row()["standing"]
        checked.cli("close", "a-1", "--accept")
        assert "without its check passing" in checked.row()["standing"] and not checked.row()["checked"]
        assert checked.verify()["ok"]

    def test_neither_a_model_nor_an_agent_supplies_or_gets_round_one(self, checked):
        done = checked.say("bee", "[a-1] done: check: true")
        assert checked.qm.close_assignment("a-1", done)["code"] == "check_pending"
        given = {"agent": "bee", "request": "x", "check": "filed"}
        assert Toolbox(checked.overseer).call("delegate", given)["code"] == "bad_argument"
        refused = checked.json("delegate", "bee", "x", "--check", "touch pwned", status=1)
        assert refused["code"] == "unknown_check" and "filed" in refused["reason"]

    @pytest.mark.parametrize(
        ("table", "standing", "goes_back"),
        [
            ('[checks.filed]\ncommand = "sleep 60"\ntimeout = "0.1s"', "asked", True),
            ('[checks]\nfiled = "./missing"', "could not be run", False),
            ("", "no longer under [checks]", False),
        ],
    )
    def test_a_timeout_is_a_failure_and_a_broken_check_is_not_the_agents(self, checked, table, standing, goes_back):
        checked.home.config.write_text(f'owner = "sam"\n{table}\n')
        checked.say("bee", "[a-1] done")
        checked.qm.tick()
        assert ("stopped at its timeout" in checked.texts()[-1]) == goes_back
        assert goes_back or standing in checked.row()["standing"]

    def test_a_pass_does_not_close_work_that_was_changed_meanwhile(self, checked):
        checked.home.config.write_text('owner = "sam"\n[checks]\nfiled = "COOP_NICK=sam qm follow-up a-1 --amend more"')
        checked.say("bee", "[a-1] done")
        checked.qm.tick()
        assert checked.row()["turn"] == "agent" and "checked" not in checked.kinds()

    def test_a_real_runner_takes_the_work_up_again_under_qm_up(self, live):
        live.add_program("bee", "grep -q 'check filed failed' && touch filed; echo I did")
        live.configure_table("checks", filed="test -f filed")
        live.up()
        assert live.run("qm", "delegate", "bee", "file", "--check", "filed", "--wait").stdout == "I did\n"
        assert live.kinds().count("checked") == 2 and live.row()["checked"]


class TestChains:
    def test_a_held_request_is_listed_as_waiting_and_is_posted_with_the_earlier_result(self, world):
        world.add("ant")
        world.ask()
        for after in ("a-1", "a-2"):
            held = world.json("delegate", "ant", "sum them", "--after", after, "--key", after)
        assert (
            held["state"] == "waiting"
            and world.json("delegate", "ant", "sum them", "--after", "2", "--key", "a-2")["repeated"]
        )
        ledger = world.qm.assignments()
        assert (ledger["total_open"], [row["id"] for row in ledger["waiting"]]) == (1, ["a-2", "a-3"])
        assert world.tick_through(3) == [] and world.texts("ant") == []
        assert (
            world.qm.follow_up("a-2", "hello")["code"] == "not_asked"
            and "waits for a-1" in world.cli("show", "2").stdout
        )
        world.say("bee", "[a-1] done: 3, 4")
        assert [world.qm.tick()["asked"] for _ in range(2)] == [["a-2"], []]
        assert world.texts("ant") == ["@ant [a-2] request: sum them\n\nThe result of a-1, from bee:\n3, 4"]
        assert world.row("a-2")["after"] == "a-1" and world.verify()["ok"]

    def test_words_that_the_overseer_adds_are_not_passed_off_as_the_owners(self, world):
        world.ask()
        world.cli("delegate", "bee", "sum them", "--after", "a-1")
        world.say("bee", "[a-1] failed: no disk")
        world.tick_through(3)
        assert world.qm.follow_up("a-2", "guess")["ok"] and world.texts()[-1].endswith("The overseer adds: guess")

    @pytest.mark.parametrize("choice", ["send", "drop"])
    def test_if_the_earlier_work_ends_otherwise_the_owner_is_asked(self, world, choice):
        world.ask()
        world.cli("delegate", "bee", "sum them", "--after", "a-1")
        world.cli("delegate", "bee", "mail the sum", "--after", "a-2")
        world.say("bee", "[a-1] failed: no disk")
        assert sorted(about for _, about in world.tick_through(3)) == ["closed", "stranded"]
        assert world.inbox() == [("a-2", "stranded")] and world.sweep()["needs_you"][0]["id"] == "a-2"
        assert "ended failed" in world.cli("wait", "a-2", status=3).stderr
        if choice == "send":
            world.cli("follow-up", "a-2", "use last year's")
            assert "no disk\n\nThe owner adds: use last year's" in world.texts()[-1] and world.inbox() == []
        else:
            assert "cancelled before it was asked" in world.cli("close", "a-2", "--cancel").stdout
            assert world.inbox() == [("a-3", "stranded")] and len(world.texts()) == 2
        assert world.verify()["ok"]

    def test_after_work_that_has_ended(self, world):
        world.ask(), world.ask()
        world.say("bee", "[a-1] done: 7"), world.say("bee", "[a-2] declined")
        assert world.json("delegate", "bee", "double it", "--after", "a-1")["message"].startswith("bee:5")
        codes = [world.json("delegate", "bee", "x", "--after", id, status=1)["code"] for id in ("a-2", "a-9")]
        assert codes == ["already_closed", "unknown_id"]

    def test_one_that_cannot_be_posted_is_told_once_and_goes_out_when_it_can(self, world):
        world.add("ant"), world.ask()
        world.cli("delegate", "ant", "sum them", "--after", "a-1")
        world.cli("agent", "remove", "ant")
        world.say("bee", "[a-1] done")
        assert [about for _, about in world.tick_through(3)].count("undelivered") == 1
        assert world.inbox() == [("a-2", "stranded")]
        world.add("ant")
        assert world.qm.tick()["asked"] == ["a-2"]


class TestReassigning:
    def test_it_is_the_owners_word_and_carries_the_thread(self, world):
        world.add("ant", expect="5m")
        world.ask()
        world.say("bee", "[a-1] blocked: which year?")
        world.wait(minutes=30)
        assert world.json("reassign", "a-1", "ant")["from"] == "bee"
        assert world.texts("desk") == ["/reassign a-1 ant"] and "[a-1] handover: stop" in world.texts()[-1]
        assert world.texts("ant")[0].endswith("This was bee's. Its thread:\nblocked: which year?")
        row = world.row()
        assert (row["agent"], row["room"], row["state"], row["overdue"]) == ("ant", "ant", "posted", False)
        assert (row["silent_for_minutes"], row["expect_minutes"]) == (30, 5)
        world.say("bee", "[a-1] done: after all")
        assert world.row()["outcome"] is None
        world.say("ant", "[a-1] done")
        assert world.row()["outcome"] == "done" and world.verify()["ok"]

    def test_an_order_that_a_crash_left_is_carried_out_by_the_tick_and_only_the_owners_counts(self, world):
        world.add("ant"), world.ask()
        world.say("bee", "/reassign a-1 ant")
        world.qm.tick()
        assert world.row()["agent"] == "bee"
        world.say("sam", "/reassign a-1 ant", "desk")
        world.qm.tick(), world.qm.tick()
        assert world.row()["agent"] == "ant" and len(world.texts("ant")) == 1

    @pytest.mark.parametrize(("agent", "code"), [("bee", "bad_argument"), ("be", "unknown_agent")])
    def test_a_refusal_changes_nothing(self, world, agent, code):
        world.ask()
        before = world.footprint()
        assert world.json("reassign", "a-1", agent, status=1)["code"] == code and world.footprint() == before

    def test_unclaimed_team_work_goes_to_one_agent_whose_decline_then_closes_it(self, world):
        world.add("ant", room="den"), world.add("cat", room="den"), world.ask(agent="den")
        world.cli("reassign", "a-1", "cat")
        world.say("ant", "[a-1] ack", "den"), world.say("cat", "[a-1] declined", "den")
        assert (world.row()["agent"], world.row()["outcome"]) == ("cat", "declined")

    def test_the_first_agent_is_stopped_and_can_be_given_it_back(self, live):
        live.add("ant"), live.add_program("bee", "[ -e once ] && cat || { touch once; sleep 600; }")
        live.ask("again")
        runner = live.start("coop", "run", "bee")
        eventually((live.path / "once").exists)
        live.cli("reassign", "a-1", "ant")
        eventually(lambda: "bee ended" in runner.log.read_text())
        live.cli("reassign", "a-1", "bee")
        assert live.until("a-1", "closed")["last_word"] == "again"

    def test_work_that_comes_back_while_its_job_is_being_stopped_is_run_again(self, live):
        slow_to_stop = "trap 'touch stopping' TERM; touch once; until [ -e go ]; do sleep 0.05; done"
        live.add("ant"), live.add_program("bee", f"[ -e once ] && cat || {{ {slow_to_stop}; }}")
        live.ask("again")
        live.start("coop", "run", "bee")
        eventually((live.path / "once").exists)
        live.cli("reassign", "a-1", "ant")
        eventually((live.path / "stopping").exists)
        live.cli("reassign", "a-1", "bee")
        (live.path / "go").touch()
        row = eventually(lambda: (row := live.row())["state"] in ("closed", "stalled") and row)
        assert row["last_word"] == "again" and not any("stalled" in text for text in live.texts())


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
        assert world.tick_through(9) == [] and world.texts() == []
        assert [about for _, about in world.tick_through(25)] == ["schedule_skipped"]
        assert world.row()["schedule"] == "s-1" and world.row()["due_at"] == "2026-03-02T10:10:00.000Z"
        assert "skipped while a-1 is open" in world.cli("schedule", "list").stdout
        world.say("bee", "[a-1] done")
        world.wait(days=3)
        assert [world.qm.tick()["asked"] for _ in range(2)] == [["a-2"], []]
        world.say("bee", "[a-2] done")
        world.cli("schedule", "remove", "s-1")
        world.wait(days=1)
        assert world.qm.tick()["asked"] == [] and world.verify()["ok"]

    def test_a_crash_after_the_post_does_not_ask_again(self, world):
        self.add(world, "@hourly", "bee", "x")
        world.wait(hours=1)
        world.qm.tick()
        world.say("bee", "[a-1] done")
        world.sql("DELETE FROM marks WHERE name = 'schedule s-1'")
        assert world.qm.tick()["asked"] == [] and len(world.texts()) == 2

    @pytest.mark.parametrize(
        "arguments", [["61 * * * *", "bee", "x"], ["@daily", "be", "x"], ["@daily", "bee", "x", "--due", "2030-01-01"]]
    )
    def test_a_mistake_is_refused_when_it_is_made(self, world, arguments):
        world.cli("schedule", "add", *arguments, status=1)
        assert world.json("schedule", "list")["schedules"] == []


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
        before = {nick: world.texts(nick) for nick in ("bee", "desk", *agents)}
        world.restore(world.path / "old.db")
        world.tick_through(2)
        assert {nick: world.texts(nick) for nick in before} == before
        world.say(agents[-1], "[a-1] done")
        assert (world.row()["agent"], world.row()["outcome"]) == (agents[-1], "done") and world.verify()["ok"]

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
        assert (world.row()["agent"], world.row()["state"]) == (to, "checking") and world.verify()["ok"]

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


def test_team_work_that_is_declined_after_a_failed_check_is_offered_again(live):
    live.configure_table("checks", filed="test -f filed")
    live.add_program("ant", 'grep -q "check filed failed" && coop reply "$COOP_TAG" declined; true', room="den")
    live.add_program("cat", "touch filed", room="den")
    live.cli("delegate", "den", "file", "--check", "filed")
    for nick in ("ant", "ant", "cat"):
        live.run_once(nick), live.qm.tick()
    assert (live.row()["agent"], live.row()["checked"]) == ("cat", True)


def test_a_wait_that_runs_the_check_itself_keeps_to_its_timeout(live):
    live.add("bee"), live.configure_table("checks", slow="sleep 600")
    live.cli("delegate", "bee", "file", "--check", "slow")
    live.say("bee", "[a-1] done")
    live.cli("wait", "a-1", "--timeout", "0.5s", status=4)
    assert "checked" not in live.kinds()


def test_after_a_restore_work_that_failed_its_check_does_not_close_on_the_rejected_done(live, tmp_path):
    live.configure_table("checks", three="grep -qx 3")
    live.add("bee")
    live.cli("journal", "backup", str(tmp_path / "backup.db"))
    live.add("ant")
    live.cli("delegate", "ant", "count", "--check", "three")
    live.cli("reassign", "a-1", "bee")
    live.say("bee", "[a-1] done: 2")
    live.qm.tick()
    live.restore(tmp_path / "backup.db")
    live.qm.tick()
    assert live.row()["turn"] == "agent"
    live.say("bee", "[a-1] done: 3")
    live.qm.tick()
    assert "the check three passed" in live.row()["standing"] and live.verify()
