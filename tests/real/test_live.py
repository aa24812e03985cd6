"""Live turns with each real CLI: a held request is allowed, denied, expired or cut off, and a turn is steered."""

import json
import re
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest
from support import scripted_model
from support.scripted_model import Call, Shell
from support.world import eventually, is_alive

DONE = "[a-1] done: finished"
with_acp_agents = pytest.mark.parametrize("cli", ["gemini", "opencode"])


@pytest.fixture
def coder(live, model, project, cli):
    live.cli("agent", "add", "coder", "--runtime", cli, "--dir", str(project))
    live.set_member("coder", prompts="ask")


@pytest.fixture
def runs(tmp_path):
    """The file to which the command that needs permission adds a line."""
    return tmp_path / "runs"


@pytest.fixture
def guarded(cli, runs):
    """A step of the model that needs permission."""
    command = f'python3 -c \'print(1, file=open("{runs}", "a"))\''
    if cli == "codex":
        return Call("exec_command", {"cmd": command, "sandbox_permissions": "require_escalated", "justification": "x"})
    return Shell(command)


@pytest.mark.parametrize("cli", ["claude", "codex", "gemini", "opencode"])
def test_a_held_request_is_allowed_then_another_denied(live, model, coder, guarded, runs):
    model.steps[:] = [guarded, guarded, DONE, DONE]  # Gemini CLI learns the reason after its first answer.
    live.ask(agent="coder")
    live.start("coop", "run", "coder")
    first = live.permission_request("coder", 1)
    assert str(runs) in first.detail
    assert not runs.exists()
    live.permit("coder", first, allow=True)
    live.permit("coder", live.permission_request("coder", 2), reason="once is enough")
    live.until("a-1", "closed")
    assert runs.read_text() == "1\n"
    assert live.permission_outcomes("coder") == ["allowed", "denied"]
    assert "once is enough" in model.seen()


def expires_and_never_runs(live, model, guarded, runs):
    live.set_member("coder", permission_timeout="1s")
    model.steps[:] = [guarded, "I could not."]
    live.ask(agent="coder")
    live.start("coop", "run", "coder")
    request = live.permission_request("coder", 1)
    live.until("a-1", "stalled")
    live.permit("coder", request, allow=True)
    assert live.permission_outcomes("coder") == ["expired"]
    assert not runs.exists()


@pytest.mark.lengthy
def test_a_request_that_expires_never_runs(live, model, coder, guarded, runs):
    expires_and_never_runs(live, model, guarded, runs)


@with_acp_agents
def test_an_acp_agents_request_that_expires_never_runs(live, model, coder, guarded, runs):
    expires_and_never_runs(live, model, guarded, runs)


def is_cut_off_and_runs_once_on_a_retry(live, model, project, guarded, runs):
    model.steps[:] = [guarded]
    live.ask(agent="coder")
    runner = live.start("coop", "run", "coder")
    first = live.permission_request("coder", 1)
    assert working_in(project)
    runner.send_signal(signal.SIGKILL)
    runner.wait()
    live.permit("coder", first, allow=True)
    live.start("coop", "run", "coder")
    live.until("a-1", "stalled")
    eventually(lambda: not working_in(project))  # The CLI has some seconds before it is killed, and may go on.
    assert not runs.exists()
    model.steps[:] = [guarded, DONE]
    live.qm.follow_up("a-1", "try again")
    live.permit("coder", live.permission_request("coder", 2), allow=True)
    live.until("a-1", "closed")
    assert runs.read_text() == "1\n"
    assert live.permission_outcomes("coder") == ["withdrawn", "allowed"]


def working_in(folder):
    return [cwd for cwd in Path("/proc").glob("[0-9]*/cwd") if link_target(cwd) == folder]


def link_target(link):
    with suppress(OSError):
        return link.readlink()


@pytest.mark.lengthy
def test_a_request_cut_off_by_a_kill_never_runs_and_a_retry_runs_it_once(live, model, coder, project, guarded, runs):
    is_cut_off_and_runs_once_on_a_retry(live, model, project, guarded, runs)


@with_acp_agents
def test_an_acp_agents_request_cut_off_by_a_kill_never_runs(live, model, coder, project, guarded, runs):
    is_cut_off_and_runs_once_on_a_retry(live, model, project, guarded, runs)


def test_always_is_not_asked_again_and_changes_no_settings_of_the_clis(live, model, coder, project, cli, runs):
    command = f"/usr/bin/install /dev/null {runs}"
    escalated = {"cmd": command, "sandbox_permissions": "require_escalated", "justification": "x"}
    step = Call("exec_command", escalated) if cli == "codex" else Shell(command)
    config = Path.home() / ".codex/config.toml"
    config.write_text(before := config.read_text().partition("[projects")[0])
    model.steps[:] = [step, step, DONE, "[a-2] done"]
    live.ask(agent="coder")
    live.start("coop", "run", "coder")
    live.permit("coder", live.permission_request("coder", 1), allow=True, always=True)
    live.until("a-1", "closed")
    live.until(live.ask(agent="coder"), "closed")
    assert live.permission_outcomes("coder") == ["allowed"]
    assert (config.read_text(), list(project.glob(".claude/*"))) == (before, [])


def until_steered(runner):
    eventually(lambda: "during its turn" in runner.log.read_text())
    time.sleep(0.5)  # The message is in the CLI's pipe. It gives no receipt until its next step.


def test_an_amendment_is_taken_in_mid_turn(live, model, coder, project):
    live.set_member("coder", allowed_tools=["Bash(sh wait.sh)"])
    (project / "wait.sh").write_text("touch started; while [ ! -e go ]; do sleep 0.05; done")
    model.steps[:] = [Shell("sh wait.sh"), lambda request: f"[a-1] done: {'March too' in json.dumps(request)}"]
    live.ask(agent="coder")
    runner = live.start("coop", "run", "coder")
    eventually((project / "started").exists)
    live.qm.follow_up("a-1", "March too", amend=True)
    until_steered(runner)
    (project / "go").touch()
    assert live.until("a-1", "closed")["last_word"] == "True"
    assert runner.log.read_text().count("coder started on") == 1


@pytest.mark.lengthy
def test_an_amendment_during_the_last_answer_gets_an_answer_of_its_own(live, model, coder):
    def amend_meanwhile(request):
        live.run("qm", "follow-up", "a-1", "March too", "--amend")
        until_steered(runner)
        return "[a-1] done: old"

    model.steps[:] = [amend_meanwhile, "[a-1] done: new"]
    live.ask(agent="coder")
    runner = live.start("coop", "run", "coder")
    assert live.until("a-1", "closed")["last_word"].startswith("new")
    assert runner.log.read_text().count("coder started on") == 1


def test_a_cancel_ends_the_running_command_and_the_usage_is_recorded(live, model, coder, project):
    live.set_member("coder", allowed_tools=["Bash(sh wait.sh)"])
    (project / "wait.sh").write_text("touch started; exec sleep 987")
    model.steps[:] = [Shell("ls"), Shell("sh wait.sh")]
    live.ask(agent="coder")
    live.start("coop", "run", "coder")
    eventually((project / "started").exists)
    (pid,) = eventually(lambda: [path.parent.name for path in Path("/proc").glob("*/cmdline") if is_the_sleep(path)])
    live.cli("close", "a-1", "--cancel")
    assert eventually(lambda: live.json("show", "a-1").get("usage"))["input_tokens"] >= 1_000
    eventually(lambda: not is_alive(int(pid)))


def is_the_sleep(cmdline):
    try:
        return re.fullmatch(b"sleep\x00987\x00", cmdline.read_bytes())
    except OSError:
        return False


@pytest.mark.lengthy
def test_the_briefing_is_sent_again_after_a_compaction(live, model, coder, cli, monkeypatch):
    live.set_member("coder", args=["-c", "model_auto_compact_token_limit=1500"] if cli == "codex" else [])
    monkeypatch.setattr(scripted_model, "INPUT_TOKENS", 990_000 if cli == "claude" else 2_000)

    def small(step):
        return lambda request: (monkeypatch.setattr(scripted_model, "INPUT_TOKENS", 100), step)[1]

    model.steps[:] = [Shell("ls"), small("<summary>A summary.</summary>"), Shell("sleep 1"), DONE, "[a-2] done"]
    live.ask(agent="coder")
    live.run_once("coder")
    assert "How to reply" in model.seen().rpartition("A summary.")[2]


@pytest.mark.lengthy
def test_the_owners_writable_roots_are_added_to_ours(live, model, project, tmp_path):
    (extra := tmp_path / "extra").mkdir()
    roots = f"-c 'sandbox_workspace_write.writable_roots=[\"{extra}\"]'"
    live.cli("agent", "add", "coder", "--runtime", "codex", "--dir", str(project), "--args", roots)
    model.steps[:] = [Shell(f"touch {extra}/made && coop reply a-1 done"), "Bye."]
    live.ask(agent="coder")
    live.run_once("coder")
    assert live.row()["outcome"] == "done"


@pytest.mark.lengthy
def test_arguments_that_a_live_turn_cannot_take_keep_one_shot_turns(live, model, coder, work, cli):
    live.set_member("coder", args=["--output-format", "stream-json"] if cli == "claude" else ["--ignore-rules"])
    work("first", Shell("ls"), "The password is swordfish.\n[a-1] done")
    assert work("second", "[a-2] done")["outcome"] == "done"
    assert "swordfish" in model.seen()
    assert "second" in Path(live.home.coop.agent_run_path("coder", "stdin")).read_text()


@pytest.mark.lengthy
def test_stricter_settings_apply_to_a_conversation_that_goes_on(live, model, coder, work, guarded, runs, cli):
    lax = {"permission_mode": "danger-full-access"} if cli == "codex" else {"allowed_tools": ["Bash"]}
    live.set_member("coder", prompts="deny", **lax)
    work("first", DONE)
    live.set_member("coder", prompts="ask", permission_mode="", allowed_tools=[])
    model.steps[:] = [Shell(f"/usr/bin/install /dev/null {runs}") if cli == "codex" else Shell("ls"), guarded]
    live.ask(agent="coder")
    live.start("coop", "run", "coder")
    live.permission_request("coder", 1)
    assert not runs.exists()
