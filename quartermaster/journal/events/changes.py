"""The events of a change, from its acceptance by a reviewer to the removal of its workspace.

Each is in the stream of the assignment whose close recorded the commit.
"""

from quartermaster.journal.events.base import Payload, WithMessage


class LandOrdered(WithMessage, kind="land_ordered"):
    """The owner approved the landing of this commit."""

    commit: str


class LandingChecked(Payload, kind="landing_checked"):
    """The check passed on `rebased`, which is `commit` replayed on the target at `onto`."""

    commit: str
    onto: str
    rebased: str
    check: str
    command: str = ""
    output: str = ""


class LandingFailed(Payload, kind="landing_failed"):
    """The commit conflicts with the target at `onto`, or `check` failed on the two together."""

    commit: str
    onto: str
    conflicts: tuple[str, ...] = ()
    check: str | None = None
    output: str = ""


class LandingBlocked(Payload, kind="landing_blocked"):
    """Something that is not the author's to fix keeps the commit from landing. It is tried again."""

    commit: str
    code: str
    reason: str


class Pushed(Payload, kind="pushed"):
    """The change was pushed to its branch on a remote, as `pushed_commit`. `trouble` is why `command` then failed."""

    commit: str
    pushed_commit: str
    remote: str
    command: str = ""
    output: str = ""
    trouble: str | None = None


class Landed(Payload, kind="landed"):
    """The target was seen to contain the change. `commits` are those that it added there, ending in `landed_commit`."""

    commit: str
    target: str
    landed_commit: str
    commits: tuple[str, ...] = ()

    def searchable(self) -> str:
        return " ".join(self.commits)


class WorkspaceRemoved(Payload, kind="workspace_removed"):
    """A change's worktree and branch were removed. `saved` is the git ref that has whatever had not landed."""

    saved: str | None = None


class WorkspaceKept(Payload, kind="workspace_kept"):
    """A worktree that is no longer needed could not be saved or removed, so it stays. It is tried again."""

    reason: str
