"""One-shot turns: who keeps them, and the shapes that a CLI's output can take."""

import json
import shlex

import pytest
from support.world import eventually

from coop_substrate.roster.members import load_roster
from coop_substrate.runner.pool import RunnerPool
from coop_substrate.runtimes import live_turn
from coop_substrate.runtimes.claude.adapter import Claude
from coop_substrate.runtimes.cli_version import why_one_shot
from coop_substrate.runtimes.one_shot import read_report

INIT = {"type": "system", "subtype": "init", "session_id": "one"}
TOOL = {"type": "assistant", "message": {"content": [{"type": "tool_use", "id": "1", "name": "Read", "input": {}}]}}


def said(text, **more):
    return {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}, **more}


def result(text="", **more):
    return {"type": "result", "is_error": False, "result": text, **more}


def printing(*events):
    return "; ".join(f"echo {shlex.quote(json.dumps(event))}" for event in events)


def report_of(folder, *events):
    (folder / "stdout").write_text("\n".join(map(json.dumps, events)))
    return read_report(Claude(), str(folder))


@pytest.mark.parametrize(
    ("events", "text"),
    [
        ([said("ACME"), result()], "ACME"),
        ([said("ACME"), result(None)], "ACME"),
        ([result(), said("ACME")], "ACME"),
        ([said("ACME"), said("[a-1] done"), result("[a-1] done")], "ACME\n\n[a-1] done"),
        ([said("Looking."), TOOL, said("ACME"), result("ACME")], "ACME"),
        ([said("ACME"), said("A subagent's.", parent_tool_use_id="1"), result()], "ACME"),
        ([{"type": "assistant", "message": {"content": "ACME"}}, result()], "ACME"),
        ([result("ACME"), INIT, result()], "ACME"),
        ([result("Started."), INIT, result("ACME")], "Started.\n\nACME"),
    ],
)
def test_the_answer_is_found_wherever_claude_code_puts_it(tmp_path, events, text):
    assert report_of(tmp_path, INIT, *events).final_text == text


def test_a_turn_with_no_result_still_has_its_tokens(tmp_path):
    requests = [{"type": "assistant", "message": {"id": id, "usage": {"input_tokens": 50}}} for id in "aab"]
    assert report_of(tmp_path, INIT, *requests).usage.input_tokens == 100


def test_a_limit_in_words_has_its_reset_time(tmp_path):
    limit = result("You've hit your session limit · resets 4:10am (UTC)", is_error=True)
    assert report_of(tmp_path, INIT, limit).limit_resets_at.hour == 4


@pytest.mark.slow
class TestTurns:
    def add(self, live, script):
        (live.path / "cli.sh").write_text(script)
        live.add("bee", runtime="claude", command="sh cli.sh", dir=".")

    @pytest.mark.parametrize("staying", ["exec sleep 300", "while echo {}; do sleep 0.1; done"])
    def test_a_cli_that_stays_after_its_result_is_ended(self, live, monkeypatch, staying):
        monkeypatch.setattr(live_turn, "ONE_SHOT_EXIT_SECONDS", 0)
        self.add(live, f"{printing(INIT, result('[a-1] done'))}; {staying}")
        live.ask()
        RunnerPool(live.home.coop, holder="test", only="bee").run_until_idle()
        assert live.row()["outcome"] == "done"

    def test_a_wrapper_has_time_for_its_own_work_after_the_result(self, live):
        self.add(live, f"{printing(INIT, result('[a-1] done'))}; sleep {live_turn.EXIT_SECONDS + 1}; touch pushed")
        live.ask()
        live.run_once("bee")
        assert (live.path / "pushed").exists()

    def test_a_wrappers_banner_does_not_hide_why_its_cli_died(self, live):
        self.add(live, "echo Using node 22; echo Not logged in >&2; exit 1")
        live.ask()
        live.run_once("bee")
        assert "(exit status 1). Not logged in" in live.spoken()[-1]

    def test_a_result_outlives_a_runner_that_dies_before_the_cli_exits(self, live):
        self.add(live, f"{printing(INIT, result('[a-1] done'))}; while echo {{}}; do sleep 0.1; touch late; done")
        live.ask()
        runner = live.start("coop", "run", "bee")
        eventually(
            lambda: "[a-1] done" in live.run("sh", "-c", "cat coop/run/bee/report.json; true", cwd=live.path).stdout
        )
        runner.kill()
        runner.wait()
        live.run_once("bee")
        assert live.row()["outcome"] == "done"

    def test_a_conversation_that_is_refused_twice_is_replaced(self, live):
        refused = printing(INIT, result("API Error: 400 Could not process image", is_error=True))
        self.add(live, f'case "$*" in *--resume*) {refused};; *) {printing(INIT, result("[a-1] done"))};; esac')
        live.say("sam", "hello", "bee")
        live.run_once("bee")
        live.ask()
        states = []
        for _ in range(3):
            live.run_once("bee")
            states.append(live.row()["state"])
            live.qm.follow_up("a-1", "try again")
        assert states == ["stalled", "stalled", "closed"]

    def test_a_message_of_the_wrong_shape_stalls_with_the_cause(self, live):
        self.add(live, f"{printing(INIT, {'type': 'assistant', 'message': 7})}; exec sleep 300")
        live.ask()
        live.run_once("bee")
        assert "not in the form that was expected" in live.row()["standing"]

    @pytest.mark.parametrize(
        ("runtime", "settings", "version", "why"),
        [
            ("claude", {"args": ["--max-turns", "9"]}, "", ""),
            ("codex", {"args": ["-c", "a=b"]}, "codex-cli 0.1000.0", ""),
            ("claude", {}, "2.1.99 (Claude Code)", "claude 2.1.99 is older than 2.1.358"),
            ("codex", {}, "Usage: codex", "`codex --version` gave no version"),
            ("claude", {"args": ["--output-format=json"]}, "", "its args have --output-format"),
            ("codex", {"args": ["--oss"]}, "", "its args have --oss"),
            ("claude", {"command": "env ./claude"}, "", "its command is a wrapper"),
            ("claude", {"command": "env ./claude", "prompts": "ask"}, "", ""),
        ],
    )
    def test_who_keeps_one_shot_turns(self, live, monkeypatch, runtime, settings, version, why):
        monkeypatch.setenv("STAND_IN_VERSION", version)
        live.add_live("bee", [], runtime=runtime)
        live.set_member("bee", **settings)
        found = why_one_shot(live.home.coop, load_roster(live.home.coop).agent("bee"))
        assert found[: len(why) or None] == why
