"""SIGKILL at each step of making, committing, landing and removing a change: it lands once or not at all, whole."""

import itertools
import os
import shutil
import signal
import subprocess
from functools import partial

import pytest
from support.changes import CHECK, Shop
from support.crashes import forks, is_killed
from support.landing_audit import audit
from support.repositories import commit, git, squash_merge, write

from coop_substrate.workspaces import landing, work
from quartermaster.journal.store import Journal
from quartermaster.landing import checkouts, queue

pytestmark = [pytest.mark.slow, forks]

# A kill at one of these leaves what a kill at the next step would.
READ_ONLY = {"rev-parse", "rev-list", "config", "merge-base", "for-each-ref", "version", "log", "remote", "ls-remote"}
READ_ONLY |= {"ls-files", "ls-tree", "diff-files", "diff-tree", "check-ignore", "cat-file", "grep"}
LEFT_BY_THE_AGENT = {"committed": "one", "tracked": "two", "untracked": "three"}
OWNERS_EDIT = {"README.md": "Half written"}


def die_when(is_time):
    """Have this process kill itself at the first step of whose name `is_time` is true.

    The steps are before and during each program that may write, before each event, before a file or a folder is made,
    replaced or deleted, and once in the midst of deleting a folder's contents.
    """
    deleted_inside = []

    def step(name):
        if is_time(name):
            os.kill(os.getpid(), signal.SIGKILL)

    def start(process, argv, **options):
        name = " ".join(argv[:2]) if argv[0] == "git" else "a command"
        if argv[0] == "git" and argv[1] in READ_ONLY:
            real_start(process, argv, **options)
        else:
            step(f"before {name}"), real_start(process, argv, **options), step(f"during {name}")

    def append(journal, at, stream, actor, data):
        step(f"before the event {data.kind}")
        return real_append(journal, at, stream, actor, data)

    def change(real, path, *arguments, **options):
        if options.get("dir_fd") and real.__name__ in ("unlink", "rmdir"):
            deleted_inside.append(path)
            if len(deleted_inside) == 2:
                step("during a deletion")
        elif os.path.lexists(path) != (real.__name__ == "mkdir") and not str(path).endswith(".lock"):
            deleted_inside.clear()
            step(f"before {real.__name__} {os.path.basename(path)}")
        return real(path, *arguments, **options)

    real_start, subprocess.Popen.__init__ = subprocess.Popen.__init__, start
    real_append, Journal.append = Journal.append, append
    for name in ("replace", "unlink", "mkdir", "rmdir"):
        setattr(os, name, partial(change, getattr(os, name)))


class Scene:
    """A project just before `act`, which is to be killed. `go_on` is what happens after the restart."""

    settings = ()
    landed = 1

    def __init__(self, world):
        self.world, self.shop = world, Shop(world, **dict(self.settings))
        self.repository, self.written = self.shop.repository, {"a-1": LEFT_BY_THE_AGENT}
        commit(self.repository, {".worktreeinclude": "key.local\n"})
        write(self.repository, {"key.local": "A secret", **OWNERS_EDIT})
        world.brakes(running_at_once=1)  # So that the steps come in one order.
        world.ask()
        self.set_up()

    def set_up(self):
        pass

    def work(self):
        """Leave a commit on a detached HEAD, an edit and an untracked file."""
        git(folder := self.shop.folder(), "switch", "-q", "--detach")
        commit(folder, {"committed": "one", "tracked": "at first"}), write(folder, LEFT_BY_THE_AGENT)

    def move_target(self, files):
        (
            write(self.repository, files),
            git(self.repository, "add", *files),
            git(self.repository, "commit", "-qm", "Mine"),
        )

    def act(self):
        assert self.world.qm.tick()["ok"]

    def go_on(self):
        self.act()

    def kill(self, is_time):
        """Kill `act` at a step, restart, and audit. Return whether it came to that step."""
        self.world.qm.close()
        was_killed = is_killed(lambda: (self.world.reopen(), die_when(is_time), self.act()))
        self.world.reopen(), self.go_on()
        remote = self.shop.remote or None
        counts = audit(self.world, self.repository, self.written, check=CHECK, owners_edits=OWNERS_EDIT, remote=remote)
        assert counts["changes landed"] == self.landed
        return was_killed


class Making(Scene):
    settings = (("land", "auto"),)

    def act(self):
        self.shop.folder()

    def go_on(self):
        folder = self.shop.folder()
        assert git(folder, "status", "--porcelain", "--ignored", "--branch").split("\n") == [
            f"## {self.shop.change().branch}",
            "!! key.local",
        ]
        assert (folder / "key.local").read_text() == "A secret"
        self.shop.done("a-1", LEFT_BY_THE_AGENT)


class Committing(Scene):
    def set_up(self):
        self.work(), self.shop.done("a-1", {}, tick=False)

    def go_on(self):
        self.act(), self.world.cli("land", "a-1")
        assert git(self.repository, "log", "--format=%an").split() == ["bee", "owner", "owner", "owner"]


class Landing(Scene):
    """The target has moved, and is checked out. The removal of the workspace follows."""

    def set_up(self):
        self.work(), self.shop.done("a-1", {}), self.move_target({"other": ""})
        self.world.qm.as_owner("land", id="a-1")


class LandingOnAParkedBranch(Landing):
    def set_up(self):
        super().set_up(), git(self.repository, "switch", "-qc", "parked")

    def go_on(self):
        self.act(), git(self.repository, "switch", "-q", "main"), git(self.repository, "branch", "-d", "parked")


class Clashing(Scene):
    """a-1 has landed, and a-2 fails the check only on top of it."""

    def set_up(self):
        self.shop.folder(self.world.ask())
        self.shop.done("a-1", {"left": "", **LEFT_BY_THE_AGENT}), self.shop.done("a-2", {"right": "x"})
        self.written["a-2"] = {"right": "x"}
        self.world.cli("land", "a-1"), self.world.qm.as_owner("land", id="a-2")

    def go_on(self):
        self.act()
        assert self.world.kinds("a-2").count("landing_failed") == 1
        assert [self.shop.terms(row["id"]).redo_of for row in self.world.qm.assignments()["open"]] == ["a-2"]
        self.world.cli("discard", "a-2")


class Reworking(Scene):
    """a-1 was sent back with a conflict, and its files are about to be put on the target."""

    def set_up(self):
        self.work(), self.shop.done("a-1", {".gitignore": "*.local\nours\n"})
        self.move_target({".gitignore": "*.local\ntheirs\n", "other": ""}), self.world.cli("land", "a-1")

    def act(self):
        self.shop.folder("a-2")

    def go_on(self):
        assert (self.shop.folder("a-2") / ".gitignore").read_text().count("<<<<<<<") == 1
        self.shop.done("a-2", {".gitignore": "*.local\n"}), self.world.cli("land", "a-1")
        assert "other" in self.shop.files()


class Pushing(Scene):
    settings = (("remote", True), ("land", "push"), ("check", ""))

    def set_up(self):
        git(self.repository, "push", "-q", "origin", "main")
        self.work(), self.shop.done("a-1", {}, tick=False)

    def go_on(self):
        self.act(), self.act()  # A push that outlived its caller may get in the way of the first.
        assert self.shop.state() == "pushed"
        squash_merge(self.shop.remote, self.shop.change().branch), self.act()


class Discarding(Scene):
    landed = 0

    def set_up(self):
        self.work(), self.world.cli("close", "a-1", "--cancel")


def is_step(number):
    """Count the steps. A program runs on after the kill, so whatever step comes next would repeat that one."""
    steps, earlier = itertools.count(), [""]

    def is_time(name):
        repeats = earlier[-1].startswith("during git") and name.startswith("before")
        earlier.append(name)
        if repeats or next(steps) != number:
            return False
        print(f"Step {number}: {name}", flush=True)
        return True

    return is_time


def named(value):
    return getattr(value, "__name__", None)


@pytest.mark.parametrize(
    ("scene", "step"),
    [
        (Making, "before git worktree"),  # Between making the branch and its folder.
        (Making, "during git read-tree"),
        (Committing, "before git symbolic-ref"),
        (Committing, "before the event checked"),
        (Landing, "during git rebase"),
        (Landing, "before the event landed"),
        (Reworking, "during git read-tree"),
        (Pushing, "before the event pushed"),
        (Discarding, "before rmdir a-1"),
        (Discarding, "before the event workspace_removed"),
    ],
    ids=named,
)
def test_a_kill_at_a_critical_step_loses_and_doubles_nothing(world, scene, step):
    assert scene(world).kill(step.__eq__)


@pytest.mark.lengthy
@pytest.mark.parametrize("scene", [*Scene.__subclasses__(), LandingOnAParkedBranch], ids=named)
def test_a_kill_at_any_step_loses_and_doubles_nothing(world, tmp_path, tmp_path_factory, scene):
    made, before = scene(world), tmp_path_factory.mktemp("before")
    world.qm.close(), shutil.copytree(tmp_path, before, symlinks=True, dirs_exist_ok=True)
    for number in itertools.count():
        if not made.kill(is_step(number)):
            break
        world.qm.close()
        for folder in before.iterdir():
            shutil.rmtree(tmp_path / folder.name), shutil.copytree(folder, tmp_path / folder.name, symlinks=True)
    assert number > 5


def test_a_merge_that_outlives_its_caller_is_waited_for(world, tmp_path):
    scene, real = Landing(world), shutil.which("git")
    shim = f'#!/bin/sh\nif [ "$1" = merge ]; then kill -9 $PPID; sleep 1; fi\nexec {real} "$@"'
    write(tmp_path, {"bin/git": shim})
    ticking = world.start("qm", "tick", env={"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"})
    assert ticking.wait() == -signal.SIGKILL
    scene.act()
    assert audit(world, scene.repository, scene.written, check=CHECK, owners_edits=OWNERS_EDIT)["changes landed"] == 1
    assert git(scene.repository, "reflog", "main").count("Fast-forward") == 1


class TestTheAuditCanFail:
    """Each test breaks the product in one way."""

    def test_work_that_is_removed_unsaved(self, world, monkeypatch):
        monkeypatch.setattr(work.Work, "_add_new_files", lambda *arguments, **options: None)
        with pytest.raises(AssertionError, match=r"saved work of a-1 lost: \[\('untracked'"):
            Discarding(world).kill("before the event workspace_removed".__eq__)

    def test_a_landing_that_is_recorded_before_the_target_has_moved(self, world, monkeypatch):
        scene = Landing(world)
        monkeypatch.setattr(landing, "find_on_target", lambda root, project, tip: "" if tip == unrebased else tip)
        unrebased = scene.shop.change().commit
        with pytest.raises(AssertionError, match="landed commits lost"):
            scene.kill("before git merge".__eq__)

    @pytest.mark.lengthy
    def test_a_landing_that_is_not_recorded(self, world, monkeypatch):
        monkeypatch.setattr(queue, "look_for", lambda *arguments: False)
        with pytest.raises(AssertionError, match="is on the target, and not recorded as landed"):
            Landing(world).kill("during git merge".__eq__)

    @pytest.mark.lengthy
    def test_a_landing_that_is_not_checked_again(self, world, monkeypatch):
        scene, run_check = Clashing(world), checkouts.run_check
        monkeypatch.setattr(checkouts, "run_check", lambda *arguments: run_check(*arguments)._replace(passed=True))
        monkeypatch.setattr(scene, "go_on", scene.act)
        with pytest.raises(AssertionError, match="the target failed its check"):
            scene.kill("during git merge".__eq__)
