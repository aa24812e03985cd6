"""The ignored files that `.worktreeinclude` names are copied into a worktree, and enter nothing that git keeps."""

import pytest
from support.repositories import commit, git, write
from support.worktrees import OneChange

SECRET = "KEY=made-up-for-this-test"


@pytest.fixture
def change(tmp_path):
    made = OneChange(tmp_path, {".worktreeinclude": "key.local\nlink.local\nnotes\n"})
    write(made.repository, {"api/key.local": SECRET, "other.local": "x", "notes": "not ignored"})
    (made.repository / "api/key.local").chmod(0o600)
    (made.repository / "link.local").symlink_to("other.local")
    made.prepare()
    return made


def history(change):
    """Return every version of every file that a ref leads to."""
    return git(change.repository, "log", "-p", "-m", "--glob=refs/*")


def test_only_files_that_are_named_and_ignored_are_copied(change):
    assert git(change.folder, "ls-files", "--others").split() == ["api/key.local", "link.local"]


def test_a_copy_has_its_mode_and_a_link_stays_a_link(change):
    assert (change.folder / "api/key.local").stat().st_mode & 0o777 == 0o600
    assert str((change.folder / "link.local").readlink()) == "other.local"


def test_the_authors_own_worktreeinclude_copies_nothing(change):
    write(change.folder, {".worktreeinclude": "*\n"})
    assert not (change.prepare(purpose="check", commit=change.commit().commit) / "other.local").exists()


def test_nothing_is_copied_through_a_link_that_the_author_has_committed(change, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    write(change.folder, {"api/key.local": None}), (change.folder / "api").rmdir()
    (change.folder / "api").symlink_to(outside)
    change.prepare(purpose="check", commit=change.commit().commit)
    assert list(outside.iterdir()) == []


def stop_ignoring(folder):
    write(folder, {".gitignore": ""})


def stage(folder):
    git(folder, "add", "-f", "api/key.local")


def commit_it(folder):
    stage(folder), commit(folder, {})


def commit_and_delete(folder):
    commit_it(folder), commit(folder, {"api/key.local": None})


def commit_and_reset(folder):
    commit_it(folder), git(folder, "reset", "-q", "HEAD^")


@pytest.mark.parametrize("ending", [OneChange.commit, OneChange.remove])
@pytest.mark.parametrize("mistake", [stop_ignoring, stage, commit_it, commit_and_delete, commit_and_reset])
def test_a_secret_enters_no_commit_or_saved_ref(change, mistake, ending):
    write(change.folder, {"cart.py": "the work"}), mistake(change.folder), ending(change)
    assert (SECRET in history(change), "+the work" in history(change)) == (False, True)


def test_the_copy_stays_in_the_worktree_once_it_is_out_of_the_history(change):
    write(change.folder, {"cart.py": ""}), commit_it(change.folder), change.commit()
    assert (change.folder / "api/key.local").read_text() == SECRET
