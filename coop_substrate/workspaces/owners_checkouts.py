"""Find where a branch is checked out, and move it forward there without disturbing anyone's edits."""

import os
from dataclasses import dataclass

from coop_substrate.formats.errors import Refusal
from coop_substrate.system.files import read_note
from coop_substrate.workspaces.git import Git, listed

# While one of these runs, HEAD is detached, and this file names the branch that it will come back to.
_AWAY_FROM_BRANCH = {
    "rebase-merge/head-name": "rebase",
    "rebase-merge/update-refs": "rebase",
    "rebase-apply/head-name": "rebase",
    "BISECT_START": "bisect",
}
_ON_BRANCH = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "rebase-apply": "`git am`",
}


@dataclass(frozen=True)
class Checkout:
    folder: str
    git_dir: str
    unfinished: str  # The git command that it is in the midst of, if any.


def of(git: Git, ref: str) -> list[Checkout]:
    """List the repository's work trees that are on a branch, or are rebasing or bisecting it."""
    linked = os.path.join(git.common_dir, "worktrees")
    git_dirs = {
        os.path.realpath(
            os.path.join(linked, name, os.path.dirname(read_note(os.path.join(linked, name, "gitdir"))))
        ): (os.path.join(linked, name))
        for name in (os.listdir(linked) if os.path.isdir(linked) else ())
    }
    found = []
    for number, entry in enumerate(git.run("worktree", "list", "--porcelain", "-z").stdout.split("\0\0")[:-1]):
        first, *details = entry.split("\0")
        folder = first.removeprefix("worktree ")
        git_dir = git_dirs.get(os.path.realpath(folder), "") if number else git.common_dir
        if git_dir == git.git_dir:
            folder = git.work_tree  # Git's list is wrong about a checkout whose git dir is kept elsewhere.
        unfinished = _unfinished_command(git_dir, ref, is_on_branch := f"branch {ref}" in details) if git_dir else ""
        if git_dir and (unfinished or is_on_branch):
            found.append(Checkout(folder, git_dir, unfinished))
    return found


def _unfinished_command(git_dir: str, ref: str, is_on_branch: bool) -> str:
    for name, command in _AWAY_FROM_BRANCH.items():
        if {ref, ref.removeprefix("refs/heads/")} & set(read_note(os.path.join(git_dir, name)).split()):
            return command
    found = (command for name, command in _ON_BRANCH.items() if os.path.lexists(os.path.join(git_dir, name)))
    return next(found, "") if is_on_branch else ""


def move_forward(owners: Git, checkouts: list[Checkout], branch: str, old: str, new: str) -> None:
    """Fast-forward a branch together with the files of its checkout. Refuse, saying why, if anything is in the way."""
    checkout, *others = checkouts

    def in_the_way(why: str) -> Refusal:
        return Refusal("checkout_in_the_way", f"{branch} is checked out in {checkout.folder}, {why}")

    if others:
        raise in_the_way(f"and also in {others[0].folder}. Switch one of them to another branch.")
    if checkout.unfinished:
        raise in_the_way(f"where a {checkout.unfinished} is in progress. Finish or abort it.")
    if os.path.islink(checkout.folder) or not os.path.isdir(checkout.folder):
        raise in_the_way("which is missing. Bring it back, or have git forget it with `git worktree prune`.")
    git = owners.at(checkout.folder, checkout.git_dir, {f"branch.{branch}.mergeOptions": ""})
    changed = git.paths_changed(old, new)
    if filtered := git.needing_filters(changed):
        raise in_the_way(
            f"where {listed(filtered)} must go through a filter such as Git LFS, which Quartermaster never runs. "
            f"Run `git merge --ff-only {new}` there yourself."
        )
    # Git itself refuses to overwrite any other edit, but would bring back a file that was deleted.
    deleted = git.fields("diff-files", "-z", "--name-only", "--diff-filter=D", "--ignore-submodules=all")
    if overlap := sorted(set(deleted) & set(changed)):
        raise in_the_way(f"where you have deleted {listed(overlap)}, which this change alters. Commit or undo that.")
    merged = git.run("merge", "--ff-only", "--quiet", "--no-autostash", "--no-overwrite-ignore", new, ok=None)
    if merged.status:
        raise in_the_way(f"and git would not move it forward there:\n{merged.words.removesuffix('Aborting').strip()}")
