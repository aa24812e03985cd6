import pytest


class TestChains:
    @pytest.mark.slow
    def test_a_held_request_is_listed_as_waiting_and_is_posted_with_the_earlier_result(self, world):
        world.add("ant")
        world.ask()
        for after in ("a-1", "a-2"):
            held = world.json("delegate", "ant", "sum them", "--after", after, "--key", after)
        assert held["state"] == "waiting"
        assert world.json("delegate", "ant", "sum them", "--after", "2", "--key", "a-2")["repeated"]
        ledger = world.qm.assignments()
        assert (ledger["total_open"], [row["id"] for row in ledger["waiting"]]) == (1, ["a-2", "a-3"])
        assert world.tick_through(3) == []
        assert world.texts("ant") == []
        assert world.qm.follow_up("a-2", "hello")["code"] == "not_asked"
        assert "waits for a-1" in world.cli("show", "2").stdout
        world.say("bee", "[a-1] done: 3, 4")
        assert [world.qm.tick()["asked"] for _ in range(2)] == [["a-2"], []]
        assert world.texts("ant") == ["@ant [a-2] request: sum them\n\nThe result of a-1, from bee:\n3, 4"]
        assert world.row("a-2")["after"] == "a-1"
        assert world.verify()["ok"]

    @pytest.mark.slow
    def test_words_that_the_overseer_adds_are_not_passed_off_as_the_owners(self, world):
        world.ask()
        world.cli("delegate", "bee", "sum them", "--after", "a-1")
        world.say("bee", "[a-1] failed: no disk")
        world.tick_through(3)
        assert world.qm.follow_up("a-2", "guess")["ok"]
        assert world.texts()[-1].endswith("The overseer adds: guess")

    @pytest.mark.slow
    @pytest.mark.parametrize("choice", ["send", "drop"])
    def test_if_the_earlier_work_ends_otherwise_the_owner_is_asked(self, world, choice):
        world.ask()
        world.cli("delegate", "bee", "sum them", "--after", "a-1")
        world.cli("delegate", "bee", "mail the sum", "--after", "a-2")
        world.say("bee", "[a-1] failed: no disk")
        assert sorted(about for _, about in world.tick_through(3)) == ["closed", "stranded"]
        assert world.inbox() == [("a-2", "stranded")]
        assert world.sweep()["needs_you"][0]["id"] == "a-2"
        assert "ended failed" in world.cli("wait", "a-2", status=3).stderr
        if choice == "send":
            world.cli("follow-up", "a-2", "use last year's")
            assert "no disk\n\nThe owner adds: use last year's" in world.texts()[-1]
            assert world.inbox() == []
        else:
            assert "cancelled before it was asked" in world.cli("close", "a-2", "--cancel").stdout
            assert world.inbox() == [("a-3", "stranded")]
            assert len(world.texts()) == 2
        assert world.verify()["ok"]

    @pytest.mark.slow
    def test_after_work_that_has_ended(self, world):
        world.ask(), world.ask()
        world.say("bee", "[a-1] done: 7"), world.say("bee", "[a-2] declined")
        assert world.json("delegate", "bee", "double it", "--after", "a-1")["message"].startswith("bee:5")
        codes = [world.json("delegate", "bee", "x", "--after", id, status=1)["code"] for id in ("a-2", "a-9")]
        assert codes == ["already_closed", "unknown_id"]

    @pytest.mark.slow
    def test_one_that_cannot_be_posted_is_told_once_and_goes_out_when_it_can(self, world):
        world.add("ant"), world.ask()
        world.cli("delegate", "ant", "sum them", "--after", "a-1")
        world.cli("agent", "remove", "ant")
        world.say("bee", "[a-1] done")
        assert [about for _, about in world.tick_through(3)].count("undelivered") == 1
        assert world.inbox() == [("a-2", "stranded")]
        world.add("ant")
        assert world.qm.tick()["asked"] == ["a-2"]


def test_a_lone_result_is_quoted_for_a_model(world):
    world.add("ant", runtime="claude"), world.ask()
    world.ask("sum them", "ant", after="a-1")
    world.say("bee", "[a-1] done: 3, 4")
    world.qm.tick()
    assert world.texts("ant") == ["@ant [a-2] request: sum them\n\nThe result of a-1, from bee:\n> 3, 4"]
