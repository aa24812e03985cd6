"""Making a worktree, and making it again."""

import os
import shutil

import pytest
from support.repositories import branches, commit, git, write
from support.worktrees import OneChange

from coop_substrate.formats.errors import Refusal
from coop_substrate.workspaces import worktrees


@pytest.fixture
def change(tmp_path):
    return OneChange(tmp_path)


def test_it_starts_from_the_target_and_has_nothing_of_the_owners_checkout(change):
    tip = commit(change.repository, {"landed": ""})
    git(change.repository, "switch", "-qc", "parked"), commit(change.repository, {"parked": ""})
    write(change.repository, {"README.md": "Half written", "untracked": ""})
    assert (git(change.prepare(), "rev-parse", "HEAD"), git(change.folder, "status", "--porcelain")) == (tip, "")


def test_preparing_again_leaves_the_work_alone(change):
    write(change.prepare(), {"README.md": "Edited"}), commit(change.repository, {"later": ""})
    assert git(change.prepare(), "status", "--porcelain") == " M README.md"


def test_it_has_all_the_files_though_the_owners_checkout_is_sparse(tmp_path):
    change = OneChange(tmp_path, {"api/app.py": "", "web/app.js": ""})
    git(change.repository, "sparse-checkout", "set", "api")
    assert (change.prepare() / "web/app.js").exists()
    assert change.commit().commit == change.tip()


def test_a_deleted_folder_comes_back_with_its_detached_commit_and_what_was_staged(change):
    git(folder := change.prepare(), "switch", "-q", "--detach")
    head = commit(folder, {"committed": "one"})
    write(folder, {"staged": "two"}), git(folder, "add", "staged"), shutil.rmtree(folder)
    assert not worktrees.is_ready(change.root, change.workspace)
    assert (git(change.prepare(), "rev-parse", "HEAD"), (folder / "staged").read_text()) == (head, "two")


def test_a_deleted_git_dir_comes_back_and_the_files_stay(change):
    write(change.prepare(), {"README.md": "Edited"}), shutil.rmtree(change.repository / ".git/worktrees")
    assert git(change.prepare(), "status", "--porcelain") == " M README.md"


def test_the_owners_prune_leaves_it_alone(change):
    shutil.rmtree(change.prepare()), git(change.repository, "worktree", "prune")
    assert str(change.folder) in git(change.repository, "worktree", "list")


def test_a_branch_of_that_name_that_we_did_not_make_is_refused(change):
    git(change.repository, "branch", change.workspace.branch)
    with pytest.raises(Refusal, match="did not make it"):
        change.prepare()


def test_a_folder_of_that_name_that_we_did_not_make_is_refused(change):
    write(change.folder, {"theirs": "x"})
    with pytest.raises(Refusal, match="did not make it"):
        change.prepare()
    assert (branches(change.repository), (change.folder / "theirs").read_text()) == (["main"], "x")


@pytest.mark.parametrize("fields", [{"change": "../a-1"}, {"branch": "main"}, {"branch": "qm/../../HEAD"}])
def test_a_name_that_leads_elsewhere_is_refused(change, fields):
    with pytest.raises(Refusal, match="cannot be"):
        change.prepare(**fields)


def test_the_locks_of_a_git_that_was_killed_are_cleared(change):
    git_dir = git(change.prepare(), "rev-parse", "--absolute-git-dir")
    write(git_dir, {"index.lock": "", "HEAD.lock": ""}), write(change.folder, {"new": "x"})
    write(change.repository, {f".git/refs/heads/{change.workspace.branch}.lock": ""})
    assert change.committed_files() == {"new": "x"}


def test_a_half_made_git_dir_of_ours_does_not_stop_another_worktree(change, tmp_path, monkeypatch):
    """Git was killed between creating the file `commondir` and writing it."""
    shim = f"""#!/bin/sh
{shutil.which("git")} "$@" || exit
if [ "$1" = worktree ]; then : >"$(echo "$GIT_COMMON_DIR"/worktrees/*/commondir)"; kill -9 $$; fi"""
    write(tmp_path, {"bin/git": shim})
    with monkeypatch.context() as patch, pytest.raises(Refusal, match="git worktree"):
        patch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}"), change.prepare()
    assert (change.prepare(change="a-2", branch="qm/a-2-0000") / "README.md").exists()
    assert (change.prepare() / "README.md").exists()
