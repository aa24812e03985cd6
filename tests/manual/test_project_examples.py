"""The manual's examples of projects, run as they are written."""

import os
import re
import shlex
import sys

import pytest
from support.changes import Shop
from support.manual_examples import example
from support.repositories import add_remote, files_at, make_repository, write
from support.world import REPO, World, eventually

from coop_substrate.runner.nick_lock import runner_holder

pytestmark = pytest.mark.slow

_VARYING = r"\b[0-9a-f]{10,}\b|(?<=a-\d-)[0-9a-f]{4}|\d{4}-\d\d-\d\d at \d\d:\d\d|(?<=event )\d+"


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    """A home at ~/fleet, and a repository at ~/src/shop. `claude` is the stand-in, and `make` passes."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    stand_in = shlex.join([sys.executable, "-S", str(REPO / "tests/support/live_cli.py"), "claude"])
    write(tmp_path / "bin", {"claude": f'#!/bin/sh\nexec {stand_in} "$@"', "make": "#!/bin/sh\n"})
    make_repository(tmp_path / "src/shop", {"prices.txt": "tea 3\ncake 4\n"})
    with World(tmp_path / "fleet", stopped_clock=False) as made:
        yield made


def check_transcript(home, transcript, replacing, before={}):  # noqa: B006
    """Run each command of a transcript, and compare all that is printed, but for commits and times.

    `before` has what to do first, by the name of a command.
    """
    shown = ""
    for command in re.findall(r"(?m)^\$ (.*)", transcript):
        before.get(command.split()[1], str)()
        shown += f"$ {command}\n" + home.run("sh", "-c", f"{command} 2>&1; true", cwd=home.path).stdout
    assert re.sub(_VARYING, "…", shown.replace(*replacing)) == re.sub(_VARYING, "…", transcript)


def test_from_a_request_to_main_and_back(fleet, tmp_path):
    fleet.set_steps("coder", [{"run": "echo pie 5 >> prices.txt"}, "[a-1] done: Pie is on the menu, at 5."])
    server = fleet.up()
    before = {
        "delegate": lambda: eventually(lambda: runner_holder(fleet.home.coop, "coder")),
        "land": lambda: (server.terminate(), server.wait(30)),  # So that, as on a terminal, it prints the outcome.
    }
    check_transcript(fleet, example("projects", "$ qm project add"), (str(tmp_path), "/home/sam"), before)
    assert (tmp_path / "src/shop/prices.txt").read_text() == "tea 3\ncake 4\npie 5\n"
    check_transcript(fleet, example("projects", "$ qm why"), (str(tmp_path), "/home/sam"))


def test_the_readmes_first_change_reaches_main(fleet, tmp_path):
    fleet.set_steps("coder", [{"run": "echo 1.0 > VERSION"}, "[a-1] done: Added."])
    # The fixture has made the folder. `--wait` exits with 3, since the change then needs the owner.
    script = example("README", "mkdir ~/fleet").replace("mkdir", "mkdir -p").replace("--wait", "--wait || [ $? = 3 ]")
    try:
        fleet.run("sh", "-ec", script + "qm wait a-1")
    finally:
        fleet.cli("down")
    assert files_at(tmp_path / "src/shop")["VERSION"] == "1.0"


def test_the_settings(fleet, tmp_path):
    add_remote(tmp_path / "src/shop", tmp_path / "shop.git")
    fleet.cli("project", "add", "shop", "~/src/shop")
    fleet.run("sh", "-ec", example("projects", "qm agent add rev") + example("projects", "qm project set"))
    (row,) = fleet.json("project", "list")["projects"]
    assert (row["reviewer"], row["setup"], row["land"], row["after_push"]) == (
        "rev",
        "npm ci",
        "push",
        "gh pr create --fill",
    )


@pytest.mark.parametrize("saved_as", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["LF", "BOM, CRLF"])
def test_the_ignored_files_that_are_named_are_copied(shop, saved_as):
    names = [".env", "config/db.local", "other.local"]
    patterns = saved_as(example("projects", ".env"))
    write(shop.repository, {".gitignore": ".env\n*.local\n", ".worktreeinclude": patterns} | dict.fromkeys(names, ""))
    folder = shop.folder(shop.world.ask())
    assert [name for name in names if (folder / name).exists()] == names[:2]


def test_saved_work_is_recovered_as_the_refusal_says(live):
    live.add("bee")
    shop = Shop(live)
    live.ask(), write(shop.folder(live.ask()), {"draft.txt": "half\n"})
    check_transcript(live, example("projects", "$ qm discard"), (str(shop.repository), "/home/sam/src/shop"))
    live.run("sh", "-ec", live.json("workspace", "a-2", status=1)["reason"].partition("as a branch: ")[2])
    assert files_at(shop.repository, "saved-a-2")["draft.txt"] == "half"


def test_an_attached_agent_finds_its_workspace_in_the_folder_that_it_was_allowed(fleet, tmp_path):
    fleet.cli("project", "add", "shop", "~/src/shop")
    fleet.add("pair", project="shop"), fleet.ask(agent="pair")
    script = example("attached", "cd ").replace("a-7", "a-1") + "pwd; git branch --show-current"
    folder, branch = fleet.run("sh", "-ec", script, nick="pair").stdout.split()
    echoing = 'claude() { echo "$2"; }; codex() { echo "$2"; }\n' + example("attached", "claude --add-dir")
    assert {f"{allowed}/shop/a-1" for allowed in fleet.run("sh", "-ec", echoing).stdout.split()} == {folder}
    assert branch.startswith("qm/a-1-")
