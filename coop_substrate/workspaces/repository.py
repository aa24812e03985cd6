"""Find a project's repository, and look things up in it."""

import os
from dataclasses import dataclass

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.paths import Root
from coop_substrate.roster.projects import Project
from coop_substrate.workspaces.git import Git, readable, require_recent_git


@dataclass(frozen=True)
class Repository:
    top: str  # The owner's checkout.
    common_dir: str
    default_branch: str  # Empty if there is no branch at all.
    remotes: tuple[str, ...]


def describe(path: str | os.PathLike[str]) -> Repository:
    """Describe the repository that `path` is in. Refuse if there is none, or if it has no commit."""
    git = _discover(os.path.abspath(path))
    branches = git.text("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").splitlines()
    if not (branches or git.find("HEAD")):
        raise Refusal("no_commit", f"The repository at {git.work_tree} has no commit yet. Make one first.")
    remotes_default, current = (
        git.run("symbolic-ref", "-q", name, ok=(0, 1)).stdout.strip().removeprefix(prefix)
        for name, prefix in (("refs/remotes/origin/HEAD", "refs/remotes/origin/"), ("HEAD", "refs/heads/"))
    )
    default = next((name for name in (remotes_default, "main", "master", current, *branches) if name in branches), "")
    return Repository(git.work_tree, git.common_dir, default, tuple(git.text("remote").splitlines()))


def open_git(root: Root, project: Project) -> Git:
    """Return git for the owner's checkout."""
    return _discover(project.repository(root))


def target_ref(project: Project) -> str:
    """Return the ref that shows what has landed."""
    if project.land == "push":
        return f"refs/remotes/{project.remote}/{project.target}"
    return f"refs/heads/{project.target}"


def tip(root: Root, project: Project) -> str:
    """Return the target's commit. In a project that pushes, that is the remote's, as last fetched."""
    return target_commit(open_git(root, project), project)


def target_commit(git: Git, project: Project) -> str:
    if commit := git.find(target_ref(project)):
        return commit
    branch = f"{project.remote}/{project.target}" if project.land == "push" else project.target
    raise Refusal(
        "no_target",
        f'The repository of the project "{project.name}" has no branch "{branch}".',
        command_hint=f"Choose another with `qm project set {project.name} --target BRANCH`.",
    )


def known_commit(git: Git, text: str) -> str:
    if text.isprintable() and 0 < len(text) <= 1_000 and not text.startswith("^"):
        name = text if text.startswith(":/") else f"{text}^{{commit}}"  # A search would take the suffix as its text.
        found = git.run("rev-parse", "-q", "--verify", "--end-of-options", name, ok=None)
        if not found.status:
            return found.stdout.strip()
    raise Refusal("unknown_commit", f'"{readable(text[:100])}" names no commit in {git.work_tree}.')


def _discover(path: str) -> Git:
    require_recent_git()
    if not os.path.isdir(path):
        raise Refusal("not_a_repository", f"{path} is not a git repository: there is no such folder.")
    found = Git(path).run(
        "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir", ok=None
    )
    if found.status or len(paths := found.stdout.split("\n")[:-1]) != 3:
        raise Refusal("not_a_repository", f"{path} is not the checkout of a git repository. Git says: {found.words}")
    top, git_dir, common = paths
    return Git(top, git_dir, common).at(top, git_dir)
