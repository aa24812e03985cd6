"""Remove a workspace, once its author's work is saved, and drop what has been saved for long enough."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.paths import Root
from coop_substrate.roster.projects import Project, Workspace
from coop_substrate.system import files
from coop_substrate.workspaces import owners_checkouts, records, repository, work
from coop_substrate.workspaces.locked import LockedWorkspace, delete, locked


def remove(root: Root, workspace: Workspace) -> str | None:
    """Save the author's work, then remove the worktree and the branch. Return the ref that has the work, if any.

    If saving fails, refuse and remove nothing. A folder or a branch that we did not make is left alone.
    """
    with locked(root, workspace) as held:
        if held.record.branch == workspace.branch:
            save_and_remove(held)
            files.remove(records.path(root, workspace, ".lock"))
        saved = records.private_ref(workspace, "saved")
        return saved if not workspace.purpose and held.owners.find(saved) else None


def save_and_remove(held: LockedWorkspace) -> None:
    held.refuse_if_another_homes()
    made = records.private_ref(held.workspace, "made")
    is_authors = not held.workspace.purpose
    has_branch = is_authors and bool(held.owners.find(made))
    if not (held.is_recorded or has_branch):
        return
    if not held.is_recorded and os.path.lexists(held.folder):
        raise Refusal("not_ours", f"There is no record that Quartermaster made {held.folder}, so it was left alone.")
    held.clear_stale_locks()
    if held.record.stage != records.REMOVING:
        # In the midst of a move the files are a mixture, and what they were is saved already.
        if is_authors and not held.record.move and (held.has_files or (has_branch and held.head())):
            with work.reading(held) as found:
                found.save()
        held.record.stage = records.REMOVING
        held.write_record()
    delete(held.folder)
    with records.holding(held.root, held.workspace.project, "worktrees") as lock:
        for path in (held.git_dir, records.host_path(held.root, held.workspace.project, held.record.git_name)):
            delete(path)
        if has_branch:
            git = held.owners.holding(lock.descriptors())
            if (tip := git.find(held.branch)) and not owners_checkouts.of(git, held.branch):
                git.run("update-ref", "--no-deref", "-d", held.branch, tip)
            git.run("update-ref", "--no-deref", "-d", made)
    for ending in ("", ".scratch", ".json"):
        delete(records.path(held.root, held.workspace, ending))
    held.forget()


def expire(root: Root, project: Project, now: datetime, is_projects: Callable[[str], bool]) -> None:
    """Drop the refs of saved work and of landings that are older than the project's `keep`.

    Those of a change that still has its branch stay. So do those of a branch that `is_projects` does not know, since
    another project or home may share the repository and keep its work for longer.
    """
    git, oldest = repository.open_git(root, project), (now - project.keep).timestamp()
    listing = git.text("for-each-ref", "--format=%(refname) %(objectname) %(committerdate:unix)", records.REFS)
    deletions: dict[str, list[str]] = defaultdict(list)
    in_use = set()
    for found in re.finditer(rf"(?m)^({records.REFS}/(\w+)/([^/ ]+)\S*) (\w+) (\d+)$", listing):
        ref, kind, name, commit, made_at = found.groups()
        if kind == "made":
            in_use.add(name)
        elif int(made_at) < oldest:
            deletions[name].append(f"delete {ref} {commit}\n")
    if expired := [name for name in deletions.keys() - in_use if is_projects(f"qm/{name}")]:
        git.run("update-ref", "--no-deref", "--stdin", stdin="".join(line for n in expired for line in deletions[n]))
