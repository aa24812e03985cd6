"""Fetch a project's target, and push a change's branch, with the owner's own settings and credentials.

No lock is handed to these commands, since a credential helper or an ssh connection may stay running after them.
"""

import logging
import threading
import time
from collections.abc import Callable

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.paths import Root
from coop_substrate.roster.projects import Project, Workspace
from coop_substrate.workspaces import records, repository

log = logging.getLogger("coop")

TIME_LIMIT_SECONDS = 120.0
BRIEF_FETCH_SECONDS = 5.0
_POLL_SECONDS = 0.1


def fetch(root: Root, project: Project, lock_seconds: float | None = None) -> None:
    """Bring the target's remote-tracking branch up to date, and nothing else."""
    refspec = f"+refs/heads/{project.target}:refs/remotes/{project.remote}/{project.target}"
    options = ("--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=")
    with records.holding(root, project, "fetch", lock_seconds):
        git = repository.open_git(root, project)
        git.run("fetch", *options, "--", project.remote, refspec, seconds=TIME_LIMIT_SECONDS)


def fetch_briefly(root: Root, project: Project, should_stop: Callable[[], bool]) -> None:
    """Fetch for a caller that can do without. A failure is only logged, and a slow fetch goes on in the background."""

    def try_fetching() -> None:
        try:
            fetch(root, project, BRIEF_FETCH_SECONDS)
        except Refusal as refusal:
            log.warning("New work in %s starts from the last fetch. %s", project.name, refusal.reason)

    (thread := threading.Thread(target=try_fetching, name="fetch", daemon=True)).start()
    deadline = time.monotonic() + BRIEF_FETCH_SECONDS
    while thread.is_alive() and time.monotonic() < deadline and not should_stop():
        thread.join(_POLL_SECONDS)


def push(root: Root, workspace: Workspace, commit: str) -> None:
    """Push `commit` to the change's own branch on the remote. Refuse to replace a commit that we did not push."""
    project, branch = workspace.project, records.branch_ref(workspace)
    git, pushed = repository.open_git(root, project), records.private_ref(workspace, "pushed")
    address = git.text("remote", "get-url", "--push", "--", project.remote)
    listing = git.run("ls-remote", "--", address, branch, seconds=TIME_LIMIT_SECONDS).stdout
    there = next((line.split()[0] for line in listing.splitlines() if line.split()[1] == branch), "")
    if there and not (git.find(f"{pushed}/{there}") or (git.find(there) and git.is_ancestor(there, commit))):
        raise Refusal(
            "not_ours",
            f"{workspace.branch} on {project.remote} is at {there[:12]}, which Quartermaster did not push. "
            "It was left as it is. Merge that branch yourself, or delete it there.",
        )
    git.run("update-ref", "--no-deref", f"{pushed}/{commit}", commit)  # First, in case we die after pushing.
    options = ("--quiet", "--no-follow-tags", "--recurse-submodules=no", f"--force-with-lease={branch}:{there}")
    git.run("push", *options, "--", project.remote, f"{commit}:{branch}", seconds=TIME_LIMIT_SECONDS)
