"""Usage limits, background tasks, subagents and forks, as Claude Code's hook events report them."""

import json
import os
from datetime import timedelta

import pytest

from coop_substrate.runner.terminal import hooks
from coop_substrate.runner.terminal_session import TerminalSession
from coop_substrate.system import clock

pytestmark = pytest.mark.slow

LIMIT = "You've hit your weekly limit · resets in 2 days"
BUILD = [{"id": "b1", "type": "shell", "status": "running", "command": "make"}]
SUBAGENT = [{"id": "sub", "type": "subagent", "status": "running"}]


class Session:
    def __init__(self, world):
        self.world, self.seat = world, TerminalSession(world.home.coop, "bee", "one")

    def hook(self, event, status=0, **fields):
        return self.world.coop("bee", "hook", event, status=status, input=json.dumps({"session_id": "one"} | fields))

    def wake(self):
        """Hand the agent whatever wakes it, and return that."""
        if text := hooks.take_wake(self.seat)[0]:
            self.hook("prompt", prompt=f"<task-notification>{text}")
        return text

    def stop(self, text, **fields):
        self.hook("stop", last_assistant_message=text, **fields)


@pytest.fixture
def session(live):
    """A terminal that has been woken for a-1, and is at work on it."""
    live.add("bee"), live.ask()
    (opened := Session(live)).hook("session-start")
    opened.wake()
    return opened


class TestUsageLimits:
    def test_the_work_is_paused_and_the_owner_is_told(self, live, session):
        session.stop(LIMIT, error="rate_limit")
        assert live.row()["state"] == "paused"
        assert [notice["about"] for notice in live.qm.tick()["told"]] == ["paused"]

    def test_new_work_is_held_meanwhile(self, live, session):
        session.stop(LIMIT, error="rate_limit"), live.ask("more")
        assert not session.wake()
        assert "usage limit" in live.row("a-2")["standing"]

    def test_the_reset_wakes_it_once(self, session, monkeypatch):
        session.stop(LIMIT, error="rate_limit")
        later = clock.now() + timedelta(days=2, minutes=1)
        monkeypatch.setattr(clock, "now", lambda: later)
        assert "file the receipts" in session.wake()
        assert not session.wake()

    def test_resume_wakes_it_sooner(self, live, session):
        session.stop(LIMIT, error="rate_limit"), live.cli("resume", "bee")
        assert session.wake()

    def test_a_turn_of_the_owners_that_is_answered_ends_the_wait(self, session):
        session.stop(LIMIT, error="rate_limit"), session.hook("prompt", prompt="hello"), session.stop("Hello.")
        assert session.wake()

    def test_a_limit_that_the_model_only_quotes_pauses_nothing(self, live, session):
        session.stop(LIMIT)
        assert live.row()["state"] == "heard"

    def test_a_rate_limit_stalls(self, live, session):
        session.stop("API Error: 429 Rate limit reached. Try again in 20s.", error="rate_limit")
        assert live.row()["state"] == "stalled"


class TestBackgroundTasks:
    def test_no_status_is_asked_for(self, session):
        session.stop("The build is running.", background_tasks=BUILD)
        assert not session.wake()

    def test_the_answer_to_a_reminder_is_not_called_idle(self, live, session):
        session.stop("Hm."), session.wake(), session.stop("Building now.", background_tasks=BUILD)
        assert live.row()["turn"] == "agent"

    def test_what_is_said_after_the_task_is_the_result(self, live, session):
        session.stop("The build is running.", background_tasks=BUILD)
        session.hook("prompt", prompt="<task-notification>\n<task-id>b1</task-id>")
        session.stop("It built cleanly.\n[a-1] done", background_tasks=[])
        assert live.texts()[-1] == "@quartermaster [a-1] done: It built cleanly."

    def test_what_is_said_to_the_owner_meanwhile_stays_private(self, live, session):
        session.stop("The build is running.", background_tasks=BUILD)
        session.hook("prompt", prompt="what is the password?"), session.stop("hunter2", background_tasks=BUILD)
        assert "hunter2" not in live.log().read_text()

    def test_a_last_word_counts_while_a_task_runs_on(self, live, session):
        session.stop("[a-1] done: the server is up", background_tasks=BUILD)
        assert live.row()["outcome"] == "done"


class TestSubagents:
    @pytest.mark.parametrize(
        ("asker", "tool_user", "state"),
        [(None, "sub", "stalled"), ("sub", None, "stalled"), ("sub", "other", "stalled"), ("sub", "sub", "picked_up")],
    )
    def test_only_a_tool_of_whoever_asked_ends_a_prompt(self, live, session, asker, tool_user, state):
        session.hook("permission", tool_name="Bash", agent_id=asker), session.hook("tool", agent_id=tool_user)
        assert live.row()["state"] == state

    def test_a_subagents_prompt_outlasts_the_main_agents_stop(self, live, session):
        session.hook("permission", tool_name="Bash", agent_id="sub"), session.stop("", background_tasks=SUBAGENT)
        assert live.row()["state"] == "stalled"
        session.hook("tool", agent_id="sub")
        assert session.seat.activity() == "idle"

    def test_a_subagents_tool_leaves_an_idle_terminal_free_to_be_woken(self, session):
        session.stop("", background_tasks=SUBAGENT), session.hook("tool", agent_id="sub")
        assert session.seat.activity() == "idle"


def test_a_fork_in_the_same_terminal_takes_the_nick(session):
    assert "You are bee" in session.hook("session-start", session_id="two", source="fork")


def test_a_wake_that_comes_before_a_new_sessions_start_hook_is_kept(live):
    live.add("bee"), live.ask()
    session = Session(live)
    session.seat.take(os.getpid())
    text = hooks.take_wake(session.seat)[0]
    session.hook("session-start", source="fork")
    session.hook("prompt", prompt=f"<task-notification>{text}")
    session.stop("[a-1] done")
    assert live.row()["outcome"] == "done"


def test_a_fork_in_another_process_leaves_the_nick_where_it_is(live, session):
    event = json.dumps({"session_id": "two", "source": "fork"})
    live.run("coop", "hook", "session-start", nick="bee", input=event, status=1)
    assert session.seat.is_mine()
