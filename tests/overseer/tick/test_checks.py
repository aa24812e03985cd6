import pytest

from quartermaster.desk.brains.toolbox import Toolbox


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
        assert checked.row()["checked"]
        assert (checked.path / "stdin").read_text() == "14 filed"
        assert checked.verify()["closes"] == 1
        assert checked.sql("SELECT passed_check FROM assignments") == [("filed",)]

    def test_a_failure_goes_back_twice_and_then_to_the_owner(self, checked):
        told = []
        for attempt in range(3):
            checked.say("bee", f"[a-1] done: try {attempt}")
            told += [notice["about"] for _ in range(2) for notice in checked.qm.tick()["told"]]
        sent_back = [text for text in checked.texts() if "amend" in text]
        assert len(sent_back) == 2
        assert "no a-1.txt\n(exit status 1)" in sent_back[0]
        assert told == ["check_failed"]
        assert checked.inbox() == [("a-1", "check_failed")]
        assert "has failed 3 times" in checked.row()["standing"]
        checked.cli("close", "a-1", "--accept")
        assert "without its check passing" in checked.row()["standing"]
        assert not checked.row()["checked"]
        assert checked.verify()["ok"]

    def test_show_gives_the_end_of_a_long_output(self, live):
        live.add("bee", dir=".")
        live.configure_table("checks", long="seq 1000; echo the cause; exit 1")
        live.cli("delegate", "bee", "file them", "--check", "long")
        live.say("bee", "[a-1] done: filed"), live.cli("tick")
        assert "1000 | the cause | (exit status 1)" in live.cli("show", "a-1").stdout

    def test_neither_a_model_nor_an_agent_supplies_or_gets_round_one(self, checked):
        done = checked.say("bee", "[a-1] done: check: true")
        assert checked.qm.close_assignment("a-1", done)["code"] == "check_pending"
        given = {"agent": "bee", "request": "x", "check": "filed"}
        assert Toolbox(checked.overseer).call("delegate", given)["code"] == "bad_argument"
        refused = checked.json("delegate", "bee", "x", "--check", "touch pwned", status=1)
        assert refused["code"] == "unknown_check"
        assert "filed" in refused["reason"]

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

    @pytest.mark.slow
    def test_a_pass_does_not_close_work_that_was_changed_meanwhile(self, checked):
        checked.home.config.write_text('owner = "sam"\n[checks]\nfiled = "COOP_NICK=sam qm follow-up a-1 --amend more"')
        checked.say("bee", "[a-1] done")
        checked.qm.tick()
        assert checked.row()["turn"] == "agent"
        assert "checked" not in checked.kinds()

    @pytest.mark.slow
    def test_a_real_runner_takes_the_work_up_again_under_qm_up(self, live):
        live.add_program("bee", "grep -q 'check filed failed' && touch filed; echo I did")
        live.configure_table("checks", filed="test -f filed")
        live.up()
        assert live.run("qm", "delegate", "bee", "file", "--check", "filed", "--wait").stdout == "I did\n"
        assert live.kinds().count("checked") == 2
        assert live.row()["checked"]


@pytest.mark.slow
def test_team_work_that_is_declined_after_a_failed_check_is_offered_again(live):
    live.configure_table("checks", filed="test -f filed")
    live.add_program("ant", 'grep -q "check filed failed" && coop reply "$COOP_TAG" declined; true', room="den")
    live.add_program("cat", "touch filed", room="den")
    live.cli("delegate", "den", "file", "--check", "filed")
    for nick in ("ant", "ant", "cat"):
        live.run_once(nick), live.qm.tick()
    assert (live.row()["agent"], live.row()["checked"]) == ("cat", True)


@pytest.mark.slow
def test_a_wait_that_runs_the_check_itself_keeps_to_its_timeout(live):
    live.add("bee"), live.configure_table("checks", slow="sleep 600")
    live.cli("delegate", "bee", "file", "--check", "slow")
    live.say("bee", "[a-1] done")
    live.cli("wait", "a-1", "--timeout", "0.5s", status=4)
    assert "checked" not in live.kinds()


@pytest.mark.slow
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
    assert "the check three passed" in live.row()["standing"]
    assert live.verify()
