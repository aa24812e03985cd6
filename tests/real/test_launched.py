import shutil
import subprocess
import time
from datetime import datetime
from pathlib import Path

import pytest
from support.real_clis import KEY, usage_limit
from support.scripted_model import INPUT_TOKENS, Call, Failure, Shell


@pytest.fixture
def coder(live, work, project, cli):
    live.cli("agent", "add", "coder", "--runtime", cli, "--dir", str(project), "--role", "keeps the shop's code")
    return work


def test_delegate_edit_a_file_say_done_and_close_with_evidence(live, model, project, coder, cli):
    write = Call("Write", {"file_path": str(project / "hello.txt"), "content": "hi\n"})
    edit = write if cli == "claude" else Shell("echo hi > hello.txt")
    row = coder("create hello.txt", edit, Shell('coop reply a-1 done "wrote hello.txt"'), "All set.")
    assert (project / "hello.txt").read_text() == "hi\n"
    assert (row["outcome"], row["last_word"], row["judged_by"]) == ("done", "wrote hello.txt", None)
    assert row["evidence"].startswith("coder:2@")
    assert live.verify()["closes"] == 1
    for told in (
        "You are coder",
        "keeps the shop's code",
        "**Money**",
        "quartermaster (the overseer)",
        "> create hello.txt",
    ):
        assert told in model.seen(0)
    assert KEY not in live.log("coder").read_text()


def test_the_conversation_resumes_and_usage_is_per_turn(live, model, coder, cli):
    coder("first job", Shell("ls"), "The password is swordfish.\n\n[a-1] done")
    row = coder("second job", Shell("coop reply a-2 done"), "Again.")
    assert row["outcome"] == "done"
    assert "swordfish" in model.seen()
    first, second = (live.json("show", id)["usage"] for id in ("a-1", "a-2"))
    assert first["input_tokens"] == second["input_tokens"] == 2 * INPUT_TOKENS
    assert second["context_tokens"] == INPUT_TOKENS < second["context_window"]
    assert second["cost_usd"] == first["cost_usd"]
    assert (first["cost_usd"] is None) == (cli == "codex")
    assert live.qm.fleet()["agents"][0]["usage"].items() >= {"turns": 2, "input_tokens": 4 * INPUT_TOKENS}.items()


@pytest.mark.lengthy
def test_a_lost_conversation_starts_a_new_one_that_is_briefed(live, model, coder):
    coder("pick a colour", "Swordfish.\n[a-1] blocked: red or blue?")
    for folder in (".claude/projects", ".codex/sessions"):
        shutil.rmtree(Path.home() / folder, ignore_errors=True)
    model.steps[:] = ["[a-1] done: blue it is"]
    live.qm.follow_up("a-1", "blue, please")
    live.run_once("coder")
    assert live.row()["outcome"] == "done"
    assert '"role": "assistant"' not in model.seen()
    assert all(told in model.seen() for told in ("You are coder", "pick a colour", "red or blue?", "blue, please"))


@pytest.mark.lengthy
def test_a_turn_that_ends_without_a_status_is_asked_once_and_then_idle(live, model, coder):
    row = coder("count the files", "There are 14 files.", "As I said.")
    assert len(model.requests) == 2
    assert "ended without a status" in model.seen()
    assert (row["state"], row["standing"]) == ("idle", 'turn ended, not closed: "There are 14 files."')
    live.cli(*row["next_step"].split()[1:])
    assert live.cli("result", "a-1").stdout == "There are 14 files.\n"


def test_an_api_error_or_a_failed_login_is_stalled_with_the_cause(live, model, coder):
    for status, kind, message in [
        (400, "invalid_request_error", "the flux is off"),
        (401, "authentication_error", "bad key"),
    ]:
        row = coder("try", *[Failure(status, {"type": kind, "message": message})] * 99)
        assert (row["state"], row["turn"]) == ("stalled", "owner")
        assert message in row["standing"] or "API key" in row["standing"]
    model.steps[:] = ["[a-1] done"]
    live.qm.follow_up("a-1", "try again")
    live.run_once("coder")
    assert live.row()["outcome"] == "done"


@pytest.mark.lengthy
def test_an_unreachable_api_is_stalled(model, coder):
    model.close()
    row = coder("try")
    assert row["state"] == "stalled" and "connect" in row["standing"].lower(), row["standing"]


@pytest.mark.lengthy
def test_a_denied_tool_is_stalled_with_the_cause_and_can_be_allowed(live, model, coder, cli, tmp_path):
    step = Shell(f"/usr/bin/install /dev/null {tmp_path}/outside")
    row = coder("make it", step, "I was not allowed to.")
    assert row["state"] == "stalled"
    assert not (tmp_path / "outside").exists()
    assert ("denied Bash(/usr/bin/install)" if cli == "claude" else "Read-only file system") in row["standing"]
    allow = ["--allow", "Bash(/usr/bin/install:*)"] if cli == "claude" else ["--permission-mode", "danger-full-access"]
    assert ("not isolated" in live.cli("agent", "set", "coder", *allow).stderr) == (cli == "codex")
    live.cli("agent", "set", "coder", "--model", "some-other-model")
    model.steps[:] = [step, "[a-1] done"]
    live.qm.follow_up("a-1", "try again")
    live.run_once("coder")
    assert (tmp_path / "outside").exists()
    assert model.requests[-1]["model"] == "some-other-model"


def test_a_usage_limit_pauses_until_the_stated_reset(live, model, coder, monkeypatch):
    reset = int(time.time()) + 200_000
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", KEY)  # Only a subscription has usage limits.
    monkeypatch.setenv("TZ", "Asia/Shanghai")
    row = coder("try", usage_limit(reset))
    assert row["state"] == "paused"
    assert len(model.requests) == 1
    until = datetime.fromisoformat(row["last_word"].removeprefix("until ").partition(",")[0])
    assert 0 <= until.timestamp() - reset <= 60


@pytest.mark.lengthy
def test_a_launched_turn_in_an_attached_project_ends_and_is_itself(live, project, coder, cli):
    live.cli("agent", "attach", "pair", "--to", cli, "--dir", str(project), "--yes")
    assert coder("x", Shell("coop reply a-1 done"), "Bye.")["outcome"] == "done"
    assert live.qm.fleet()["agents"][1]["presence"] is None
    if cli == "claude":
        assert "run out" in subprocess.check_output(["claude", "-p"], input="hi", cwd=project, text=True, timeout=30)


@pytest.mark.lengthy
def test_a_gate_is_asked_under_default_permissions_and_its_answer_wakes_the_agent(live, model, coder):
    row = coder("buy the domain", Shell("coop ask --gate money 'Pay 90?'"), "I have asked.")
    assert row["state"] == "blocked"
    assert live.inbox() == [("q-1", "question")]
    live.cli("answer", "q-1", "yes")
    model.steps[:] = ["[a-1] done: bought"]
    live.run_once("coder")
    assert live.row()["outcome"] == "done"
    assert "the owner's answer to q-1" in model.seen()
