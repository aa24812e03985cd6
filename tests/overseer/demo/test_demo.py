import json
import shutil
import subprocess
from pathlib import Path

import pytest
from support.repositories import files_at, write
from support.world import BIN, eventually

from coop_substrate.formats.errors import Refusal
from quartermaster.demo.terminal import Terminal

pytestmark = pytest.mark.slow
TOUR = ("78498 primes", "chased", "to Celsius or to Kelvin?", "not picked up", "Known agents", "journal verifies")


def demo(*flags):
    ran = subprocess.run(["qm", "demo", *flags], capture_output=True, text=True, timeout=300)
    assert (ran.returncode, ran.stderr) == (0, ""), ran.stdout
    return ran.stdout


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The folder in which the demo makes its own."""
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def test_the_demo_tells_its_whole_story_whatever_the_users_git_settings(scratch, tmp_path, monkeypatch):
    settings = "[commit]\ngpgSign = true\n[gpg]\nprogram = false\n[init]\ndefaultBranch = trunk\n"
    write(user := tmp_path / "user", {".gitconfig": settings, ".config/git/ignore": "*.txt\n"})
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.delenv("GIT_CONFIG_GLOBAL")
    monkeypatch.setenv("GIT_DIR", str(user / "repository"))
    before = sorted(user.rglob("*"))
    output = demo()
    story = ("2 working", "tea.........$3.30", "approved by critic in round 2", "tea costs 3.3000000000000003")
    assert [part for part in (*TOUR, *story) if part not in output] == []
    assert sorted(user.rglob("*")) == before
    assert list(scratch.iterdir()) == []


def test_the_demo_says_why_qm_up_did_not_start_and_plays_nothing(scratch):
    ran = subprocess.run("ulimit -n 50; qm demo", shell=True, capture_output=True, text=True, timeout=100)
    assert (ran.returncode, ran.stdout) == (1, "")
    assert "ulimit" in ran.stderr


def test_a_command_of_the_demo_stops_waiting_when_qm_up_exits(live):
    live.add_program("bee", f"kill -9 $(cat {live.path}/up.pid); sleep 100")
    with (terminal := Terminal(live.home, None)).qm_up():
        eventually(live.home.up_holder)
        (live.path / "up.pid").write_text(str(live.home.up_holder()[0]))
        with pytest.raises(Refusal, match="`qm up` exited -9"):
            terminal.qm("delegate", "bee", "end it", "--wait", "--timeout", "100s")


@pytest.mark.lengthy
def test_without_git_the_demo_shows_the_tour_alone(monkeypatch):
    monkeypatch.setenv("PATH", str(BIN))
    assert not shutil.which("git")
    output = demo()
    assert [part for part in (*TOUR, "qm sweep") if part not in output] == []
    assert "qm goal" not in output


@pytest.mark.lengthy
def test_the_demos_json_lists_the_tour_under_its_old_ids_and_the_kept_home(scratch):
    result = json.loads(demo("--json", "--keep"))
    agents = {row["id"]: row["agent"] for row in result["closed"]}
    assert [agents[id] for id in ("a-1", "a-2", "a-3")] == ["counter", "sieve", "converter"]
    assert [row["id"] for row in result["open"]] == ["a-4"]
    assert files_at(Path(result["home"], "shop"))["menu.txt"].startswith("Welcome to the shop. Everything")


@pytest.mark.lengthy
def test_the_demo_ends_quietly_when_its_reader_leaves(scratch):
    ran = subprocess.run("qm demo | head -3", shell=True, capture_output=True, text=True, timeout=300)
    assert (ran.stderr, list(scratch.iterdir())) == ("", [])
