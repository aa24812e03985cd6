import signal
import time

import pytest
from support.real_clis import Terminal
from support.scripted_model import Shell
from support.world import eventually

from coop_substrate.runner.takeover import taken_over_by


@pytest.fixture
def coder(live, project, cli):
    live.cli("agent", "add", "coder", "--runtime", cli, "--dir", str(project))


def take_over(live, cli, shows):
    terminal = Terminal("qm", "agent", "takeover", "coder", cwd=live.path)
    terminal.until(shows)
    terminal.until("Ask Codex" if cli == "codex" else "accept edits")
    return terminal


def leave(terminal):
    terminal.type("/exit")
    terminal.until("coder is handed back.")
    terminal.until(lambda: not terminal.child.isalive())


def test_a_takeover_is_the_agents_own_conversation_folder_and_nick(live, model, project, coder, work, cli):
    work("first job", "The password is swordfish.\n\n[a-1] done")
    terminal = take_over(live, cli, "swordfish")
    model.steps[:] = [Shell("coop say coder 'said in the takeover'"), Shell("touch here"), "Noted."]
    terminal.type("the colour is teal")
    terminal.until("Noted.")
    leave(terminal)
    assert terminal.child.exitstatus == 0
    assert (project / "here").exists()
    assert live.spoken("coder")[-1] == "said in the takeover"
    assert work("second job", "[a-2] done")["outcome"] == "done"
    assert "the colour is teal" in model.seen()


@pytest.mark.lengthy
def test_a_takeover_interrupts_a_first_turn_whose_work_then_goes_on(live, model, project, coder, cli):
    live.cli("agent", "set", "coder", "--allow", "Bash(tail:*)")
    model.steps[:] = [Shell("touch begun && tail -f begun"), lambda _: time.sleep(60) or "Too late."]
    live.ask("count the zebras", agent="coder")
    live.start("coop", "run", "coder")
    eventually((project / "begun").exists, 90)
    terminal = take_over(live, cli, "nterrupted")
    assert live.row()["state"] == "held"
    model.steps[:] = ["[a-1] done: none"]
    leave(terminal)
    assert live.until("a-1", "closed")["outcome"] == "done"


@pytest.mark.lengthy
def test_a_takeover_that_is_killed_leaves_a_conversation_that_the_next_turn_resumes(live, model, coder, work, cli):
    work("first job", "The password is swordfish.\n\n[a-1] done")
    terminal = take_over(live, cli, "swordfish")
    model.steps[:] = ["[a-2] done"]
    live.ask("second job", agent="coder")
    live.start("coop", "run", "coder")
    live.until("a-2", "held")
    terminal.child.kill(signal.SIGKILL)
    eventually(lambda: not taken_over_by(live.home.coop, "coder"))
    assert live.until("a-2", "closed")["outcome"] == "done"
    assert "swordfish" in model.seen()


def is_taken_over_and_goes_on(live, model, project, work, runtime, prompt):
    live.cli("agent", "add", "coder", "--runtime", runtime, "--dir", str(project))
    work("first job", "The password is swordfish.\n\n[a-1] done")
    terminal = Terminal("qm", "agent", "takeover", "coder", cwd=live.path)
    terminal.until("swordfish", 60)
    terminal.until(prompt)
    model.steps[:] = ["Noted."]
    terminal.type("the colour is teal")
    terminal.until("Noted.")
    terminal.type("/quit")
    terminal.until("coder is handed back.")
    assert work("second job", "[a-2] done")["outcome"] == "done"
    assert "swordfish" in model.seen()
    assert "the colour is teal" in model.seen()


def test_a_takeover_of_gemini(live, model, project, work, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_TRUST_WORKSPACE", "true")  # Otherwise it first asks the owner that.
    is_taken_over_and_goes_on(live, model, project, work, "gemini", "Type your message")


def test_a_takeover_of_qwen(live, model, project, work):
    is_taken_over_and_goes_on(live, model, project, work, "qwen", "Type your message")


def test_a_takeover_of_opencode(live, model, project, work):
    is_taken_over_and_goes_on(live, model, project, work, "opencode", "commands")
