"""The manual's examples that name the real CLIs."""

import subprocess
from pathlib import Path

from support.manual_examples import example
from support.repositories import files_at, make_repository
from support.scripted_model import Shell


def test_the_first_example_for_coding_agents(model):
    shop = make_repository(Path.home() / "src/shop")
    _installing, _, script = example("coding-agents", "npm install").partition("qm init")
    model.steps[:] = [Shell("touch version.py"), "[a-1] done: added", "[a-2] approve: it looks right"]
    script = f"qm init{script}qm wait a-1 || qm land a-1; qm wait a-1; qm why main"
    try:
        ran = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, timeout=120)
    finally:
        subprocess.run(["qm", "down"], capture_output=True)
    assert ran.returncode == 0 and "it looks right" in ran.stdout and "added" in ran.stdout, ran.stderr
    assert "version.py" in files_at(shop)


def test_claude_code_connects_to_the_mcp_server(model):
    subprocess.run(["qm", "init", "--yes", "--home", Path.home() / "fleet"], check=True)
    script = example("desk", "claude mcp add") + "claude mcp list"
    assert "Connected" in subprocess.check_output(["sh", "-ec", script], text=True, timeout=120)
