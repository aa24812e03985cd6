"""The manual's examples of goals, run as they are written."""

import json
import os
import pty

import pytest
from support.manual_examples import example

pytestmark = pytest.mark.slow


def test_the_readmes_goal(live):
    live.add("counter", runtime="command", command="wc -w")
    live.up()
    assert (
        "done. 2 steps: 2 accepted" in live.run("sh", "-ec", example("README", "cat > plan.md"), cwd=live.path).stdout
    )


def test_the_plan_and_what_adding_it_prints(live):
    live.add("ann"), live.add("rev"), live.add("ops")
    (live.path / "plan.toml").write_text(example("goals", "title ="))
    command, _, printed = example("goals", "$ qm goal add").partition("\n")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    shown = live.run(*command.split()[1:], cwd=live.path, stdin=terminal).stdout
    os.close(keyboard), os.close(terminal)
    assert shown == printed.replace("]: y\n", "]: ")


def test_the_checklist(live):
    live.add("ann"), live.add("bob")
    steps = live.json("goal", "add", "-", "--agent", "bob", input=example("goals", "# Spring"))["steps"]
    assert [(step["agent"], len(step["after"])) for step in steps] == [
        ("bob", 2),
        ("bob", 0),
        ("ann", 0),
        ("bob", 0),
        ("bob", 1),
    ]


def test_the_list_of_issues(live):
    live.add("ann")
    issues = [{"body": "It fails.", "number": 7, "title": "Crash", "url": "https://example.com/o/r/issues/7"}]
    script = f"gh() {{ echo '{json.dumps(issues)}'; }}\n" + example("goals", "gh issue")
    assert "issue-7 (ann): starts at once" in live.run("sh", "-ec", script).stdout
