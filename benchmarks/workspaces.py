"""What do preparing a workspace and landing a change cost beyond git's own work, in a repository of 10,000 files?"""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.measuring import Figure, new_home
from coop_substrate import Room
from coop_substrate.membership.enrol import change_member
from coop_substrate.roster.members import Member
from coop_substrate.runner.preparation import is_ready, make_ready
from quartermaster import Quartermaster
from quartermaster.landing.jobs import Jobs
from quartermaster.ledger import changes
from quartermaster.overseer import Overseer

FOLDERS, FILES_IN_EACH, ROUNDS = 500, 20, 9
_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
# The least that does the same: rebase where a check could run, fast-forward, and remove the worktrees and the branch.
_LAND = """
git worktree add -q --detach ../landing by-hand
git -C ../landing rebase -q main
git merge -q --ff-only "$(git -C ../landing rev-parse HEAD)"
git worktree remove --force ../landing
git worktree remove --force ../by-hand
git branch -qD by-hand
"""


def _shell(folder: Path, script: str) -> None:
    subprocess.run(["/bin/sh", "-ec", script], cwd=folder, check=True)


def _make_repository(path: Path) -> None:
    for folder in range(FOLDERS):
        (package := path / f"part{folder // 20}" / f"package{folder}").mkdir(parents=True)
        for file in range(FILES_IN_EACH):
            (package / f"module{file}.py").write_text(f"value = {folder} * {file}  # A line of code.\n" * 60)
    _shell(path, "git init -qb main; git config user.name owner; git config user.email owner@example.invalid")
    _shell(path, "git config gc.auto 0; git add -A; git commit -qm Start; git gc -q")


def _seconds(action: Callable[[], object]) -> float:
    os.sync()  # So that neither side waits for the disk to take the other's files.
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def _in_turn(number: int, ours: Callable[[], object], plain: Callable[[], object]) -> tuple[float, float]:
    """Time both. Which goes first alternates."""
    taken = {action: _seconds(action) for action in ((ours, plain) if number % 2 else (plain, ours))}
    return taken[ours], taken[plain]


def _figure(what: str, rounds: list[tuple[float, float]], target: float) -> Figure:
    ours, plain = (statistics.median(times) for times in zip(*rounds[1:], strict=True))  # The first only warms up.
    return Figure(what, ours / plain, target, f"{ours * 1000:.0f} ms against {plain * 1000:.0f} ms")


def run(scratch: Path) -> list[Figure]:
    os.environ.update(_SETTINGS)
    _make_repository(repository := scratch / "shop")
    home, preparing, landing = new_home(scratch / "home"), [], []
    with closing(overseer := Overseer(home)):
        qm, room, jobs = Quartermaster(overseer), Room("bee", root=home.coop.path, nick="bee"), Jobs()
        assert qm.as_owner("project_add", name="shop", path=str(repository))["ok"]
        change_member(home.coop, "bee", {"project": "shop"})

        def standing(id: str) -> changes.Change:
            with overseer.ledger.reading():
                return changes.get(overseer, id)

        def land(id: str) -> None:
            assert qm.as_owner("land", id=id)["ok"]
            jobs.run(overseer)

        for number in range(ROUNDS + 1):
            asked = qm.delegate("bee", f"Add file {number}")
            assert asked["ok"]
            workspace = standing(id := asked["id"]).workspace()
            agent = Member("bee", "bee", "command", workspace=workspace)
            prepare = partial(make_ready, home.coop, agent, lambda: False)
            add = partial(_shell, repository, "git worktree add -q -b by-hand ../by-hand main")
            preparing.append(_in_turn(number, prepare, add))
            assert is_ready(home.coop, agent)

            Path(workspace.folder(home.coop), f"ours{number}").write_text("new")
            room.say(f"@quartermaster [{id}] done: written")
            qm.tick()
            _shell(scratch / "by-hand", f"echo new >plain{number}; git add -A; git commit -qm 'Add a file'")
            _shell(repository, f"echo new >owners{number}; git add -A; git commit -qm 'Move the target'")
            landing.append(_in_turn(number, partial(land, id), partial(_shell, repository, _LAND)))
            assert (repository / f"ours{number}").exists() and standing(id).work.landing.removed
    return [
        _figure("Preparing a workspace of 10,000 files, over `git worktree add`", preparing, 1.5),
        _figure("Landing a change and removing its workspace, over a script of git commands", landing, 2),
    ]
