"""Projects, which are the git repositories that agents work on, and the workspaces in which they do."""

import os
from dataclasses import dataclass
from datetime import timedelta

from coop_substrate.roster.paths import Root

LANDING_MODES = ("ask", "auto", "push")


@dataclass(frozen=True)
class Project:
    """One project's settings, from its [projects.NAME] table."""

    name: str
    path: str
    target: str = "main"
    setup: str = ""
    setup_timeout: timedelta = timedelta(minutes=10)
    check: str = ""  # The name of one of the owner's [checks].
    reviewer: str = ""
    land: str = "ask"
    remote: str = "origin"
    after_push: str = ""
    keep: timedelta = timedelta(days=30)  # How long the work of a removed workspace stays saved.

    def repository(self, root: Root) -> str:
        """Return the path of the owner's checkout. A relative `path` starts at the folder above COOP_ROOT."""
        return os.path.normpath(os.path.join(os.path.dirname(root.path), os.path.expanduser(self.path)))


@dataclass(frozen=True)
class Workspace:
    """A git worktree that belongs to one change. Creating one of these touches no file.

    The author's is on the change's branch. Any other is a detached checkout of one commit, and is never saved.
    """

    project: Project
    change: str  # The id of its first assignment.
    branch: str
    purpose: str = ""  # Empty for the author's. Else review, check or landing.
    commit: str = ""  # What a checkout holds.
    onto: str = ""  # A commit of the target, on which the author is to go on after a failed landing.

    @property
    def name(self) -> str:
        return f"{self.change}-{self.purpose}" if self.purpose else self.change

    def folder(self, root: Root) -> str:
        return os.path.join(root.workspaces, self.project.name.lower(), self.name)
