"""Make a clone with no files whose current branch is one that was just pushed, which a forge's CLI needs."""

import os

from coop_substrate.roster.paths import Root
from coop_substrate.roster.projects import Workspace
from coop_substrate.workspaces import repository
from coop_substrate.workspaces.git import Git


def make(root: Root, workspace: Workspace, pushed: str, folder: str) -> None:
    """Make it in an empty folder. It borrows the repository's objects, so it is only for use at once."""
    project, branch, owners = workspace.project, workspace.branch, repository.open_git(root, workspace.project)
    options = ("--quiet", "--shared", "--no-checkout", "--template=", "--origin", project.remote)
    Git(folder).run("clone", *options, "--", owners.common_dir, folder)
    git = Git(folder, git_dir := os.path.join(folder, ".git"), git_dir)
    git.run("remote", "set-url", "--", project.remote, owners.text("remote", "get-url", "--", project.remote))
    for name, commit in ((branch, pushed), (project.target, repository.target_commit(owners, project))):
        git.run("update-ref", f"refs/heads/{name}", commit)
        git.run("update-ref", f"refs/remotes/{project.remote}/{name}", commit)
    git.run("symbolic-ref", "HEAD", f"refs/heads/{branch}")
    git.run("branch", "--quiet", f"--set-upstream-to={project.remote}/{branch}")
