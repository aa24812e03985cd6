"""Write a git dir from which a sandbox can read a worktree's history without being shown the repository.

The real one has the owner's settings, which may hold credentials, and its refs change while a turn runs. This one has
the worktree's HEAD and index, the branches and tags as they are now, and the few settings that say how files are kept.
"""

import json
import os
import shutil

from coop_substrate.roster.paths import Root
from coop_substrate.roster.projects import Workspace
from coop_substrate.system.files import read_note, remove, write_atomic
from coop_substrate.workspaces import worktrees
from coop_substrate.workspaces.git import Git, split
from coop_substrate.workspaces.locked import locked

_KEPT_SETTINGS = r"^(core\.(filemode|symlinks|ignorecase|autocrlf|eol)|extensions\.objectformat)$"
# Git can't refresh a read-only index, so it must not take a file's new owner for an edit and read every file again.
_SETTINGS = {"core.repositoryformatversion": "1", "core.checkstat": "minimal", "core.trustctime": "false"}


def write(root: Root, workspace: Workspace, *, shown_at: str, objects_at: str) -> tuple[str, Git]:
    """Write the git dir of a prepared workspace. Return its path, and git for the owner's checkout.

    In the sandbox it is to be at `shown_at`, and the repository's objects at `objects_at`. Its file `link` is to take
    the place of the worktree's `.git`.
    """
    view = os.path.join(worktrees.state_folder(root, workspace), "git")
    with locked(root, workspace) as held:
        git = held.git
        branch = git.run("symbolic-ref", "-q", "HEAD", ok=(0, 1)).stdout.strip()
        refs = git.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes")
        written = {
            "link": f"gitdir: {shown_at}\n",
            "HEAD": f"ref: {branch}\n" if branch else f"{held.head()}\n",
            "packed-refs": refs.stdout,
            "config": _config(git),
            "objects/info/alternates": f"{objects_at}\n",
        }
        for folder in ("objects/info", "refs", "info"):
            os.makedirs(os.path.join(view, folder), exist_ok=True)
        for name, text in written.items():
            write_atomic(os.path.join(view, name), os.fsencode(text), durable=False)
        copied = dict.fromkeys(("shallow", "info/exclude"), git.common_dir) | {
            name: held.git_dir for name in os.listdir(held.git_dir) if name.partition(".")[0] == "sharedindex"
        }
        for name, folder in (copied | {"index": held.git_dir}).items():
            remove(os.path.join(view, name))
            if os.path.exists(original := os.path.join(folder, name)):
                shutil.copy2(original, os.path.join(view, name))  # With its time, which git relies on for the index.
        return view, held.owners


def borrowed_objects(objects: str) -> list[str]:
    """Return the folders of other repositories' objects that this folder of objects relies on."""
    listed = read_note(os.path.join(objects, "info", "alternates")).splitlines()
    return [path for path in listed if os.path.isabs(path) and os.path.isdir(path)]


def _config(git: Git) -> str:
    found = split(git.run("config", "-z", "--get-regexp", _KEPT_SETTINGS, ok=(0, 1)).stdout)
    settings = {key: value if has_value else "true" for key, has_value, value in (e.partition("\n") for e in found)}
    return "".join(
        "[{}]\n{} = {}\n".format(*key.split("."), json.dumps(value)) for key, value in (settings | _SETTINGS).items()
    )
