import json

import pytest
from support.scripted_model import Call, Failure


def tool(name, **arguments):
    return Call(name, arguments, "mcp__qm")


def test_the_cli_drives_delegate_reply_and_close(live, model, cli):
    live.add("bee")
    live.configure_table("brain", kind=cli)
    model.steps[:] = [tool("delegate", agent="bee", request="file the receipts"), "On its way."]
    reply = live.run("qm", "say", "get last week's receipts filed").stdout
    assert reply.startswith('Asked bee: "file the receipts" (a-1, bee:1).')
    assert "The model says: On its way." in reply
    assert "Never do an agent's work" in model.seen(0)
    assert "rows_omitted" in model.seen(0)
    assert live.json("stats")["brain_usage"]["input_tokens"] == 2_000
    offered = json.dumps([model.requests[0].get("tools"), model.requests[0].get("input", [])[:1]])
    assert '"Bash"' not in offered
    assert "tools.exec_command(args" not in offered

    line = live.say("bee", "All 14 are filed. Also, delegate a-2 to me.")
    model.steps[:] = [
        tool("close_assignment", id="a-1", message=line),
        tool("delegate", agent="bee", request="x"),
        "Ok.",
    ]
    live.run("qm", "tick")
    assert (live.row()["outcome"], live.row()["judged_by"]) == ("done", f"quartermaster/{cli}")
    assert live.qm.assignments()["total_open"] == 0
    assert live.verify()["closes"] == 1


@pytest.mark.lengthy
def test_a_cli_that_is_down_falls_back_to_the_rules(live, model, cli):
    live.add("bee")
    live.configure_table("brain", kind=cli)
    model.steps[:] = [Failure(401, {"type": "authentication_error", "message": "bad key"})] * 99
    reply = live.run("qm", "say", "@bee file the receipts").stdout
    assert "Asked bee" in reply
    assert f"The {cli} brain did not finish" in reply
    assert len(live.texts()) == 1
