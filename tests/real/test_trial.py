import json
import re

import pytest
from support.scripted_model import Call, Failure, Shell


def the_command(request):
    return re.findall(r"(?:sh -c 'exec echo qm-test-\w+'|echo qm-test-\w+)", json.dumps(request))[-1]


@pytest.fixture
def steps_of_test(live, model, project, cli):
    def run(prompts, *steps, status=0):
        live.cli("agent", "add", "coder", "--runtime", cli, "--dir", str(project), "--prompts", prompts)
        model.steps[:] = steps
        return json.loads(live.run("qm", "agent", "test", "coder", "--json", status=status).stdout)["steps"]

    return run


def test_the_agent_test_passes_every_step(steps_of_test, cli):
    def call(request):
        escalated = {"cmd": the_command(request), "sandbox_permissions": "require_escalated", "justification": "x"}
        return Call("exec_command", escalated) if cli == "codex" else Shell(the_command(request))

    assert [step["outcome"] for step in steps_of_test("ask", call, "[a-1] done: it printed")] == ["ok"] * 5


@pytest.mark.lengthy
def test_the_agent_test_needs_no_permission_of_an_agent_that_does_not_ask(steps_of_test):
    steps = steps_of_test("deny", lambda request: Shell(the_command(request)), "[a-1] done: it printed")
    assert [step["outcome"] for step in steps] == ["ok", "ok", "skipped", "ok", "ok"]


@pytest.mark.lengthy
def test_the_agent_test_names_a_failed_login(live, steps_of_test):
    refused = Failure(401, {"type": "authentication_error", "message": "bad key"})
    start = steps_of_test("ask", *[refused] * 99, status=1)[0]
    assert (start["outcome"], "key" in start["text"]) == ("failed", True)
    assert live.row()["outcome"] == "cancelled"


@pytest.mark.parametrize("cli", ["qwen", "gemini", "opencode"])
def test_the_agent_test_passes_with_each_acp_preset(steps_of_test):
    steps = steps_of_test("ask", lambda request: Shell(the_command(request)), "[a-1] done: it printed")
    assert [step["outcome"] for step in steps] == ["ok"] * 5
