"""The host's git runs and follows nothing that an agent could write in its worktree.

Each trap is a script that leaves a file. Each is also shown to be sprung by plain git, so that its test can fail.
"""

import os
import shutil

import pytest
from support.repositories import add_remote, commit, files_at, git, make_repository, write
from support.worktrees import OneChange

from coop_substrate.formats.errors import Refusal
from coop_substrate.workspaces import history, remotes, repository

HOOKS = ("pre-commit", "post-commit", "post-checkout", "post-merge", "post-rewrite", "pre-rebase", "pre-push")
HOOKS += ("reference-transaction", "post-index-change")


@pytest.fixture
def change(tmp_path):
    made = OneChange(tmp_path, {"both": "1\n2\n3\n4\n5\n6\n"})
    made.sprung, made.script = tmp_path / "sprung", f"#!/bin/sh\necho $0 >>{tmp_path}/sprung\n"
    made.prepare()
    return made


def configure(repository, settings):
    for key, value in settings.items():
        git(repository, "config", key, value)


def hooks_in_the_tree(change):
    """The owner's setting, as husky makes it, names a folder that every worktree has its own copy of."""
    write(change.folder, {f".husky/{hook}": change.script for hook in HOOKS})
    configure(change.repository, {"core.hooksPath": ".husky"})


def a_file_monitor_in_the_tree(change):
    write(change.folder, {"watch": change.script}), configure(change.repository, {"core.fsmonitor": "./watch"})


def a_filter(change):
    write(change.folder, {".gitattributes": "* filter=tidy.v1\n"}), write(change.root.path, {"tidy": change.script})
    configure(
        change.repository, {f"filter.tidy.v1.{way}": f"{change.root.path}/tidy; cat" for way in ("clean", "smudge")}
    )


def a_merge_driver(change):
    write(change.folder, {".gitattributes": "* merge=ours\n"}), write(change.root.path, {"merge": change.script})
    configure(change.repository, {"merge.ours.driver": f"{change.root.path}/merge"})


def a_diff_driver(change):
    write(change.folder, {".gitattributes": "* diff=text\n"}), write(change.root.path, {"show": change.script})
    configure(change.repository, {f"diff.text.{way}": f"{change.root.path}/show" for way in ("textconv", "command")})


def _armed_repository(change, path):
    make_repository(path, {"inner": "x"}), write(path, {".git/watch": change.script})
    configure(path, {"core.fsmonitor": f"{path}/.git/watch"})


def a_git_file_that_leads_elsewhere(change):
    _armed_repository(change, decoy := change.folder / "decoy.local")
    write(change.folder, {".git": f"gitdir: {decoy}/.git\n"})


def a_repository_in_place_of_the_git_file(change):
    write(change.folder, {".git": None}), _armed_repository(change, change.folder)


def a_nested_repository(change):
    _armed_repository(change, change.folder / "nested")
    git(change.folder, "-c", "core.fsmonitor=false", "add", "nested")


def a_submodule(change):
    a_nested_repository(change)
    write(change.folder, {".gitmodules": '[submodule "nested"]\npath = nested\nurl = ./nested\nignore = none\n'})


TRAPS = [
    hooks_in_the_tree,
    a_file_monitor_in_the_tree,
    a_filter,
    a_merge_driver,
    a_diff_driver,
    a_git_file_that_leads_elsewhere,
    a_repository_in_place_of_the_git_file,
    a_nested_repository,
    a_submodule,
]


def lay(trap, change):
    """Lay a trap in work that has to be merged with the target's."""
    commit(change.repository, {"both": "one\n2\n3\n4\n5\n6\n"})
    write(change.folder, {"both": "1\n2\n3\n4\n5\nsix\n"}), trap(change)
    assert not change.sprung.exists()


@pytest.mark.slow
@pytest.mark.parametrize("trap", TRAPS)
def test_no_program_is_run_from_the_commit_to_the_removal(change, tmp_path, trap):
    add_remote(change.repository, tmp_path / "remote.git"), lay(trap, change)
    committed = change.commit()
    with history.patch(repository.open_git(change.root, change.project), committed.base, committed.commit) as patch:
        assert patch.read()
    change.land(), remotes.push(change.root, change.workspace, change.tip())
    change.prepare(onto=change.tip()), change.remove()
    assert not change.sprung.exists(), change.sprung.read_text()
    assert files_at(change.repository)["both"] == "one\n2\n3\n4\n5\nsix"


@pytest.mark.parametrize("trap", TRAPS)
def test_plain_git_does_run_it(change, trap):
    lay(trap, change)
    for command in ("status", "diff", "add -A", "commit -m Work", "merge main"):
        git(change.folder, *command.split(), check=False)
    assert change.sprung.exists()


def test_a_program_called_git_in_the_worktree_is_not_run(change, monkeypatch):
    write(change.folder, {"git": change.script})
    monkeypatch.setenv("PATH", f".{os.pathsep}{os.environ['PATH']}"), change.commit()
    assert not change.sprung.exists()


def test_the_files_of_a_nested_repository_are_committed_as_files(change):
    make_repository(change.folder / "nested", {"inner": "x"}), make_repository(change.folder / "nested/deeper")
    assert change.committed_files().keys() == {"both", "nested/inner", "nested/deeper/README.md"}


class TestLinks:
    @pytest.fixture
    def outside(self, tmp_path):
        write(tmp_path, {"outside/file": "The owner's"})
        yield tmp_path / "outside"
        assert {path.name: path.read_text() for path in (tmp_path / "outside").iterdir()} == {"file": "The owner's"}

    def test_one_is_committed_and_removed_as_a_link(self, change, outside):
        (change.folder / "link").symlink_to(outside)
        assert change.committed_files()["link"] == str(outside)
        change.remove()

    def test_one_in_place_of_a_tracked_folder_is_not_read_through(self, change, outside):
        commit(change.folder, {"src/file": "Ours"}), shutil.rmtree(change.folder / "src")
        (change.folder / "src").symlink_to(outside)
        assert change.committed_files().keys() == {"both", "src"}

    def test_one_is_not_written_through_when_the_work_is_put_on_the_target(self, change, outside):
        (change.folder / "src.local").symlink_to(outside)
        write(change.repository, {"src.local/file": "Landed"}), git(change.repository, "add", "-f", "src.local")
        assert (change.prepare(onto=commit(change.repository, {})) / "src.local/file").read_text() == "Landed"

    def test_one_in_place_of_the_git_file_is_not_written_through(self, change, outside):
        write(change.folder, {".git": None}), (change.folder / ".git").symlink_to(outside / "file")
        assert git(change.prepare(), "branch", "--show-current") == change.workspace.branch

    def test_one_in_place_of_the_worktree_is_not_committed_or_removed_through(self, change, outside):
        shutil.rmtree(change.folder), change.folder.symlink_to(outside)
        with pytest.raises(Refusal, match="replaced by a link"):
            change.commit()
        assert "file" not in change.saved_files()
