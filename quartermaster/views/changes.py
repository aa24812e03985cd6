"""What the owner is shown of changes: how each stands, the commits of its diff, and where its files are."""

import os
import shlex
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import counted
from coop_substrate.formats.times import format_duration
from coop_substrate.workspaces import commits, repository, worktrees
from coop_substrate.workspaces.git import Git
from quartermaster.ledger import changes, landing_text, versions
from quartermaster.ledger.changes import OVER, Change, ChangeRow, ChangeState
from quartermaster.ledger.rows import assignment_row
from quartermaster.ledger.steps import as_commands
from quartermaster.overseer import Overseer


class ChangeStatus(ChangeRow):
    target: str | None  # None if its project has been removed.
    position: int | None  # In its project's landing queue, from 1.
    turn: str
    standing: str
    next_step: str | None
    version: str | None


class Span(NamedTuple):
    """The two commits between which a change lies."""

    git: Git
    base: str
    commit: str
    is_committed: bool  # False for the files as they are in the workspace, or were when it was removed.


def statuses(overseer: Overseer, found: list[Change]) -> list[ChangeStatus]:
    """Say how these changes stand, which include all of each queue that they are in. Call it inside a transaction."""
    queues: dict[str, list[Change]] = {}
    for change in changes.in_queue_order(found):
        queues.setdefault(change.project.lower(), []).append(change)
    return [status(overseer, change, queues.get(change.project.lower(), [])) for change in found]


def status(overseer: Overseer, change: Change, queue: list[Change]) -> ChangeStatus:
    """Say how a change stands, given its project's landing queue. Call it inside a transaction."""
    ids = [other.id for other in queue]
    position = ids.index(change.id) + 1 if change.id in ids else None
    turn, standing, next_step = _standing(overseer, change, position)
    return {
        **change.row(),
        "target": change.settings.target if change.settings else None,
        "position": position,
        "turn": turn,
        "standing": standing,
        "next_step": next_step,
        "version": versions.current(overseer.ledger, change.work.id),
    }


def _standing(overseer: Overseer, change: Change, position: int | None) -> tuple[str, str, str | None]:
    """Return whose turn it is, how the change stands, and the owner's next step."""
    work, review = change.work, change.acceptance.review
    if need := landing_text.need_of(change):
        rework = f"its rework {work.id} " * (work.id != change.id)
        return "owner", rework + need.text.removesuffix(f": {change.title}"), as_commands(need.steps)
    if position:
        place = f"behind {counted(position - 1, 'change')}" if position > 1 else "first"
        idle = "" if overseer.home.up_holder() else ", which moves while `qm up` or `qm wait` runs"
        return "overseer", f"is {place} in the landing queue{idle}", None
    if change.state is ChangeState.LANDED:
        return "nobody", landing_text.describe_landed(work), None
    if change.state in OVER:
        return "nobody", "changed nothing" if change.state is ChangeState.UNCHANGED else "discarded", None
    moving = review if review and not review.closed and not work.ruling else work
    row = assignment_row(overseer, moving, overseer.now(), observed=True)
    if change.state is ChangeState.FAILED:
        return "owner", row["standing"], f"qm redo {work.id} TEXT, or qm discard {work.id}"
    whose = f"{'review' if moving is review else 'rework'} {moving.id} ({moving.party}): "
    standing = row["standing"] if moving.closed or moving.id == change.id else whose + row["standing"]
    turn = "overseer" if row["turn"] == "nobody" else row["turn"]
    return turn, standing, row["next_step"] if turn == "owner" else None


def span_of(overseer: Overseer, change: Change) -> Span:
    """Return what to compare in order to see a change. It runs git, so call it outside a transaction."""
    root, workspace = overseer.home.coop, change.workspace()
    git = repository.open_git(root, workspace.project)
    if not (change.commit and change.base):
        if change.work.landing.removed and not _saved_ref(git, change):
            raise _gone(change)
        so_far = commits.snapshot(root, workspace)
        return Span(git, so_far.base, so_far.commit, is_committed=False)
    if git.find(change.commit):
        return Span(git, change.base, change.commit, is_committed=True)
    if (landed := change.work.landing.landed) and landed.commits and (base := git.find(f"{landed.commits[0]}^")):
        return Span(git, base, landed.landed_commit, is_committed=True)
    raise _gone(change)


def _gone(change: Change) -> Refusal:
    why = f"The repository of {change.project} has none of the work of {change.id}."
    return Refusal("work_gone", f"{why} Either there was none, or the time for which it is kept has passed.")


def _saved_ref(git: Git, change: Change) -> str | None:
    """Return the ref that has the work of a removed workspace, unless it has expired."""
    removed = change.work.landing.removed
    return removed.saved if removed and removed.saved and git.find(removed.saved) else None


def folder_of(overseer: Overseer, change: Change) -> str:
    """Return the folder of a change's worktree. If it has none, refuse, and say where its work is."""
    root = overseer.home.coop
    for workspace in worktrees.existing(root):
        is_its_own = workspace.branch == change.branch and not workspace.purpose
        if is_its_own and os.path.isdir(folder := workspace.folder(root)):
            return folder
    if not (change.work.closed or change.work.landing.removed):
        why = f"{change.id} has no workspace yet. It is made when {change.work.party} starts on it."
        raise Refusal("no_workspace", why, id=change.id, saved=None)
    raise _removed(overseer, change)


def _removed(overseer: Overseer, change: Change) -> Refusal:
    removed, said, hint = change.work.landing.removed, [f"{change.id} has no workspace any more."], ""
    saved = removed.saved if removed else None
    if change.state is ChangeState.LANDED:
        said.append(f"It {landing_text.describe_landed(change.work)}.")
    if change.state is ChangeState.UNCHANGED:
        said.append("It changed nothing.")
    if not removed:
        hint = f"See what it has: qm diff {change.id}"
    elif not change.settings:
        said += [f"Its work was saved as {saved}, in the repository that was {change.project}'s."] * bool(saved)
    elif saved := _saved_ref(git := repository.open_git(overseer.home.coop, change.settings), change):
        said.append(f"Its work is saved as {saved}, for {format_duration(change.settings.keep)}.")
        hint = f"To have it as a branch: git -C {shlex.quote(git.work_tree)} branch saved-{change.id} {saved}~1"
    else:
        said.append("Its saved work has expired." if removed.saved else "There was no work to save.")
    return Refusal("no_workspace", " ".join(said), command_hint=hint, id=change.id, saved=saved)
