"""The night of `simulation/night.py`, with Claude Code, Codex and OpenCode as its agents."""

import json
import re
import time

import pytest
from simulation import night
from simulation.night_work import GUARDED_COMMAND, MEETS_LIMIT, REVIEWER, STEPS
from support.real_clis import KEY, usage_limit
from support.scripted_model import Shell


class Script:
    """The model of every agent. It runs the night's program, and goes by the status that it prints."""

    def __init__(self):
        self.has_met_limit = False

    def __call__(self, request):
        said, heard = _last_exchange(request)
        if not (status := re.search(r"STATUS (\[a-\d+\]) (\w+): (.*?)\.(\\n|\")", heard)):
            return f"The program failed: {heard}" if night.PROGRAM in said else Shell(night.PROGRAM)
        if status[2] == "needs":
            return Shell(GUARDED_COMMAND)
        if status[3] == f"added {MEETS_LIMIT}" and not self.has_met_limit:
            self.has_met_limit = True
            return usage_limit(int(time.time()) + 30)
        return f"{status[1]} {status[2]}: {status[3]}"


def _last_exchange(request):
    """Return, as JSON, what the model last said in a conversation and what has come since."""
    items = request.get("messages") or request["input"]
    own = [n for n, item in enumerate(items) if item.get("role") == "assistant" or item.get("type") == "function_call"]
    return (json.dumps(items[own[-1]]), json.dumps(items[own[-1] + 1 :])) if own else ("", "")


def add_clis(world):
    allowed = ("--allow", f"Bash({night.PROGRAM})")
    world.cli("agent", "add", "ann", "--runtime", "claude", "--project", "inflection", *allowed)
    world.cli("agent", "add", "bob", "--runtime", "codex", "--project", "inflection")
    world.cli("agent", "add", "cy", "--runtime", "opencode", "--project", "inflection", *allowed)
    world.cli("agent", "add", REVIEWER, "--runtime", "claude", *allowed)


@pytest.mark.lengthy
def test_the_night(live, model, tmp_path, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", KEY)  # Only a subscription has usage limits.
    model.steps[:] = [Script()] * 200
    night.play(live, tmp_path, add_clis, meets_limit=True)
    assert live.permission_outcomes("ann") == ["allowed"]
    seen = json.dumps(model.requests)
    assert [step.name for step in STEPS if step.request not in seen] == []
