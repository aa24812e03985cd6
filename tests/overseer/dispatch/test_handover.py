import pytest
from support.world import eventually


class TestReassigning:
    def test_it_is_the_owners_word_and_carries_the_thread(self, world):
        world.add("ant", expect="5m")
        world.ask()
        world.say("bee", "[a-1] blocked: which year?")
        world.wait(minutes=30)
        assert world.json("reassign", "a-1", "ant")["from"] == "bee"
        assert world.texts("desk") == ["/reassign a-1 ant"]
        assert "[a-1] handover: stop" in world.texts()[-1]
        assert world.texts("ant")[0].endswith("This was bee's. Its thread:\nblocked: which year?")
        row = world.row()
        assert (row["agent"], row["room"], row["state"], row["overdue"]) == ("ant", "ant", "posted", False)
        assert (row["silent_for_minutes"], row["expect_minutes"]) == (30, 5)
        world.say("bee", "[a-1] done: after all")
        assert world.row()["outcome"] is None
        world.say("ant", "[a-1] done")
        assert world.row()["outcome"] == "done"
        assert world.verify()["ok"]

    def test_an_order_that_a_crash_left_is_carried_out_by_the_tick_and_only_the_owners_counts(self, world):
        world.add("ant"), world.ask()
        world.say("bee", "/reassign a-1 ant")
        world.qm.tick()
        assert world.row()["agent"] == "bee"
        world.say("sam", "/reassign a-1 ant", "desk")
        world.qm.tick(), world.qm.tick()
        assert world.row()["agent"] == "ant"
        assert len(world.texts("ant")) == 1

    @pytest.mark.parametrize(("agent", "code"), [("bee", "bad_argument"), ("be", "unknown_agent")])
    def test_a_refusal_changes_nothing(self, world, agent, code):
        world.ask()
        before = world.footprint()
        assert world.json("reassign", "a-1", agent, status=1)["code"] == code
        assert world.footprint() == before

    def test_unclaimed_team_work_goes_to_one_agent_whose_decline_then_closes_it(self, world):
        world.add("ant", room="den"), world.add("cat", room="den"), world.ask(agent="den")
        world.cli("reassign", "a-1", "cat")
        world.say("ant", "[a-1] ack", "den"), world.say("cat", "[a-1] declined", "den")
        assert (world.row()["agent"], world.row()["outcome"]) == ("cat", "declined")

    @pytest.mark.slow
    def test_the_first_agent_is_stopped_and_can_be_given_it_back(self, live):
        live.add("ant"), live.add_program("bee", "[ -e once ] && cat || { touch once; sleep 600; }")
        live.ask("again")
        runner = live.start("coop", "run", "bee")
        eventually((live.path / "once").exists)
        live.cli("reassign", "a-1", "ant")
        eventually(lambda: "bee ended" in runner.log.read_text())
        live.cli("reassign", "a-1", "bee")
        assert live.until("a-1", "closed")["last_word"] == "again"

    @pytest.mark.slow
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
        assert row["last_word"] == "again"
        assert not any("stalled" in text for text in live.texts())
