import os
import shutil
import tomllib

import pytest
from support.real_clis import Terminal
from support.repositories import make_repository
from support.world import BIN
from typer.testing import CliRunner

from coop_substrate.roster.paths import Root
from coop_substrate.runtimes.briefing.north_star import gates
from quartermaster.cli.commands import app


@pytest.mark.slow
def test_the_interview_writes_the_config_the_agents_and_the_north_star(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/claude").touch(0o755)
    (tmp_path / "bin/qwen").touch(0o755)
    init = Terminal(str(BIN / "qm"), "init", cwd=tmp_path, env=os.environ | {"PATH": f"{tmp_path}/bin"})
    for question, answer in [
        ("Your nick", "sam"),
        ("Your timezone", "Berlin"),
        ('mean "Europe/Berlin"', "Europe/Berlin"),
        ("Claude Code is on your PATH", "y"),
        ("Its nick", "coder"),
        ("read-only git", ""),
        ("Which folder", ""),
        ("What does it own", "tests, checkout"),
        ("usually take", "30m"),
        ("Qwen Code is on your PATH", "n"),
        ("Another agent's nick", ""),
        ("A hard no", "never email a customer"),
        ("Another hard no", ""),
        ("Quiet hours", "23:00-07:00"),
        ("worth waking", "money, failed"),
        ("overseer's brain", ""),
    ]:
        init.until(question)
        init.child.sendline(answer)
    init.until("Made a home")
    config = tomllib.loads((tmp_path / "quartermaster.toml").read_text())
    assert (config["quiet_hours"], config["notify"]["urgent"]) == ("23:00-07:00", ["money", "failed"])
    coder = tomllib.loads((tmp_path / "coop/coop.toml").read_text())["members"]["coder"]
    assert "Bash(git status:*)" in coder.pop("allowed_tools")
    assert coder == {"runtime": "claude", "prompts": "ask", "dir": ".", "owns": ["tests", "checkout"], "expect": "30m"}
    assert gates(Root(tmp_path / "coop")).endswith("never email a customer")


@pytest.mark.slow
def test_init_recommends_a_model_brain_only_if_it_finds_a_cli(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    def init(name):
        return CliRunner().invoke(app, ["--home", str(tmp_path / name), "init", "--yes"]).stdout

    assert "Made a home" in (plain := init("plain")) and "Recommended" not in plain
    (tmp_path / "bin/gemini").touch(0o755)
    assert "Recommended" not in init("with no brain")
    (tmp_path / "bin/codex").touch(0o755)
    assert 'kind = "codex"' in init("with")


@pytest.mark.slow
def test_the_interview_makes_a_project_of_an_agents_repository(tmp_path):
    shop, home = make_repository(tmp_path / "shop"), tmp_path / "home"
    (tmp_path / "bin").mkdir(), home.mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    init = Terminal(
        str(BIN / "qm"), "init", "--owner=sam", "--timezone=UTC", cwd=home, env=os.environ | {"PATH": f"{tmp_path}/bin"}
    )
    for question, answer in [
        ("An agent's nick", "ann"),
        ("Its command", "./work"),
        ("Which folder", str(shop)),
        ("Make it a project", "y"),
        ("project's name", ""),
        ("tests it", "make test"),
        *[(question, "") for question in ("it own", "usually take", "Another agent", "hard no", "Quiet", "waking")],
    ]:
        init.until(question)
        init.child.sendline(answer)
    init.until("Made a home")
    roster = tomllib.loads((home / "coop/coop.toml").read_text())
    assert roster["projects"] == {"shop": {"path": str(shop), "target": "main", "check": "shop"}}
    assert roster["members"]["ann"]["project"] == "shop"
