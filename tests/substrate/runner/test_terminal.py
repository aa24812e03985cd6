"""Attaching, and the hooks as a CLI would call them. tests/real does the same with the real CLIs."""

import json
import os
import socket
import subprocess
import sys
import tomllib

import pytest
from support.world import REPO, eventually

from coop_substrate.runner.nick_lock import live_terminal

pytestmark = pytest.mark.slow

THEIRS = '{\r\n\t"permissions": {"allow":["Bash(coop read:*)"]},\r\n"hooks":{"Stop":[{"hooks": [{"command": "b"}]}]}}'


def attach(world, *more, **options):
    return world.json("agent", "attach", "bee", "--to", "claude", "--dir", ".", *more, **options)


def hook(live, event, session="one", status=0, **fields):
    return live.run(
        "coop", "hook", event, nick="bee", status=status, input=json.dumps({"session_id": session, **fields})
    )


def context(ran):
    return json.loads(ran.stdout)["hookSpecificOutput"]["additionalContext"]


@pytest.fixture
def settings(tmp_path):
    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude/settings.local.json").write_bytes(THEIRS.encode())
    return tmp_path / ".claude/settings.local.json"


def test_attach_shows_first_merges_repeats_and_is_undone_to_the_byte(world, settings):
    refused = attach(world, status=1)
    assert refused["code"] == "not_confirmed"
    assert "+ hooks.SessionStart: exec env COOP_ROOT=" in refused["preview"]
    assert settings.read_bytes() == THEIRS.encode()
    attach(world, "--yes")
    merged = json.loads(settings.read_text())
    assert merged["hooks"]["Stop"][0]["hooks"][0]["command"] == "b"
    assert len(merged["hooks"]["Stop"]) == 3
    assert attach(world)["changed"] == []
    world.cli("agent", "detach", "bee")
    assert settings.read_bytes() == THEIRS.encode()


def test_detach_keeps_what_the_owner_added_since(world, settings):
    attach(world, "--yes")
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"model": "mine"}))
    world.cli("agent", "remove", "bee")
    assert json.loads(settings.read_text()) == json.loads(THEIRS) | {"model": "mine"}


def test_moving_to_codex_takes_the_claude_hooks_out_and_keeps_comments(world, tmp_path):
    (tmp_path / ".codex").mkdir()
    (tmp_path / ".codex/config.toml").write_text(theirs := '# mine\nmodel = "x"\n')
    attach(world, "--yes")
    world.cli("agent", "attach", "bee", "--to", "codex", "--yes")
    config = (tmp_path / ".codex/config.toml").read_text()
    assert not (tmp_path / ".claude").exists()
    assert config.startswith(theirs)
    assert str(world.log().parent) in tomllib.loads(config)["sandbox_workspace_write"]["writable_roots"]
    world.cli("agent", "detach", "bee")
    assert [path.read_text() for path in (tmp_path / ".codex").iterdir()] == [theirs]


@pytest.mark.parametrize(
    "content", ["{broken", "[]", '{"hooks": []}', '{"hooks": {"Stop": 1}}', '{"env": {"COOP_NICK": "ant"}}']
)
def test_settings_that_cannot_be_merged_are_left_alone(world, settings, content):
    settings.write_text(content)
    assert attach(world, "--yes", status=1)["code"] == "bad_config"
    assert settings.read_text() == content


def test_a_second_session_or_a_runner_is_refused_and_the_holder_is_named(live):
    live.add("bee")
    hook(live, "session-start")
    assert "in use by the terminal session one" in hook(live, "session-start", "two", status=1).stderr
    hook(live, "session-start", "two", source="clear")
    live.cli("agent", "set", "bee", "--command", "cat")
    assert "terminal session two" in live.run("coop", "run", "bee", "--once", status=1).stderr
    hook(live, "session-end", "two", status=1)
    runner = live.start("coop", "run", "bee")
    eventually(lambda: "Running" in runner.log.read_text())
    assert f"process {runner.pid}" in hook(live, "session-start", "three", status=1).stderr


def test_a_wake_comes_once_and_only_its_own_turn_is_posted(live):
    live.add("bee")
    live.ask("posted while no terminal was open")
    assert "posted while no terminal" in context(hook(live, "session-start"))
    wake = hook(live, "wait", status=2).stderr
    hook(live, "stop", last_assistant_message="Something that the owner asked in private.")
    hook(live, "prompt", prompt=f"<task-notification>{wake}")
    hook(live, "stop", last_assistant_message="[a-1] progress: the build is running")
    assert live.texts()[1:] == ["@quartermaster [a-1] progress: the build is running"]
    live.cli("close", "a-1", "--cancel")
    assert "[a-1] cancel" in context(hook(live, "prompt", prompt="hello"))


def test_the_newest_waiter_takes_over_and_none_outlives_the_session(live):
    live.add("bee")

    def waiter():
        marker = live.path / "coop/run/bee/waiter"
        before = marker.exists() and marker.read_text()
        started = live.start("sh", "-c", """exec coop hook wait <<'END'\n{"session_id": "one"}\nEND""", nick="bee")
        eventually(lambda: marker.exists() and marker.read_text() != before)
        return started

    old, new = waiter(), waiter()
    assert old.wait(10) == 0
    assert new.poll() is None
    hook(live, "session-end")
    assert new.wait(10) == 0


def test_a_waiter_for_codex_that_starts_after_its_session_has_ended_exits(live):
    live.add("bee")
    hook(live, "session-start"), hook(live, "session-end")
    live.run("coop", "hook", "wait", "--cli", "codex", nick="bee", input='{"session_id": "one"}')
    assert not live_terminal(live.home.coop, "bee")


def test_a_waiter_for_codex_ends_when_the_cli_is_killed(live):
    live.add("bee")
    cli = live.start("sh", "-c", """echo '{"session_id": "one"}' | coop hook prompt; exec sleep 600""", nick="bee")
    eventually(lambda: live_terminal(live.home.coop, "bee"))
    waiter = live.start(
        "sh", "-c", """exec coop hook wait --cli codex <<'END'\n{"session_id": "one"}\nEND""", nick="bee"
    )
    eventually((live.path / "coop/run/bee/waiter").exists)
    cli.kill()
    assert waiter.wait(30) == 0


@pytest.mark.parametrize("event", ["session-start", "wait"])
@pytest.mark.parametrize(
    "channel", [os.pipe, lambda: [end.detach() for end in socket.socketpair()]], ids=["pipe", "socket"]
)
def test_a_hook_whose_cli_has_exited_takes_no_nick(live, event, channel):
    live.add("bee")
    clis_end, hooks_end = channel()
    os.close(clis_end)
    with open(hooks_end, "wb") as unread:
        argv = ["coop", "hook", event, "--cli", "claude"]
        subprocess.run(argv, env=live.env("bee"), input=b'{"session_id": "one"}', stderr=unread, timeout=30, check=True)
    assert not live_terminal(live.home.coop, "bee")


def test_a_permission_prompt_is_told_and_without_hooks_the_cause_is_unknown(live):
    live.add("bee")
    live.ask()
    assert "no known cause" in live.cli("doctor", "bee", status=1).stdout
    hook(live, "session-start")
    hook(live, "permission", tool_name="Bash", tool_input={"command": "login --password hunter2"})
    assert "permission prompt in its terminal (Bash)" in live.qm.tick()["told"][0]["text"]
    hook(live, "tool")
    assert live.row()["turn"] == "agent"
    assert "hunter2" not in live.log().read_text()


@pytest.mark.parametrize(
    ("event", "fields", "cause"),
    [
        ("stop", {"error": "server_error", "last_assistant_message": "API Error: 500"}, "API Error: 500"),
        ("session-end", {}, "closed"),
    ],
)
def test_an_error_or_a_closed_terminal_during_the_work_is_stalled(live, event, fields, cause):
    live.add("bee")
    live.ask()
    hook(live, "prompt", prompt=hook(live, "wait", status=2).stderr)
    hook(live, event, **fields)
    assert live.row()["state"] == "stalled"
    assert cause in live.row()["standing"]


def test_hooks_and_the_briefing_need_only_the_standard_library(live):
    live.add("bee")
    live.ask()
    coop = [sys.executable, "-S", "-m", "coop_substrate"]
    printed = live.run(*coop, "brief", nick="bee", cwd=REPO).stdout
    assert "You are bee" in printed
    assert "### a-1" in printed
    assert "### a-1" in context(
        live.run(*coop, "hook", "session-start", nick="bee", cwd=REPO, input='{"session_id": 1}')
    )
    live.run(*coop, "hook", "wait", nick="bee", cwd=REPO, input='{"session_id": 1}', status=2)
    assert (
        "session_id" in live.run(*coop, "hook", "stop", nick="bee", cwd=REPO, stdin=subprocess.DEVNULL, status=1).stderr
    )


def test_what_is_said_after_the_owner_cuts_in_stays_private(live):
    live.add("bee")
    live.ask()
    hook(live, "prompt", prompt=hook(live, "wait", status=2).stderr)
    hook(live, "prompt", prompt="never mind that; what is the password?")
    live.qm.follow_up("a-1", "March too", amend=True)
    hook(live, "stop", last_assistant_message="It is hunter2.\n[a-1] done: filed")
    assert "hunter2" not in live.log().read_text()
    assert live.row()["state"] == "heard"


def test_a_request_that_meets_a_permission_prompt_still_wakes_the_agent(live):
    live.add("bee")
    hook(live, "session-start")
    live.ask()
    hook(live, "permission", tool_name="Bash")
    os.utime(live.path / "coop/run/bee/activity", (0, 0))  # The owner dismissed it, which fires no hook.
    assert "file the receipts" in hook(live, "wait", status=2).stderr


def test_a_bom_and_an_odd_escape_survive_and_a_failed_attach_is_not_recorded(world, settings, tmp_path):
    settings.write_bytes(theirs := b'\xef\xbb\xbf{"a": "\\ud83d"}')
    attach(world, "--yes")
    world.cli("agent", "detach", "bee")
    assert settings.read_bytes() == theirs
    (tmp_path / ".codex").touch()
    world.cli("agent", "attach", "bee", "--to", "codex", "--yes", status=1)
    assert world.json("agent", "show", "bee")["attached_to"] is None
