"""The host commits whatever an author has left, in whatever state it has left git."""

import os

import pytest
from support.repositories import commit, files_at, git, write
from support.worktrees import OneChange

from coop_substrate.formats.errors import Refusal
from coop_substrate.workspaces import commits


@pytest.fixture
def change(tmp_path):
    (made := OneChange(tmp_path, {"old": "old\n"})).prepare()
    return made


def test_edits_new_files_and_deletions_go_in_and_ignored_files_do_not(change):
    write(change.folder, {"README.md": "Edited", "src/new": "x", "old": None, "build.local": "x"})
    assert change.committed_files() == {"README.md": "Edited", "src/new": "x"}
    assert git(change.folder, "status", "--porcelain") == ""


def test_odd_names_and_modes_are_kept(change):
    names = ["-rf", ":(glob)*", "two\nlines", "caf\udce9", "a b"]
    write(change.folder, dict.fromkeys(names, "#!/bin/sh"))
    assert change.committed_files().keys() == {*names, "old"}
    assert git(change.folder, "ls-tree", "HEAD", "a b").startswith("100755")


def test_the_authors_own_commit_is_the_change_if_nothing_is_left(change):
    own = commit(change.folder, {"new": "x"})
    assert change.commit().commit == own


def test_committing_twice_makes_one_commit(change):
    write(change.folder, {"new": "x"})
    assert change.commit() == change.commit()


def test_work_that_was_undone_again_adds_nothing(change):
    commit(change.folder, {"new": "x"}), write(change.folder, {"new": None})
    assert change.commit() == commits.Committed(change.tip(), change.tip())


def test_a_commit_on_a_detached_head_is_put_on_the_branch(change):
    git(change.folder, "switch", "-q", "--detach")
    own = commit(change.folder, {"new": "x"})
    assert change.commit().commit == git(change.repository, "rev-parse", change.workspace.branch) == own


def test_a_commit_that_the_branch_loses_is_saved(change):
    left_behind = commit(change.folder, {"first try": "x"})
    git(change.folder, "switch", "-q", "--detach", "HEAD^"), write(change.folder, {"second try": "x"})
    assert change.committed_files().keys() == {"old", "second try"}
    assert left_behind in git(change.repository, "rev-list", "--glob=refs/quartermaster/saved")


def test_the_target_is_not_moved_though_the_author_has_switched_to_it(change):
    git(change.repository, "switch", "-qc", "parked"), git(change.folder, "switch", "-q", "main")
    tip, _ = change.tip(), write(change.folder, {"new": "x"})
    assert "new" in change.committed_files()
    assert (change.tip(), git(change.folder, "branch", "--show-current")) == (tip, change.workspace.branch)


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_overlook_goes_in(change, mark):
    git(change.folder, "update-index", mark, "old"), write(change.folder, {"old": "Edited"})
    assert change.committed_files() == {"old": "Edited"}


def test_such_an_edit_can_be_put_on_the_target(change):
    git(change.folder, "update-index", "--skip-worktree", "old"), write(change.folder, {"old": "Edited"})
    assert (change.prepare(onto=commit(change.repository, {"landed": ""})) / "old").read_text() == "Edited"


def test_files_that_the_author_has_left_out_of_a_sparse_checkout_are_not_deleted(change):
    git(change.folder, "sparse-checkout", "set", "--no-cone", "/README.md"), write(change.folder, {"README.md": "New"})
    assert change.committed_files() == change.committed_files() == {"README.md": "New", "old": "old"}


@pytest.mark.parametrize("command", ["merge", "rebase"])
def test_a_half_done_command_loses_no_commit_and_its_conflict_is_named(change, command):
    commit(change.folder, {"old": "Ours\n"}), commit(change.folder, {"later": "x"})
    commit(change.repository, {"old": "Theirs\n"}), git(change.folder, command, "main", check=False)
    committed = change.commit()
    assert (committed.unresolved, files_at(change.repository, committed.commit)["later"]) == (("old",), "x")
    write(change.folder, {"old": "Both\n"})
    assert change.commit().unresolved == ()


def test_unrelated_history_is_refused(change):
    git(change.folder, "switch", "-q", "--orphan", "other"), commit(change.folder, {"new": "x"})
    with pytest.raises(Refusal, match="shares no history"):
        change.commit()


def test_a_file_that_needs_a_filter_is_refused(change):
    git(change.repository, "config", "filter.lfs.required", "true")
    write(change.folder, {".gitattributes": "*.bin filter=lfs\n", "big.bin": "x"})
    with pytest.raises(Refusal, match=r"big\.bin must go through a filter"):
        change.commit()


def test_a_tracked_file_that_has_become_a_pipe_is_refused(change):
    write(change.folder, {"old": None}), os.mkfifo(change.folder / "old")
    with pytest.raises(Refusal, match="old"):
        change.commit()


def test_a_snapshot_shows_the_work_and_changes_nothing(change):
    write(change.folder, {"new": "x"})
    assert "new" in files_at(change.repository, commits.snapshot(change.root, change.workspace).commit)
    assert git(change.folder, "status", "--porcelain") == "?? new"
