"""Rebasing a change, moving the target without harm to the owner's checkout, pushing, and seeing that it has landed."""

import pytest
from support.repositories import add_remote, commit, files_at, git, squash_merge, write
from support.worktrees import OneChange

from coop_substrate.formats.errors import Refusal
from coop_substrate.workspaces import landing, remotes


@pytest.fixture
def change(tmp_path):
    """It edits `edited`, and adds `added` and `forced.local`, which is ignored."""
    made = OneChange(tmp_path, {"edited": "old\n"})
    write(made.prepare(), {"forced.local": "new"}), git(made.folder, "add", "-f", "forced.local")
    made.made = commit(made.folder, {"edited": "new", "added": "new"})
    return made


def fast_forward(change):
    return landing.fast_forward(change.root, change.project, git(change.repository, "rev-parse", "main"), change.made)


def files_in(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


class TestRebasing:
    def test_what_is_on_top_of_the_target_already_is_not_rewritten(self, change):
        assert change.rebase(change.made) == landing.Rebased(change.made, (change.made,))

    def test_a_conflict_names_its_files(self, change):
        commit(change.repository, {"edited": "theirs"})
        assert change.rebase(change.made).conflicts == ("edited",)

    def test_what_was_changed_in_a_merge_commit_is_kept(self, change):
        commit(change.repository, {"first": ""}), git(change.folder, "merge", "--no-commit", "main")
        merged, _ = commit(change.folder, {"fix": "x"}), commit(change.repository, {"second": ""})
        assert {"added", "first", "fix", "second"} <= files_at(change.repository, change.rebase(merged).commit).keys()


class TestTheOwnersCheckout:
    def test_a_clean_one_gets_the_new_files(self, change):
        assert fast_forward(change)
        assert (files_in(change.repository)["added"], git(change.repository, "status", "--porcelain")) == ("new", "")

    def test_unrelated_work_stays_as_it_was(self, change):
        write(change.repository, {"staged": "", "README.md": "Mine", "untracked": ""})
        git(change.repository, "add", "staged")
        before = git(change.repository, "status", "--porcelain")
        assert fast_forward(change)
        assert git(change.repository, "status", "--porcelain") == before

    @pytest.mark.parametrize("is_staged", [False, True])
    @pytest.mark.parametrize(
        "files", [{"edited": "Mine"}, {"edited": None}, {"added": "Mine"}, {"forced.local": "Mine"}]
    )
    def test_overlapping_work_is_named_and_left_alone(self, change, files, is_staged):
        git(change.repository, "config", "merge.autoStash", "true"), write(change.repository, files)
        if is_staged:
            git(change.repository, "add", "-f", *files)
        before = files_in(change.repository), change.tip()
        with pytest.raises(Refusal, match=next(iter(files))):
            fast_forward(change)
        assert (files_in(change.repository), change.tip()) == before

    def test_one_on_another_branch_is_not_touched(self, change):
        git(change.repository, "switch", "-qc", "parked")
        assert fast_forward(change)
        assert "added" not in files_in(change.repository)

    def test_a_linked_worktree_that_has_the_target_moves_forward(self, change, tmp_path):
        git(change.repository, "switch", "-qc", "parked")
        git(change.repository, "worktree", "add", "-q", linked := tmp_path / "linked", "main")
        assert fast_forward(change)
        assert (files_in(linked)["added"], git(linked, "status", "--porcelain")) == ("new", "")

    def test_one_in_the_midst_of_a_rebase_is_waited_for(self, change):
        git(change.repository, "rebase", "--root", "--exec", "false", check=False)
        with pytest.raises(Refusal, match="a rebase is in progress"):
            fast_forward(change)

    def test_its_index_lock_is_never_removed(self, change):
        write(change.repository, {".git/index.lock": ""})
        with pytest.raises(Refusal, match=r"index\.lock"):
            fast_forward(change)

    def test_a_target_that_has_moved_is_not_moved_back(self, change):
        onto, theirs = change.tip(), commit(change.repository, {"theirs": ""})
        assert not landing.fast_forward(change.root, change.project, onto, change.made)
        assert change.tip() == theirs


class TestSeeingItOnTheTarget:
    def find(self, change):
        return landing.find_on_target(change.root, change.project, change.made)

    def test_a_squash_is_found_among_other_commits_and_after_later_edits(self, change):
        commit(change.repository, {"before": ""}), commit(change.repository, {})
        git(change.repository, "merge", "--squash", change.made)
        squashed, _ = commit(change.repository, {}), commit(change.repository, {"edited": "later"})
        assert self.find(change) == squashed

    def test_a_rebased_copy_is_found_at_the_merge_that_brought_it(self, change):
        git(change.repository, "switch", "-qc", "side"), commit(change.repository, {"side": ""})
        git(change.repository, "cherry-pick", change.made), git(change.repository, "switch", "-q", "main")
        git(change.repository, "merge", "--no-ff", "side")
        assert self.find(change) == change.tip()

    def test_a_part_of_it_is_not_enough(self, change):
        commit(change.repository, {"added": "new"})
        assert self.find(change) == ""


class TestPushing:
    @pytest.fixture
    def remote(self, change, tmp_path):
        remote = add_remote(change.repository, tmp_path / "remote.git")
        remotes.push(change.root, change.workspace, change.made)
        return remote

    def test_our_own_push_is_replaced(self, change, remote):
        git(change.folder, "commit", "--amend", "-m", "Again")
        remotes.push(change.root, change.workspace, again := change.commit().commit)
        assert git(remote, "rev-parse", change.workspace.branch) == again

    def test_somebody_elses_commit_on_the_branch_is_not(self, change, remote):
        theirs = squash_merge(remote, "main", change.workspace.branch)
        with pytest.raises(Refusal, match="did not push"):
            remotes.push(change.root, change.workspace, commit(change.folder, {"more": ""}))
        assert git(remote, "rev-parse", change.workspace.branch) == theirs

    def test_the_owners_push_settings_send_nothing_else(self, change, remote):
        git(change.repository, "config", "remote.origin.push", "+refs/*:refs/*")
        git(change.repository, "config", "push.followTags", "true"), git(change.repository, "tag", "-am", "One", "v1")
        remotes.push(change.root, change.workspace, commit(change.folder, {"more": ""}))
        assert git(remote, "for-each-ref", "--format=%(refname:short)").split() == ["main", change.workspace.branch]
