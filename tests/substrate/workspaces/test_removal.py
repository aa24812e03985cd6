"""Nothing is removed before it is saved, and only what we made is removed."""

import shutil
from datetime import timedelta

import pytest
from support.repositories import branches, commit, files_at, git, make_repository, write
from support.worktrees import OneChange

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.paths import Root
from coop_substrate.system import clock
from coop_substrate.workspaces import removal, worktrees

WORK = {"committed": "one", "README.md": "two", "untracked": "three"}
SAVED = "refs/quartermaster/saved/a-1-0000"


@pytest.fixture
def change(tmp_path):
    """Its author has left a commit on a detached HEAD, an edit and an untracked file."""
    made = OneChange(tmp_path)
    git(made.prepare(), "switch", "-q", "--detach")
    made.detached = commit(made.folder, {"committed": "one"})
    write(made.folder, WORK)
    return made


def test_all_the_work_is_saved_and_nothing_else_is_left(change):
    assert change.saved_files() == WORK
    assert change.detached in git(change.repository, "rev-list", SAVED)
    assert change.refs() == ["refs/heads/main", SAVED]
    assert [path.name for path in change.folder.parent.rglob("a-1*")] == []


def test_a_commit_that_head_has_left_is_saved_too(change):
    git(change.folder, "switch", "-qf", change.workspace.branch)
    assert change.detached in git(change.repository, "rev-list", change.remove())


def test_the_commits_of_a_deleted_folder_are_saved(change):
    shutil.rmtree(change.folder)
    assert change.saved_files() == {"committed": "one"}


def test_a_worktree_that_is_made_again_has_the_saved_work(change):
    change.remove()
    assert {name: (change.prepare() / name).read_text() for name in WORK} == WORK


def test_saving_again_keeps_what_was_saved_before(change):
    first = git(change.repository, "rev-parse", change.remove())
    git(change.prepare(), "reset", "-q", "--hard", "main")
    assert first in git(change.repository, "rev-list", change.remove())


def test_edits_inside_a_submodule_are_saved(tmp_path):
    library, change = make_repository(tmp_path / "library"), OneChange(tmp_path)
    git(change.prepare(), "-c", "protocol.file.allow=always", "submodule", "-q", "add", library, "library")
    write(change.folder, {"library/fix": "x"})
    assert change.saved_files()["library/fix"] == "x"


def test_if_saving_fails_nothing_is_removed(change):
    write(change.repository, {f".git/{SAVED}/in-the-way": change.detached})
    with pytest.raises(Refusal, match="update-ref"):
        change.remove()
    assert {name: (change.folder / name).read_text() for name in WORK} == WORK
    assert change.workspace.branch in branches(change.repository)


def test_the_owners_worktrees_and_the_authors_other_branches_stay(change, tmp_path):
    git(change.repository, "worktree", "add", "-q", "-b", "qm/mine", tmp_path / "unplugged")
    shutil.rmtree(tmp_path / "unplugged"), git(change.folder, "branch", "idea"), change.remove()
    assert branches(change.repository) == ["idea", "main", "qm/mine"]
    assert "unplugged" in git(change.repository, "worktree", "list")


def test_a_branch_that_the_owner_has_checked_out_stays(change):
    git(change.repository, "switch", "-q", change.workspace.branch), change.remove()
    assert change.workspace.branch in branches(change.repository)


def test_a_branch_and_a_folder_that_only_have_our_names_stay(tmp_path):
    change = OneChange(tmp_path)
    git(change.repository, "branch", change.workspace.branch), write(change.folder, {"theirs": "x"})
    assert change.remove() is None
    assert (len(branches(change.repository)), (change.folder / "theirs").exists()) == (2, True)


def test_a_copy_of_the_home_removes_nothing_of_the_original(change, tmp_path):
    shutil.copytree(tmp_path / "home", tmp_path / "copy", symlinks=True)
    (workspace,) = worktrees.existing(copy := Root(tmp_path / "copy/coop"))
    with pytest.raises(Refusal, match="belongs to the home"):
        removal.remove(copy, workspace)
    assert git(change.folder, "rev-parse", "HEAD") == change.detached


class TestExpiry:
    def expire(self, change, days, is_projects=lambda branch: branch == "qm/a-1-0000"):
        removal.expire(change.root, change.project, clock.now() + timedelta(days=days), is_projects)

    @pytest.mark.parametrize(("days", "is_kept"), [(29, True), (31, False)])
    def test_saved_work_is_kept_for_the_projects_time(self, change, days, is_kept):
        change.remove(), self.expire(change, days)
        assert (SAVED in change.refs()) == is_kept

    def test_that_of_a_change_that_was_taken_up_again_stays(self, change):
        change.remove(), change.prepare(), self.expire(change, 31)
        assert "untracked" in files_at(change.repository, SAVED)

    def test_refs_that_are_not_the_projects_stay(self, change):
        change.remove()
        git(change.repository, "update-ref", "refs/quartermaster/notes", "main")
        git(change.repository, "update-ref", "refs/quartermaster/saved/a-1-ffff", "main")
        others = [ref for ref in change.refs() if ref != SAVED]
        self.expire(change, 31)
        assert change.refs() == others
