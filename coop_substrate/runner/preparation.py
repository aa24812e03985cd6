"""Make a workspace ready for an agent: build it, and run the project's setup in it."""

import threading
from collections.abc import Callable
from dataclasses import replace

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.inbox import Inbox
from coop_substrate.roster.members import Member
from coop_substrate.roster.paths import Root
from coop_substrate.runtimes import workspace_commands
from coop_substrate.system.stopwatch import Stopwatch
from coop_substrate.workspaces import ports, remotes, worktrees

_LOCK_POLL_SECONDS = 0.2
_STOPPED = "the preparation of its workspace was stopped"


def in_workspace(inbox: Inbox, member: Member, tag: str) -> Member:
    """Return the member as it works on this assignment: in its workspace, if it has one. Refuses an unknown project."""
    assert inbox.rooms.roster is not None
    head = inbox.head(tag)
    return replace(member, workspace=inbox.rooms.roster.workspace_for(head.terms if head else None))


def is_ready(root: Root, member: Member) -> bool:
    """Return whether `make_ready` has nothing to do. So it is for a member that has no workspace."""
    if not (workspace := member.workspace):
        return True
    is_built = worktrees.is_ready(root, workspace) and bool(ports.given(root, workspace))
    return is_built and workspace_commands.is_set_up(root, member)


def make_ready(root: Root, member: Member, should_stop: Callable[[], bool]) -> str:
    """Build and set up the member's workspace, as far as that is still to do. Return why it is not ready, or "".

    It first waits for whoever else has the workspace's lock, as the overseer has while it commits or removes.
    """
    assert member.workspace is not None
    try:
        lock = worktrees.lock(root, member.workspace)
        while not lock.acquire(_LOCK_POLL_SECONDS, holder=member.nick):
            if should_stop():
                return _STOPPED
        try:
            if member.workspace.project.land == "push" and worktrees.is_new(root, member.workspace):
                remotes.fetch_briefly(root, member.workspace.project, should_stop)
            worktrees.prepare(root, member.workspace)
            ports.first(root, member.workspace)  # So that the briefing can name them.
            ran = None if should_stop() else workspace_commands.set_up(root, member, should_stop)
        finally:
            lock.release()
    except (Refusal, OSError) as error:
        return f"its workspace could not be prepared: {refusal_for(error).reason}"
    if should_stop():
        return _STOPPED
    return f"the setup of {member.workspace.project.name} failed:\n{ran.output}" if ran and not ran.passed else ""


class Preparation:
    """One call of `make_ready`, on a thread of its own. `wake` is called from there when it is over."""

    def __init__(self, root: Root, member: Member, *, tag: str, turn_id: str, wake: Callable[[], None]) -> None:
        self.member = member
        self.tag = tag
        self.turn_id = turn_id  # By which the brakes count it as a running turn.
        self.trouble = "its workspace could not be prepared; the runner's log says why"
        self.is_over = self.was_stopped = False
        self.stopwatch = Stopwatch()
        self._thread = threading.Thread(target=self._run, args=(root, wake), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Have the setup ended, or not begun. A git command that is under way runs to its end."""
        self.was_stopped = True

    def join(self) -> None:
        self._thread.join()

    def _run(self, root: Root, wake: Callable[[], None]) -> None:
        try:
            self.trouble = make_ready(root, self.member, lambda: self.was_stopped)
        finally:
            self.is_over = True
            wake()
