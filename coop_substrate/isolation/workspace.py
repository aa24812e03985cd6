"""What a sandbox in a workspace is shown: the worktree, and read-only history in place of the repository.

Every kind gives such a sandbox mounts and process ids of its own. So one agent's workspaces are kept from each other,
and what runs in there ends with the turn, setup or check that started it.
"""

import os
import stat
from dataclasses import dataclass

from coop_substrate.isolation.sandbox import Mount, no_isolation, run_tool
from coop_substrate.roster.paths import Root
from coop_substrate.roster.projects import Workspace
from coop_substrate.workspaces import git_view


@dataclass(frozen=True)
class WorkspaceAccess:
    mounts: list[Mount]
    hidden: list[str]  # The real paths of the owner's checkout and repository, and of all the workspaces.
    secret: str  # A file of the repository that must not be readable.


def prepare(root: Root, workspace: Workspace, owner: tuple[int, int] | None) -> WorkspaceAccess:
    """Get a prepared workspace ready for a sandbox that runs as `owner`, or else as we do."""
    folder, everyones = workspace.folder(root), os.path.realpath(root.workspaces)
    if not stat.S_ISREG(os.lstat(dot_git := os.path.join(folder, ".git")).st_mode):
        raise no_isolation(f"{dot_git} is no longer the file that git made, so it can't be protected. Move it away")
    # Claude Code asks before every git command, even `git status`, unless the git dir is named `.git`.
    shown_at, objects_at = os.path.join(everyones, ".history", ".git"), os.path.join(everyones, ".git-objects")
    view, owners = git_view.write(root, workspace, shown_at=shown_at, objects_at=objects_at)
    if owner:
        _give(folder, owner)
        _give(view, owner)
    else:
        reclaim(view)
        reclaim(folder)
    objects = os.path.join(owners.common_dir, "objects")
    mounts = [
        Mount(folder, folder, is_writable=True),
        Mount(os.path.join(view, "link"), dot_git),
        Mount(view, shown_at),
        Mount(objects, objects_at),
        *(Mount(path, path) for path in git_view.borrowed_objects(objects)),
    ]
    hidden = [os.path.realpath(path) for path in (owners.work_tree, owners.common_dir, everyones)]
    return WorkspaceAccess(mounts, hidden, os.path.join(owners.common_dir, "config"))


def reclaim(folder: str) -> None:
    """Take a folder back, if an agent's account had it last."""
    if not os.geteuid() and os.lstat(folder).st_uid:
        _give(folder, (0, os.getegid()))


def _give(folder: str, owner: tuple[int, int]) -> None:
    """Give an account a folder's files, and last of all the folder. One with a second name may be another's too."""
    wrong = ("!", "-uid", str(owner[0]), "(", "-type", "d", "-o", "-links", "1", ")")
    change = ("-exec", "chown", "-h", "+{}:+{}".format(*owner), "--", "{}", "+")
    run_tool("find", "-P", folder, "-depth", *wrong, *change, timeout_seconds=600)
