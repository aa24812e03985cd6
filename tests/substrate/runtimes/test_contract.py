"""What every runtime does in a live turn, against stand-ins. tests/real does the like with the real CLIs."""

import importlib
import json
import shlex

import pytest
from support.world import eventually

from coop_substrate.protocol.records import InterruptRecord
from coop_substrate.runner.pool import RunnerPool
from coop_substrate.runtimes import activity, live_turn, turn_report
from coop_substrate.system.json_lines import json_lines

pytestmark = pytest.mark.slow

CLIS = ["claude", "codex", "acp"]
DONE = "[a-1] done: finished"
COUNT = "echo ran >> runs"
WAIT_FOR_GO = "touch started; while [ ! -e go ]; do sleep 0.02; done"


@pytest.fixture(params=["claude", "codex", pytest.param("acp", marks=pytest.mark.lengthy)])
def runtime(request):
    return request.param


@pytest.fixture
def begin(live, runtime):
    """Give `bee` these turns and a-1, and start its runner."""

    def begin(*turns, **settings):
        live.add_live("bee", *turns, runtime=runtime, **{"prompts": "ask"} | settings)
        live.ask()
        return live.start("coop", "run", "bee")

    return begin


def runs(live):
    return (live.path / "runs").read_text().count("ran") if (live.path / "runs").exists() else 0


def entries(live):
    return list(json_lines(live.home.coop.agent_run_path("bee", activity.LOG)))


def interrupt(live):
    turn = activity.read_status(live.home.coop.agent_run_path("bee")).turn
    live.say("quartermaster", InterruptRecord(turn).line(), "bee")


@pytest.mark.parametrize("kind", [*CLIS, "command"])
class TestEveryRuntime:
    def add(self, live, kind, command, **settings):
        if kind == "command":
            return live.add_program("bee", command, **settings)
        return live.add_live("bee", [{"run": command}, DONE], runtime=kind, allowed_tools=["Bash"], **settings)

    def test_it_opens_in_its_folder_and_streams_what_happens(self, live, kind):
        self.add(live, kind, "pwd")
        live.ask()
        live.run_once("bee")
        assert live.row()["outcome"] == "done"
        assert f"{live.path}\n" in [entry.get("output") or entry.get("text") for entry in entries(live)]

    def test_a_cancel_ends_it(self, live, kind):
        self.add(live, kind, WAIT_FOR_GO)
        live.ask()
        live.start("coop", "run", "bee")
        eventually((live.path / "started").exists)
        live.cli("close", "a-1", "--cancel")
        eventually(lambda: entries(live)[-1].get("why") == "its work was cancelled")

    def test_a_cancel_ends_the_command_that_it_was_running(self, live, kind):
        self.add(live, kind, f"exec 2>&-; trap 'touch ended; exit' TERM; {WAIT_FOR_GO}")
        live.ask()
        live.start("coop", "run", "bee")
        eventually((live.path / "started").exists)
        live.cli("close", "a-1", "--cancel")
        eventually((live.path / "ended").exists)

    def test_its_timeout_ends_it(self, live, kind):
        self.add(live, kind, WAIT_FOR_GO, timeout="1s")
        live.ask()
        live.run_once("bee")
        assert "stopped at its timeout" in live.row()["standing"]

    def test_an_amendment_that_it_does_not_take_in_starts_another_turn(self, live, kind):
        self.add(live, kind, f"{COUNT}; {WAIT_FOR_GO}")
        live.ask()
        live.start("coop", "run", "bee")
        eventually((live.path / "started").exists)
        live.qm.follow_up("a-1", "March too", amend=True)
        (live.path / "go").touch()
        live.until("a-1", "closed")
        assert runs(live) == 2


class TestPermissions:
    def test_an_allowed_call_runs_once_however_often_it_is_answered(self, live, begin):
        begin([{"ask": COUNT}, DONE])
        request = live.permission_request("bee", 1)
        assert (request.tool, request.detail, request.about, runs(live)) == ("Bash", COUNT, ("a-1",), 0)
        for allow in (True, True, False):
            live.permit("bee", request, allow=allow)
        live.until("a-1", "closed")
        assert (runs(live), live.permission_outcomes("bee")) == (1, ["allowed"])

    def test_a_denied_call_does_not_run_and_the_turn_goes_on(self, live, begin):
        begin([{"ask": COUNT}, DONE])
        live.permit("bee", live.permission_request("bee", 1), reason="not today")
        live.until("a-1", "closed")
        assert (runs(live), live.permission_outcomes("bee")) == (0, ["denied"])

    def test_a_denied_call_is_not_on_record_as_one_that_failed(self, live, runtime):
        live.add_live("bee", [{"ask": "make"}, DONE], runtime=runtime, prompts="ask")
        live.ask()
        live.start("coop", "run", "bee")
        live.permit("bee", live.permission_request("bee", 1))
        assert json.loads(eventually(lambda: live.commands("bee", "turn"))[0])["calls"] == ["Bash make (denied)"]

    def test_only_the_overseers_answer_to_this_very_request_counts(self, live, begin):
        begin([{"ask": COUNT}, DONE])
        request = live.permission_request("bee", 1)
        live.permit("bee", request, nick="bee", allow=True)
        live.echo(f'09:00 < quartermaster> /permit {{"request": "{request.digest}", "allow": true}}')
        live.permit("bee", request._replace(detail="ls"), allow=True)
        live.permit("bee", request)
        live.until("a-1", "closed")
        assert runs(live) == 0

    def test_always_holds_for_the_rest_of_the_turn(self, live, begin):
        begin([{"ask": COUNT}, {"ask": COUNT}, DONE])
        live.permit("bee", live.permission_request("bee", 1), allow=True, always=True)
        live.until("a-1", "closed")
        assert runs(live) == 2

    def test_no_timeout_runs_while_it_waits_and_expiry_denies(self, live, begin, runtime):
        seconds = 15 if runtime == "acp" else 4  # Its SDK takes seconds to import.
        begin([{"ask": COUNT}, "I could not."], timeout=f"{seconds}s", permission_timeout=f"{seconds + 1}s")
        live.until("a-1", "stalled")
        assert "--allow " + shlex.quote(f"Bash({COUNT})") in live.spoken()[-1]
        assert (runs(live), live.permission_outcomes("bee")) == (0, ["expired"])

    def test_a_waiting_turn_leaves_its_place_to_another(self, live, begin):
        live.brakes(running_at_once=1)
        begin([{"ask": COUNT}, DONE])
        live.permission_request("bee", 1)
        live.add_model("ant", "[a-2] done")
        live.ask(agent="ant")
        live.start("coop", "run", "ant")
        assert live.until("a-2", "closed")["outcome"] == "done"

    def test_cancelling_one_of_its_assignments_withdraws_the_request(self, live, runtime):
        live.add_live("bee", [{"ask": COUNT}, "[a-2] done"], runtime=runtime, prompts="ask")
        live.ask("one"), live.ask("two")
        live.start("coop", "run", "bee")
        request = live.permission_request("bee", 1)
        live.cli("close", "a-1", "--cancel")
        live.permit("bee", request, allow=True)
        live.until("a-2", "closed")
        assert (runs(live), live.permission_outcomes("bee")) == (0, ["withdrawn"])

    @pytest.mark.parametrize("end", ["terminate", "kill"])
    def test_after_a_restart_nothing_runs(self, live, begin, end):
        runner = begin([{"ask": COUNT}, DONE])
        request = live.permission_request("bee", 1)
        getattr(runner, end)()
        runner.wait()
        live.permit("bee", request, allow=True)
        live.run_once("bee")
        assert (live.row()["state"], runs(live), live.permission_outcomes("bee")) == ("stalled", 0, ["withdrawn"])

    @pytest.mark.parametrize("prompts", ["ask", "deny"])
    def test_a_single_run_never_waits_and_names_the_rule(self, live, runtime, prompts):
        live.add_live("bee", [{"ask": "make test"}, "I could not."], runtime=runtime, prompts=prompts)
        live.ask()
        live.run_once("bee")
        assert live.commands("bee", "permission") == []
        assert "To allow it: qm agent set bee --allow 'Bash(make test" in live.spoken()[-1]

    def test_known_secrets_are_masked_and_then_no_rule_is_offered(self, live, begin, monkeypatch):
        monkeypatch.setenv("SHOP_TOKEN", "hunter2hunter2")
        begin([{"ask": "echo hunter2hunter2"}, DONE])
        request = live.permission_request("bee", 1)
        assert (request.detail, request.rules) == ("echo [masked: SHOP_TOKEN]", ())
        live.permit("bee", request, allow=True)
        eventually(lambda: live.commands("bee", "turn"))
        assert "hunter2" not in live.log().read_text() + json.dumps(entries(live))

    def test_a_call_too_long_to_show_is_denied(self, live, begin):
        begin([{"ask": f"{COUNT} {'x' * 200_000}"}, "I could not."])
        live.until("a-1", "stalled")
        assert (live.commands("bee", "permission"), runs(live)) == ([], 0)


class TestSteering:
    def test_an_amendment_with_a_receipt_is_not_sent_again(self, live, begin):
        begin([{"run": "touch started"}, {"hear": True}, DONE], allowed_tools=["Bash"])
        eventually((live.path / "started").exists)
        live.qm.follow_up("a-1", "March too", amend=True)
        live.until("a-1", "closed")
        assert "> March too" in live.heard("bee")[-1]
        assert len(live.prompts("bee")) == 1
        assert json.loads(eventually(lambda: live.commands("bee", "turn"))[0])["steered"] == ["bee:2"]

    def test_an_answer_lets_the_same_turn_close_the_work(self, live, begin):
        begin([{"run": "coop reply a-1 blocked 'red or blue?'"}, {"hear": True}, DONE], allowed_tools=["Bash"])
        live.until("a-1", "blocked")
        live.cli("answer", "a-1", "blue")
        live.until("a-1", "closed")
        assert len(live.prompts("bee")) == 1

    def test_a_cancel_reaches_a_turn_that_has_other_work(self, live, runtime):
        live.add_live("bee", [{"run": "touch started"}, {"hear": True}, "[a-2] done"], runtime=runtime)
        live.ask("one"), live.ask("two")
        live.start("coop", "run", "bee")
        eventually((live.path / "started").exists)
        live.cli("close", "a-1", "--cancel")
        live.until("a-2", "closed")
        assert "[a-1] cancel" in live.heard("bee")[-1]

    def test_interrupted_work_is_held_and_goes_on_after_the_pause(self, live, begin):
        begin([{"run": WAIT_FOR_GO}, "Not reached."], [DONE], allowed_tools=["Bash"])
        eventually((live.path / "started").exists)
        live.cli("pause", "bee")
        interrupt(live)
        live.until("a-1", "held")
        assert eventually(lambda: live.json("show", "a-1")["usage"])["input_tokens"] == 100
        live.cli("resume", "bee")
        live.until("a-1", "closed")
        assert all(told in live.prompts("bee")[1] for told in ("file the receipts", "interrupted your turn"))


class TestBrokenClis:
    @pytest.fixture
    def outcome(self, live, runtime, monkeypatch):
        """Run one turn of these actions, and return its row."""
        monkeypatch.setattr(live_turn, "START_SECONDS", 3)
        importlib.import_module("coop_substrate.runtimes.acp.client")  # That alone may take as long.

        def outcome(*actions):
            live.add_live("bee", actions, [DONE], runtime=runtime)
            live.ask()
            RunnerPool(live.home.coop, holder="test", only="bee").run_until_idle()
            return live.row()

        return outcome

    @pytest.mark.parametrize(
        ("actions", "cause"),
        [
            ([{"sleep": 60}, {"start": True}], "did not open a conversation within 3"),
            ([{"print": "<html>Bad gateway"}, {"exit": 0}], '"<html>Bad gateway"'),
            ([{"print": "<html>Bad gateway"}, {"sleep": 60}], '"<html>Bad gateway"'),
            ([{"exit": 7}], "exit status 7"),
            ([{"fail": "the flux is off"}], "the flux is off"),
        ],
        ids=["hangs at start", "garbage and exit", "garbage and silence", "dies", "fails"],
    )
    def test_it_stalls_with_the_cause_and_a_retry_has_the_request(self, live, outcome, actions, cause):
        row = outcome(*actions)
        assert (row["state"], cause in live.spoken()[-1]) == ("stalled", True), live.spoken()
        live.qm.follow_up("a-1", "try again")
        live.run_once("bee")
        assert "file the receipts" in live.prompts("bee")[-1]

    def test_a_stray_line_does_not_spoil_a_good_turn(self, outcome):
        assert outcome({"print": "Warning: old config"}, {"print": "[1]"}, DONE)["outcome"] == "done"

    def test_a_stray_line_does_not_cut_off_a_long_tool_call(self, outcome):
        command = "echo Warning > /proc/$PPID/fd/1; sleep 4"
        assert outcome({"run": command}, DONE)["outcome"] == "done"

    def test_a_usage_limit_pauses_the_work(self, outcome):
        assert outcome({"fail": "You've hit your usage limit. Try again in 2 hours."})["state"] == "paused"

    def test_dying_during_a_request_withdraws_it(self, live, begin):
        begin([{"die_asking": COUNT}])
        live.permission_request("bee", 1)
        (live.path / "go").touch()
        assert "Segmentation fault" in live.until("a-1", "stalled")["standing"]
        assert live.permission_outcomes("bee") == ["withdrawn"]


class TestClaudeAfterAResult:
    """With a background task, its turn stays open after a result."""

    BACKGROUND = json.dumps({"type": "system", "subtype": "background_tasks_changed", "tasks": ["one"]})

    def crash_after_an_amendment(self, live, *actions):
        live.add_live("bee", [{"print": self.BACKGROUND}, DONE, *actions], ["[a-1] done: with March"])
        live.ask()
        runner = live.start("coop", "run", "bee")
        files = live.home.coop.agent_run_path("bee")
        eventually(
            lambda: (
                (status := activity.read_status(files))
                and (saved := turn_report.load(files, status.turn))
                and saved.finished
            )
        )
        live.qm.follow_up("a-1", "March too", amend=True)
        if actions:
            eventually(lambda: entries(live)[-1]["kind"] == "delivered")
        runner.kill()
        runner.wait()
        live.run_once("bee")

    def test_a_crash_does_not_lose_an_amendment_that_it_had_not_taken_in(self, live):
        self.crash_after_an_amendment(live)
        assert live.json("result", "a-1")["result"] == "with March"

    def test_a_crash_does_not_close_amended_work_with_the_earlier_result(self, live):
        self.crash_after_an_amendment(live, {"hear": True})
        assert live.row()["state"] == "stalled"


def test_what_claude_asks_in_spite_of_an_always_rule_goes_to_the_owner(live):
    rules = {"type": "addRules", "behavior": "allow", "rules": [{"toolName": "Bash", "ruleContent": "true"}]}
    request = {"subtype": "can_use_tool", "tool_name": "Bash", "input": {"command": "true > .git/config"}}
    asking = {"type": "control_request", "request_id": "x", "request": request | {"permission_suggestions": [rules]}}
    live.add_live("bee", [{"ask": "true"}, {"print": json.dumps(asking)}], prompts="ask")
    live.ask()
    live.start("coop", "run", "bee")
    live.permit("bee", live.permission_request("bee", 1), allow=True, always=True)
    assert live.permission_request("bee", 2).detail == "true > .git/config"


def test_a_message_that_breaks_the_reader_in_any_way_stalls_the_turn(live):
    limit = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 10**18}}
    live.add_live("bee", [{"print": json.dumps(limit)}], timeout="20s")
    live.ask()
    live.run_once("bee")
    assert "not in the form that was expected" in live.spoken()[-1]


def test_a_programs_output_is_logged_in_whole_lines_with_secrets_masked(live, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2hunter2")
    monkeypatch.setenv("SHOP_KEY", "first-line\nsecond-line")
    live.add_program(
        "bee", "printf 'is hunter2'; sleep .2; echo hunter2; sleep .2; echo first-line; sleep .2; printf end"
    )
    live.ask()
    live.run_once("bee")
    texts = [entry["text"] for entry in entries(live) if entry["kind"] == "text"]
    assert "".join(texts) == "is [masked: SHOP_TOKEN]\n[masked: SHOP_KEY]\nend"


def test_the_fixed_part_of_the_briefing_is_sent_once_and_again_after_a_compaction(live, runtime):
    live.add_live("bee", ["[a-1] done"], [{"compact": True}, "[a-2] done"], ["[a-3] done"], runtime=runtime)
    for _ in range(3):
        live.ask()
        live.run_once("bee")
    assert ["How to reply" in prompt for prompt in live.prompts("bee")] == [True, False, True]


def test_a_turns_record_of_its_commands_is_bounded(live, runtime):
    calls = [{"run": f"exit {number % 2} # {number} {'x' * 500}"} for number in range(40)]
    live.add_live("bee", [*calls, DONE], runtime=runtime, allowed_tools=["Bash"])
    live.ask()
    live.run_once("bee")
    (record,) = map(json.loads, live.commands("bee", "turn"))
    assert (record["total_calls"], len(record["calls"])) == (40, 30)
    assert (record["calls"][-1][:17], record["calls"][-1][-10:]) == ("Bash exit 1 # 39 ", "… (failed)")
