"""`qm agent test`, with a real runner and a stand-in CLI."""

import signal

import pytest
from support.project_turns import Shop
from support.world import eventually

from coop_substrate.runner.nick_lock import runner_holder
from quartermaster.tools.owner import trials

pytestmark = pytest.mark.slow

COMMAND, DONE = "sh -c 'exec echo qm-test-word'", "[a-1] done: qm-test-word"


@pytest.fixture(autouse=True)
def known_word(monkeypatch):
    monkeypatch.setattr(trials, "new_word", lambda: "qm-test-word")


def trial(live, *actions, status=1, options=(), **settings):
    """Test `ann`, whose turn takes these actions. Return the steps by name."""
    live.add_live("ann", list(actions), **{"prompts": "ask", **settings})
    return {step["step"]: step for step in live.json("agent", "test", "ann", *options, status=status)["steps"]}


def outcomes(steps):
    return " ".join(step["outcome"] for step in steps.values())


def test_every_step_passes_and_no_runner_is_left(live):
    assert outcomes(trial(live, {"ask": COMMAND}, DONE, status=0)) == "ok ok ok ok ok"
    assert runner_holder(live.home.coop, "ann") is None


def test_it_uses_the_runner_of_qm_up_and_saves_no_rule(live):
    live.add_live("ann", [{"ask": COMMAND}, DONE], prompts="ask")
    settings = (live.path / "coop/coop.toml").read_text()
    live.up()
    eventually(lambda: runner_holder(live.home.coop, "ann"))
    assert live.cli("agent", "test", "ann").stdout.endswith("ann passed its test (a-1).\n")
    assert (live.path / "coop/coop.toml").read_text() == settings


def test_it_stays_out_of_the_agents_project(live):
    Shop(live).set_up_with("exit 3")
    assert outcomes(trial(live, {"ask": COMMAND}, DONE, project="shop", status=0)) == "ok ok ok ok ok"


def test_an_agent_that_does_not_ask_skips_the_permission(live):
    steps = trial(live, {"run": "echo qm-test-word"}, DONE, prompts="deny", status=0)
    assert outcomes(steps) == "ok ok skipped ok ok"
    assert steps["permission"]["next_step"] == "qm agent set ann --prompts ask"


@pytest.mark.parametrize("asked", [["touch ran"], [f"{COMMAND}; touch ran"], [COMMAND, COMMAND]])
def test_nothing_but_its_one_command_is_allowed_and_that_once(live, asked):
    steps = trial(live, *({"ask": command} for command in asked), DONE)
    assert "asked for more than the test's one command" in steps["permission"]["text"]
    assert live.heard("ann").count("allowed") == asked.count(COMMAND) // 2
    assert not (live.path / "ran").exists()
    assert live.inbox() == []


def test_a_claim_to_have_run_the_command_is_not_a_tool_call(live):
    assert outcomes(trial(live, DONE)) == "ok failed skipped ok ok"


def test_a_turn_with_no_status_fails_the_reply(live):
    steps = trial(live, {"run": COMMAND}, "It printed a word.")
    assert outcomes(steps) == "ok ok skipped failed ok"
    assert live.row()["outcome"] == "cancelled"


def test_a_failed_login_fails_the_start_with_the_cause(live):
    steps = trial(live, {"fail": "Invalid API key"})
    assert outcomes(steps) == "failed skipped skipped skipped skipped"
    assert "Invalid API key" in steps["start"]["text"]


def test_an_agent_that_should_ask_and_cannot_fails_the_permission(live):
    live.add_model("ann", {"run": "true", "say": DONE}, prompts="ask", args="--output-format json")
    permission = live.json("agent", "test", "ann", status=1)["steps"][2]
    assert (permission["outcome"], "its args have --output-format" in permission["text"]) == ("failed", True)


def test_a_timeout_leaves_nothing_open(live):
    steps = trial(live, {"sleep": 600}, options=("--timeout", "1s"))
    assert steps["start"]["text"] == "it timed out after 1 s"
    assert (live.row()["outcome"], live.inbox()) == ("cancelled", [])


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_test_leaves_nothing_open(live, how):
    live.add_live("ann", [{"run": "touch begun"}, {"sleep": 600}])
    command = live.start("env", "--default-signal=INT", "qm", "agent", "test", "ann")
    eventually((live.path / "begun").exists)
    command.send_signal(how)
    assert command.wait(40) == 128 + how
    assert live.row()["outcome"] == "cancelled"


def test_a_missing_program_fails_the_start_and_sends_nothing(live):
    live.add("ann", runtime="claude", command="./gone", dir=".")
    result = live.json("agent", "test", "ann", status=1)
    assert (result["code"], result["id"], result["steps"][0]["next_step"]) == ("test_failed", None, "qm doctor ann")


def test_a_pause_is_not_lifted(live):
    live.add_live("ann", [DONE])
    live.cli("pause", "ann")
    assert live.json("agent", "test", "ann", status=1)["steps"][0]["next_step"] == "qm resume ann"


def test_an_agent_with_real_work_is_refused(live):
    live.add_live("ann", [DONE])
    live.ask(agent="ann")
    assert live.json("agent", "test", "ann", status=1)["code"] == "agent_busy"


def test_a_plain_program_is_not_given_the_job(live):
    live.add_program("job", "true")
    assert live.json("agent", "test", "job", status=1)["code"] == "not_launched"
