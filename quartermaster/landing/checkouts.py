"""Run a check in a fresh checkout of one commit, so that nothing which the commit lacks can make it pass."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.projects import Workspace
from coop_substrate.runtimes import workspace_commands
from coop_substrate.runtimes.workspace_commands import Ran
from coop_substrate.workspaces import processes, removal, worktrees
from quartermaster.fold import Assignment, body_of
from quartermaster.home.config import Check
from quartermaster.overseer import Overseer

ShouldStop = Callable[[], bool]


class Stopped(Exception):
    """A job was ended before it had a result. It stays due, unless its work has moved on."""


@contextmanager
def fresh(overseer: Overseer, checkout: Workspace) -> Iterator[None]:
    """Make a checkout, in place of any that a crash has left, and remove it afterwards."""
    remove(overseer, checkout)
    try:
        worktrees.prepare(overseer.home.coop, checkout)
        yield
    finally:
        with suppress(Refusal, OSError):  # It goes with the change's workspace, or the owner is told then.
            remove(overseer, checkout)


def remove(overseer: Overseer, workspace: Workspace) -> str | None:
    """End a workspace's processes, and remove it. Return the ref under which its work is saved, if any."""
    processes.end(overseer.home.coop, workspace)
    return removal.remove(overseer.home.coop, workspace)


def check_named(overseer: Overseer, name: str) -> Check:
    if check := overseer.config.checks.get(name):
        return check
    raise Refusal("unknown_check", f"The check {name} is no longer under [checks].")


def run_check(overseer: Overseer, work: Assignment, checkout: Workspace, check: Check, should_stop: ShouldStop) -> Ran:
    """Run the project's setup and then a check, both in the sandbox of the work's agent. Raises Refusal or Stopped."""
    root, author = overseer.home.coop, overseer.roster.find(overseer.roster.current(work.agent))
    if not author:
        raise Refusal("unknown_agent", f"{work.agent} is no longer an agent here, so its check has no sandbox.")
    member, done = replace(author, workspace=checkout), work.closed or work.hold
    assert done
    ran = workspace_commands.set_up(root, member, should_stop)
    if ran and not ran.passed:
        ran = ran._replace(output=f"The project's setup failed, so the check did not run:\n{ran.output}")
    else:
        ran = workspace_commands.run(
            root,
            member,
            check.command,
            timeout=check.timeout,
            stdin=body_of(done.message),
            env={"COOP_TAG": work.id},
            should_stop=should_stop,
        )
    if ran.was_stopped:
        raise Stopped
    return ran
