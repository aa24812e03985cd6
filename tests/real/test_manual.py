"""The manual's examples that name the real CLIs."""

import subprocess
from pathlib import Path

from support.manual_examples import example


def test_the_first_example_for_coding_agents(model):
    (Path.home() / "src/shop").mkdir(parents=True)
    _installing, _, script = example("coding-agents", "npm install").partition("qm init")
    # Both agents are at work at once, so every turn gets the same words, and each agent closes its own.
    model.steps[:] = ["Done.\n[a-1] done: added\n[a-2] done: it looks right"] * 9
    try:
        ran = subprocess.run(["sh", "-ec", f"qm init{script}qm wait a-1"], capture_output=True, text=True, timeout=120)
    finally:
        subprocess.run(["qm", "down"], capture_output=True)
    assert ran.returncode == 0 and "it looks right" in ran.stdout and "added" in ran.stdout, ran.stderr


def test_claude_code_connects_to_the_mcp_server(model):
    subprocess.run(["qm", "init", "--yes", "--home", Path.home() / "fleet"], check=True)
    script = example("desk", "claude mcp add") + "claude mcp list"
    assert "Connected" in subprocess.check_output(["sh", "-ec", script], text=True, timeout=120)
