"""Remove the workspaces of a change that is over, once its work is saved."""

from contextlib import suppress
from datetime import datetime

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.names import OVERSEER, same
from coop_substrate.roster.projects import Project
from coop_substrate.workspaces import removal, worktrees
from quartermaster.dispatch.projects import workspace_kept
from quartermaster.journal.events import WorkspaceKept, WorkspaceRemoved
from quartermaster.landing import checkouts
from quartermaster.ledger import changes
from quartermaster.ledger.changes import OVER, Change, ChangeState
from quartermaster.overseer import Overseer


def is_due(change: Change, now: datetime) -> bool:
    """Return whether a change no longer needs its workspace. Failed work keeps it for a while, for a redo."""
    if change.state is ChangeState.FAILED and change.settings and change.work.closed_at:
        return now - change.work.closed_at > change.settings.keep
    return change.state in OVER


def clear_leftovers(overseer: Overseer, project: Project) -> None:
    """Drop the saved work that has expired, and remove any workspace that was made again after its change was over."""

    def is_projects(branch: str) -> bool:
        with overseer.ledger.reading():
            change = changes.find(overseer, branch.removeprefix("qm/").rpartition("-")[0])
        return bool(change and change.branch == branch and same(change.project, project.name))

    removal.expire(root := overseer.home.coop, project, overseer.now(), is_projects)
    for workspace in (found for found in worktrees.existing(root) if same(found.project.name, project.name)):
        with overseer.ledger.reading():
            change = changes.find(overseer, workspace.change)
        if change and change.branch == workspace.branch and change.work.landing.removed:
            remove_workspaces(overseer, change.id)


def remove_workspaces(overseer: Overseer, id: str) -> None:
    """Save and remove a change's workspace and checkouts, and record that or why it could not be done."""
    with workspace_kept(overseer, id):
        with overseer.ledger.reading():
            change = changes.get(overseer, id)
        if not is_due(change, overseer.now()):
            return
        root = overseer.home.coop
        try:
            found = [workspace for workspace in worktrees.existing(root) if workspace.branch == change.branch]
            saved = [checkouts.remove(overseer, workspace) for workspace in found]
            if change.settings and not any(saved):
                with suppress(Refusal):  # It may have been saved and removed just before a crash.
                    saved.append(removal.remove(root, change.workspace()))
            outcome: WorkspaceRemoved | WorkspaceKept = WorkspaceRemoved(saved=next(filter(None, saved), None))
        except (Refusal, OSError) as error:
            if change.work.landing.kept:
                return
            outcome = WorkspaceKept(reason=refusal_for(error).reason)
        with overseer.ledger.writing():
            overseer.ledger.record(change.work.id, OVERSEER, outcome)
