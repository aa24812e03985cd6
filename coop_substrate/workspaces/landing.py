"""The git side of landing a change: rebase it, mark the result as checked, and move the target forward."""

import json
import os
from dataclasses import dataclass

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.paths import Root
from coop_substrate.roster.projects import Project, Workspace
from coop_substrate.system import files
from coop_substrate.system.state_file import StateFormat
from coop_substrate.workspaces import owners_checkouts, records, repository, worktrees
from coop_substrate.workspaces.git import Git, readable

_MARK = StateFormat(required={"onto": str, "rebased": str}, remedy="Delete that ref, and the check runs again.")
_REBASE = ("--merge", "--no-autosquash", "--no-autostash", "--no-update-refs", "--no-fork-point", "--empty=drop")


@dataclass(frozen=True)
class Rebased:
    commit: str  # Empty if there were conflicts.
    commits: tuple[str, ...]  # What the target would gain, oldest first.
    conflicts: tuple[str, ...] = ()
    output: str = ""


@dataclass(frozen=True)
class Candidate:
    onto: str
    rebased: str
    commits: tuple[str, ...]


def rebase(root: Root, checkout: Workspace, onto: str) -> Rebased:
    """Rebase a checkout's commit on `onto`, and leave the checkout at the result.

    Nothing is rewritten if `onto` is an ancestor already. Otherwise a history with merges becomes one commit, since a
    rebase would drop whatever was changed in them.
    """
    if not checkout.purpose:
        raise ValueError("Only a checkout is rebased, never the author's worktree.")
    with worktrees.prepared(root, checkout) as held:
        git, commit = held.git, held.record.commit
        if git.is_ancestor(onto, commit):
            return Rebased(commit, _commits(git, onto, commit))
        held.record.commit = ""  # So that after a crash it is made afresh.
        held.write_record()
        if git.text("rev-list", "--merges", "-1", f"{onto}..{commit}"):
            git.run("update-ref", "--no-deref", "HEAD", _squashed(git, onto, commit))
        output = git.run("rebase", *_REBASE, onto, ok=None)
        if output.status:
            unmerged = {entry.partition("\t")[2] for entry in git.fields("ls-files", "-z", "--unmerged")}
            if not unmerged:
                raise git.failure("rebase", output)
            said = (line for line in readable(output.stdout).splitlines() if line.startswith("CONFLICT"))
            return Rebased("", (), tuple(sorted(map(readable, unmerged))), "\n".join(said))
        held.record.commit = git.find("HEAD")
        held.write_record()
        return Rebased(held.record.commit, _commits(git, onto, held.record.commit))


def mark_checked(root: Root, workspace: Workspace, commit: str, onto: str, rebased: str) -> None:
    """Note in the repository that `commit`, rebased on `onto` as `rebased`, has passed the check."""
    ref = _mark_ref(workspace, commit)
    with records.holding(root, workspace.project, "landing") as lock:
        git = repository.open_git(root, workspace.project).holding(lock.descriptors())
        note = json.dumps(_MARK.stamp({"onto": onto, "rebased": rebased}))
        mark = git.commit_tree(f"{rebased}^{{tree}}", [rebased, commit], f"Checked {workspace.change}\n\n{note}")
        files.remove(os.path.join(git.common_dir, f"{ref}.lock"))  # Left by a git that was killed.
        git.run("update-ref", "--no-deref", ref, mark)


def checked(root: Root, workspace: Workspace, commit: str) -> Candidate | None:
    """Return what `mark_checked` last noted about `commit`, if anything. Waits for a landing under way."""
    ref = _mark_ref(workspace, commit)
    with records.holding(root, workspace.project, "landing"):
        git = repository.open_git(root, workspace.project)
        if not (note := git.text("for-each-ref", "--format=%(contents:body)", ref)):
            return None
        mark = _MARK.parse(note, ref)
        return Candidate(mark["onto"], mark["rebased"], _commits(git, mark["onto"], mark["rebased"]))


def fast_forward(root: Root, project: Project, onto: str, rebased: str) -> bool:
    """Move the target from `onto` to `rebased`, with any checkout of it. Return whether it holds `rebased`.

    That is False if the target has moved elsewhere. Refuse, naming the files, if a checkout is in the way.
    """
    ref = f"refs/heads/{project.target}"
    with records.holding(root, project, "landing") as lock:
        git = repository.open_git(root, project).holding(lock.descriptors())
        if not git.is_ancestor(onto, rebased):
            raise Refusal("not_a_fast_forward", f"{rebased} does not build on {onto}, and a target is never forced.")
        with records.holding(root, project, "worktrees"):
            checkouts = owners_checkouts.of(git, ref)
        if git.find(ref) == onto != rebased:
            try:
                if checkouts:
                    owners_checkouts.move_forward(git, checkouts, project.target, onto, rebased)
                else:
                    git.run("update-ref", "-m", "quartermaster: fast-forward", ref, rebased, onto)
            except Refusal:
                if git.find(ref) == onto:
                    raise
        return git.is_ancestor(rebased, ref)


def find_on_target(root: Root, project: Project, commit: str) -> str:
    """Return the target's commit by which it holds `commit`, or "" if it does not.

    That is `commit` itself if it is an ancestor. Otherwise it is the first to which merging `commit` would add nothing,
    as after a squash or a rebase.
    """
    git = repository.open_git(root, project)
    tip = repository.target_commit(git, project)
    if (base := git.merge_base(commit, tip)) in (commit, ""):
        return base
    for candidate in _touching(git, set(git.paths_changed(base, commit)), base, tip) if base != tip else ():
        if git.merge_trees(candidate, commit) == (git.tree_of(candidate), []):
            return candidate
    return ""


def _touching(git: Git, paths: set[str], base: str, tip: str) -> list[str]:
    """List the commits that the target has been at since `base`, and that changed one of `paths`, oldest first."""
    history = git.text("rev-list", "--first-parent", "--reverse", "--parents", f"{base}..{tip}").splitlines()
    pairs = "".join(" ".join(line.split()[:2]) + "\n" for line in history)
    # For each commit, git lists its id and then, for each file, a field that starts with a colon and the path.
    fields = iter(git.fields("diff-tree", "--stdin", "-r", "-z", "--raw", "--ignore-submodules=none", stdin=pairs))
    touching, commit = [], ""
    for field in fields:
        if not field.startswith(":"):
            commit = field
        elif next(fields) in paths:
            touching.append(commit)
    return list(dict.fromkeys(touching))


def _mark_ref(workspace: Workspace, commit: str) -> str:
    return f"{records.private_ref(workspace, 'checked')}/{commit}"


def _commits(git: Git, onto: str, rebased: str) -> tuple[str, ...]:
    return tuple(git.text("rev-list", "--reverse", "--topo-order", f"{onto}..{rebased}").split())


def _squashed(git: Git, onto: str, commit: str) -> str:
    author = git.text("log", "-1", "--format=%an", commit)
    messages = git.text("log", "--reverse", "--first-parent", "--format=%B", f"{onto}..{commit}")
    return git.commit_tree(f"{commit}^{{tree}}", [git.merge_base(onto, commit)], messages, author)
