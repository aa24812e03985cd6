"""Commit an author's work for it, or take a snapshot of the work so far."""

import os
import re
from dataclasses import dataclass

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.paths import Root
from coop_substrate.roster.projects import Workspace
from coop_substrate.workspaces import records, repository, work, worktrees
from coop_substrate.workspaces.git import Git, listed, readable, split
from coop_substrate.workspaces.locked import LockedWorkspace, locked


@dataclass(frozen=True)
class Committed:
    commit: str
    base: str  # Where it leaves the target. It is `commit` exactly if the change adds nothing.
    unresolved: tuple[str, ...] = ()  # The files that had conflicts, and still have their markers.


def commit(root: Root, workspace: Workspace, *, author: str, message: str) -> Committed:
    """Commit all that the author has left, on whatever HEAD is, and put the branch and HEAD there.

    The worktree is prepared first, since its folder may have been deleted or never been needed. What remains of a
    half-done rebase is merged in. A commit that the branch would lose is saved first. A subject that the change has
    used already is marked as a revision.
    """
    if os.path.islink(folder := workspace.folder(root)):
        raise Refusal("workspace_replaced", f"{folder} has been replaced by a link, which is never followed.")
    with worktrees.prepared(root, workspace) as held:
        held.clear_stale_locks()
        _finish_rebase(held)
        with work.reading(held) as found:
            _refuse_filtered_files(held.git, found)
            found.stage()
            committed = _against_target(held, found.commit(_numbered(held, found.head, message), author))
            tips = {found.head, held.git.find(held.branch) or found.head}
            if not all(held.git.is_ancestor(tip, committed.commit) for tip in tips):
                found.save()
            held.put_branch_at(committed.commit)
        return committed


def snapshot(root: Root, workspace: Workspace) -> Committed:
    """Return the author's work so far as a commit on no branch, or as it was saved if the worktree has gone."""
    with locked(root, workspace) as held:
        record = held.record
        is_there = held.is_recorded and record.branch == workspace.branch and record.stage != records.REMOVING
        if is_there and not record.move and held.head():
            with work.reading(held) as found:
                return _against_target(held, found.commit(f"Work in progress on {workspace.change}"))
        latest = held.owners.find(f"{records.private_ref(workspace, 'saved')}^") or held.owners.find(held.branch)
        return _against_target(held, latest or repository.target_commit(held.owners, workspace.project))


def _numbered(held: LockedWorkspace, head: str, message: str) -> str:
    """Put "Revision 2: " or a later number before a message whose subject the commits up to `head` already have."""
    if not head or head == held.record.commit:
        return message
    tip = repository.target_commit(held.owners, held.workspace.project)
    subjects = held.owners.text("rev-list", "--no-commit-header", "--format=%s", head, f"^{tip}").split("\n")
    subject = readable(message).partition("\n")[0].strip()
    count = sum(re.sub(r"^Revision \d+: ", "", earlier) == subject for earlier in subjects)
    return f"Revision {count + 1}: {message}" if count else message


def _finish_rebase(held: LockedWorkspace) -> None:
    """Merge into the files the commits that a half-done rebase has not reached, leaving any conflict markers."""
    heads = ("rebase-merge/orig-head", "rebase-apply/orig-head")
    if not any(os.path.exists(os.path.join(held.git_dir, name)) for name in heads):
        return
    git = held.git
    with work.reading(held) as found:
        ours, theirs = f"{found.save()}^", found.noted(*heads)
        if reached := found.noted("REBASE_HEAD"):
            ours = git.commit_tree(found.tree, [reached], "The rebase so far")
        tree, conflicts = git.merge_trees(ours, theirs)
        found.stage()
        held.record.conflicts = sorted({*held.record.conflicts, *conflicts})
        held.move(found.tree, tree, found.head)


def _refuse_filtered_files(git: Git, found: work.Work) -> None:
    """Refuse to commit as it is a file that git is meant to encrypt, or to store elsewhere."""
    if filtered := git.needing_filters(found.read_from_disk):
        if altered := sorted(set(filtered) & set(git.paths_changed(found.head, found.tree))):
            raise Refusal(
                "needs_filter",
                f"{listed(altered)} must go through a filter such as Git LFS, which Quartermaster never runs. "
                f"Commit that with git in {git.work_tree}, or undo it.",
            )


def _against_target(held: LockedWorkspace, commit: str) -> Committed:
    git, project = held.owners, held.workspace.project
    base = git.merge_base(repository.target_commit(git, project), commit)
    if not base:
        raise Refusal("unrelated_history", f"The work in {held.folder} shares no history with {project.target}.")
    if git.tree_of(commit) == git.tree_of(base):
        return Committed(base, base)
    if not held.record.conflicts:
        return Committed(commit, base)
    search = ("grep", "-z", "-l", "-E", "^(<{7,}|>{7,}) ", commit, "--", *held.record.conflicts)
    marked = split(git.with_variables(GIT_LITERAL_PATHSPECS="1").run(*search, ok=(0, 1)).stdout)
    return Committed(commit, base, tuple(readable(name.partition(":")[2]) for name in marked))
