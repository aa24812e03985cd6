import time
from datetime import datetime

import pytest
from support.real_clis import KEY, Terminal
from support.scripted_model import Call, Failure, Shell
from support.world import BIN

from coop_substrate.runner.nick_lock import live_terminal


@pytest.fixture
def terminal(live, model, project, cli):
    """The CLI's own interface, attached, after one prompt of the owner's."""
    live.cli("agent", "attach", "coder", "--to", cli, "--dir", str(project), "--yes")
    opened = Terminal(*(["codex"] if cli == "codex" else ["claude", "--permission-mode", "default"]), cwd=project)
    if cli == "codex":
        opened.until("Trust all")
        opened.child.send("2")
        opened.until("\u203a 2.")
        opened.child.send("\r")
    opened.until("Ask Codex" if cli == "codex" else "for agents")
    model.steps[:] = ["Private reply."]
    opened.type("good morning")
    opened.until("Private reply.")
    opened.until(lambda: live.qm.fleet()["agents"][0]["presence"]["status"] == "idle")
    yield opened
    opened.close()


def test_an_idle_terminal_is_woken_by_a_delegation(live, model, terminal):
    assert "You are coder" in model.seen(0)
    assert live.texts("coder") == []
    model.steps[:] = [Shell(f'{BIN}/coop reply a-1 done "all filed"'), "Finished."]
    live.ask("file the receipts", agent="coder")
    terminal.until(lambda: live.row()["outcome"] == "done")
    assert "> file the receipts" in model.seen()
    terminal.until("Finished.")

    model.steps[:] = ["There are 14.", "As I said."]
    live.ask("count them", agent="coder")
    terminal.until(lambda: live.row("a-2")["state"] == "idle")
    assert live.row("a-2")["standing"] == 'turn ended, not closed: "There are 14."'


@pytest.mark.lengthy
def test_a_permission_prompt_is_reported_and_so_is_its_answer(live, model, terminal, cli, tmp_path):
    command = f"/usr/bin/install -d {tmp_path}/outside"
    escalated = Call("exec_command", {"cmd": command, "sandbox_permissions": "require_escalated", "justification": "x"})
    model.steps[:] = [Shell(command) if cli == "claude" else escalated, "[a-1] done"]
    live.ask(agent="coder")
    terminal.until(lambda: "permission prompt" in live.row()["standing"])
    assert live.qm.tick()["told"][0]["about"] == "stalled"
    terminal.until("1. Yes")
    terminal.until(lambda: terminal.child.send("\r") and (tmp_path / "outside").exists())
    terminal.until(lambda: live.row()["outcome"] == "done")
    assert "@quartermaster [a-1] resumed" in live.texts("coder")


only_claude = pytest.mark.parametrize("cli", ["claude"])


@only_claude
@pytest.mark.lengthy
def test_a_turn_goes_on_after_its_background_task(live, model, terminal):
    background = Call("Bash", {"command": "sleep 2", "run_in_background": True})
    model.steps[:] = [background, "The build is running.", "It built cleanly.\n[a-1] done"]
    live.ask(agent="coder")
    terminal.until(lambda: live.row()["outcome"] == "done")
    assert live.texts("coder")[-1] == "@quartermaster [a-1] done: It built cleanly."
    assert "ended without a status" not in model.seen()


@only_claude
@pytest.mark.lengthy
def test_a_branch_of_the_conversation_keeps_the_nick(live, model, terminal):
    first = live_terminal(live.home.coop, "coder").session
    terminal.type("/branch")
    terminal.until(lambda: (holder := live_terminal(live.home.coop, "coder")) and holder.session != first)
    model.steps[:] = ["[a-1] done"]
    live.ask(agent="coder")
    terminal.until(lambda: live.row()["outcome"] == "done")


@pytest.fixture
def subscription(model, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", KEY)


@only_claude
@pytest.mark.lengthy
def test_a_usage_limit_in_a_terminal_pauses_until_its_reset(live, model, subscription, terminal):
    reset = (int(time.time()) + 200_000) // 600 * 600
    headers = {"status": "rejected", "reset": reset, "representative-claim": "seven_day"}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in headers.items()}
    model.steps[:] = [Failure(429, {"type": "rate_limit_error", "message": "limit"}, headers)]
    live.ask(agent="coder")
    terminal.until(lambda: live.row()["state"] == "paused")
    assert datetime.fromisoformat(live.row()["last_word"].split()[1].rstrip(",")).timestamp() == reset


@pytest.mark.lengthy
def test_it_is_briefed_again_after_a_compaction(live, model, terminal):
    model.steps[:] = ["[a-1] blocked: which year?"]
    live.ask("file the receipts", agent="coder")
    terminal.until(lambda: live.row()["state"] == "blocked")
    model.steps[:] = ["<summary>Nothing much.</summary>", "Still here."]
    terminal.type("/compact")
    terminal.until(lambda: "ompacted" in terminal.text())
    terminal.type("and now?")
    terminal.until("Still here.")
    assert "### a-1 (you asked a question" in model.seen()


@pytest.mark.lengthy
def test_a_new_terminal_takes_the_nick_once_the_old_one_is_closed(live, model, terminal, project, cli):
    first = live_terminal(live.home.coop, "coder").session
    terminal.type("/quit")
    terminal.until(lambda: not terminal.child.isalive())
    second = Terminal(cli, cwd=project)
    second.until("Ask Codex" if cli == "codex" else "for agents")
    model.steps[:] = ["Hello again.", "[a-1] done"]
    second.type("good evening")
    second.until("Hello again.")
    live.ask(agent="coder")
    second.until(lambda: live.row()["outcome"] == "done")
    assert live_terminal(live.home.coop, "coder").session != first
