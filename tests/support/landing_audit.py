"""Judge a project's repository and journal once every change is over. It uses plain git, and none of the product's."""

import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from simulation.receipts import events, none_lost, none_twice

from support.repositories import branches, git


def audit(world, repository, written, *, check, owners_edits=None, remote=None):
    """Return what was counted. `written` has, for each change, the files that only it wrote: {path: one line}.

    Raises AssertionError unless each change is on the target once and recorded so, or is off it and saved; the target
    has always passed `check`; and nothing is left over.
    """
    target, change_of = remote or repository, {id: data["change"] for id, data in events(world.path, "opened")}
    landings = [(change_of[id], data["landed_commit"]) for id, data in events(world.path, "landed")]
    none_twice("recorded as landed", [change for change, _ in landings])
    none_lost("landed commits", [commit for _, commit in landings], git(target, "rev-list", "main").split())
    added = git(target, "log", "--format=", "--name-only", "--no-renames", "--diff-filter=A", "main").split()
    none_twice("added to the target", added)
    landed, saved = (
        dict(landings),
        {change_of[id]: data.get("saved") for id, data in events(world.path, "workspace_removed")},
    )
    for change, files in written.items():
        if change in landed:
            none_lost(f"landed work of {change}", files.items(), _lines(target, "main", files))
        else:
            assert not files.keys() & added, f"{change} is on the target, and not recorded as landed"
            assert saved.get(change), f"the journal does not say where {change} is saved"
            none_lost(f"saved work of {change}", files.items(), _lines(repository, saved[change], files))
    # Between two commits of one change the target may never have stood. Its reflog, if any, has where it did.
    tips = {*landed.values(), *git(target, "rev-list", "--walk-reflogs", "main").split()}
    _check_each(target, tips, check)
    _check_nothing_is_left(world, repository, owners_edits or {})
    world.verify()
    return Counter(
        {
            "changes landed": len(landed),
            "changes discarded and saved": len(written.keys() - landed.keys()),
            "files that agents wrote": sum(map(len, written.values())),
            "positions of the target that passed its check": len(tips),
        }
    )


def _lines(repository, commit, paths):
    return [(path, git(repository, "cat-file", "blob", f"{commit}:{path}", check=False)) for path in paths]


def _check_each(repository, commits, check):
    with tempfile.TemporaryDirectory() as clone:
        git(clone, "clone", "-q", "--shared", "--no-checkout", "--template=", repository, clone)
        for commit in commits:
            git(clone, "checkout", "-q", "--detach", commit)
            ran = subprocess.run(check, shell=True, cwd=clone, capture_output=True, text=True)
            assert not ran.returncode, f"the target failed its check at {commit}: {ran.stdout}"


def _check_nothing_is_left(world, repository, owners_edits):
    status = git(repository, "status", "--porcelain").splitlines()
    assert status == [f" M {path}" for path in owners_edits], f"the owner's checkout is disturbed: {status}"
    assert {path: (repository / path).read_text() for path in owners_edits} == owners_edits, "an owner's edit is lost"
    assert branches(repository) == ["main"], f"branches are left over: {branches(repository)}"
    workspaces = Path(world.home.coop.workspaces)
    left = [*repository.glob(".git/worktrees/*"), *workspaces.glob("*/a-*"), *workspaces.glob("*/.host/*/")]
    assert not left, f"worktrees are left over: {left}"
    git(repository, "fsck", "--no-dangling")
