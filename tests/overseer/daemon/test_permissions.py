"""A permission request from end to end: `qm up`, a live turn of a stand-in CLI, and the owner's commands."""

import shlex

import pytest
from support.world import eventually

pytestmark = pytest.mark.slow

APPEND = {"ask": "echo ran | tee -a ran"}
DONE = "[a-1] done: shipped"


def start(live, *turns, **settings):
    live.add_live("cody", *turns, **{"prompts": "ask"} | settings)
    live.up()
    live.ask("ship it", "cody")


def runs(live):
    return len((live.path / "ran").read_text().split()) if (live.path / "ran").exists() else 0


@pytest.mark.parametrize("runtime", ["claude", "codex"])
def test_an_allowed_call_runs_once_and_the_work_finishes(live, runtime):
    start(live, [APPEND, DONE], runtime=runtime)
    live.cli("wait", "a-1", "--timeout", "1m", status=3)
    assert runs(live) == 0
    live.cli("allow", "p-1")
    assert (live.cli("wait", "a-1", "--timeout", "1m").stdout, runs(live)) == ("shipped\n", 1)


def test_a_denial_in_chat_runs_nothing_and_the_agent_hears_why(live):
    start(live, [APPEND, "[a-1] failed: not allowed"])
    live.until("a-1", "awaiting_permission")
    live.cli("say", "deny p-1 because it is Friday")
    live.until("a-1", "closed")
    assert (live.heard("cody"), runs(live)) == (["denied: The owner denied this. it is Friday"], 0)


def test_after_always_the_turn_goes_on_and_the_next_job_is_not_asked(live):
    start(live, [APPEND, DONE], [APPEND, "[a-2] done: again"], runtime="codex")
    live.until("a-1", "awaiting_permission")
    live.cli("allow", "p-1", "--always")
    live.until("a-1", "closed")
    live.until(live.ask("once more", "cody"), "closed")
    assert (runs(live), live.permission_outcomes("cody")) == (2, ["allowed"])


def test_the_retry_offered_after_expiry_has_the_agent_ask_again(live):
    start(live, [APPEND, "It was not allowed."], permission_timeout="1s")
    live.until("a-1", "stalled")
    live.set_member("cody", permission_timeout="10m")
    live.cli(*shlex.split(live.json("allow", "p-1", status=1)["retry"])[1:])
    eventually(lambda: [kind for _, kind in live.inbox()] == ["permission"])
    assert runs(live) == 0


def test_in_deny_mode_the_inbox_gives_the_rule_and_a_retry(live):
    start(live, [{"ask": "make deploy"}, "It was not allowed."], prompts="deny")
    live.until("a-1", "stalled")
    [item] = live.json("inbox")["items"]
    assert "qm agent set cody --allow 'Bash(make deploy" in item["text"]
    assert item["command"] == 'qm follow-up a-1 "try again"'
