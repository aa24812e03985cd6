"""What the host keeps about each workspace: a record beside the worktrees, and refs in the repository.

In `workspaces/PROJECT/.host/`, `NAME.json` is the record, written before anything else is made and deleted last.
`NAME/` is the state folder of the present build, and the locks are there too.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.roster.paths import Root
from coop_substrate.roster.projects import Project, Workspace
from coop_substrate.system.files import Lock, held_too_long, write_atomic
from coop_substrate.system.state_file import NUMBER, StateFormat
from coop_substrate.workspaces.git import TIME_LIMIT_SECONDS

HOST_FOLDER = ".host"
GIT_NAME_PREFIX = "qm-"
REFS = "refs/quartermaster"
BUILDING, READY, REMOVING = "building", "ready", "removing"

_NAME = re.compile(r"\w[\w-]{0,99}", re.ASCII)
_FORMAT = StateFormat(
    required={
        **dict.fromkeys(("project", "path", "target", "land", "remote", "change", "branch", "purpose"), str),
        **dict.fromkeys(("git_name", "git_dir", "stage", "commit", "onto"), str),
        **dict.fromkeys(("copied", "conflicts", "move"), list),
        "keep_seconds": NUMBER,
    },
    remedy="Copy what you need from the worktree of that name, then delete the worktree and this file.",
)


@dataclass
class Record:
    # Enough of the workspace to remove it once its project has gone from the settings.
    project: str
    path: str
    target: str
    land: str
    remote: str
    keep_seconds: float
    change: str
    branch: str
    purpose: str

    git_name: str  # The name of its git dir, under `worktrees/` in the repository. No other has it.
    git_dir: str = ""  # Where that was when last seen.
    stage: str = BUILDING
    commit: str = ""  # What a checkout holds, or where the author's work started.
    onto: str = ""  # The last commit that the work was put on.
    copied: list[str] = field(default_factory=list)  # The files from .worktreeinclude.
    conflicts: list[str] = field(default_factory=list)  # The files in which conflict markers may be left.
    move: list[str] = field(default_factory=list)  # While its files are being replaced: old tree, new tree, new HEAD.

    @classmethod
    def new(cls, workspace: Workspace) -> "Record":
        project = workspace.project
        return cls(
            *(project.name, project.path, project.target, project.land, project.remote, project.keep.total_seconds()),
            *(workspace.change, workspace.branch, workspace.purpose),
            git_name=f"{GIT_NAME_PREFIX}{workspace.name}-{os.urandom(4).hex()}",
        )


def host_path(root: Root, project: Project, *parts: str) -> str:
    return os.path.join(root.workspaces, project.name.lower(), HOST_FOLDER, *parts)


def path(root: Root, workspace: Workspace, ending: str = "") -> str:
    """Return the path of one of the host's files about a workspace. Refuse a name that could lead elsewhere."""
    if not _NAME.fullmatch(workspace.name):
        raise Refusal("bad_workspace", f'"{workspace.name[:100]}" cannot be the name of a workspace.')
    return host_path(root, workspace.project, workspace.name + ending)


def branch_ref(workspace: Workspace) -> str:
    """Return the ref of the change's branch. Refuse a name that is not one of ours."""
    prefix, _, name = workspace.branch.partition("/")
    if prefix != "qm" or not _NAME.fullmatch(name) or workspace.branch == workspace.project.target:
        raise Refusal("bad_workspace", f'"{workspace.branch[:100]}" cannot be the branch of a change.')
    return f"refs/heads/{workspace.branch}"


def private_ref(workspace: Workspace, kind: str) -> str:
    """Return the name of a ref about this change. `kind` is made, saved, checked or pushed."""
    return f"{REFS}/{kind}/{branch_ref(workspace).rpartition('/')[2]}"


def read(file: str) -> Record | None:
    return Record(**fields) if (fields := _FORMAT.read(file)) else None


def write(file: str, record: Record) -> None:
    _FORMAT.write(file, asdict(record), mode=0o600)


def make_host_folder(root: Root, project: Project) -> None:
    os.makedirs(host_path(root, project), mode=0o700, exist_ok=True)
    if not os.path.exists(ignore := os.path.join(root.workspaces, ".gitignore")):
        write_atomic(ignore, "*\n")  # The home may itself be in a repository.


@contextmanager
def holding(root: Root, project: Project, name: str, seconds: float | None = None) -> Iterator[Lock]:
    """Hold one of a project's locks, waiting `seconds` or as long as a git command may take. Raises only Refusal."""
    lock = Lock(host_path(root, project, f"{name}.lock"))
    try:
        make_host_folder(root, project)
        if not lock.acquire(seconds or TIME_LIMIT_SECONDS):
            raise held_too_long(lock.path)
        yield lock
    except OSError as error:
        raise refusal_for(error) from error
    finally:
        lock.release()
