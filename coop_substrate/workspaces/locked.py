"""A workspace whose lock is held, and the steps on its files that preparing, committing and removing share."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.paths import Root
from coop_substrate.roster.projects import Workspace
from coop_substrate.system import files
from coop_substrate.workspaces import records, repository
from coop_substrate.workspaces.git import Git

# Whatever the owner's checkout does, a worktree has all the files, and each is looked at.
_SETTINGS = dict.fromkeys(
    ("core.sparseCheckout", "core.splitIndex", "core.untrackedCache", "core.ignoreStat", "index.sparse"), "false"
)
_UNFINISHED_COMMANDS = (
    *("rebase-merge", "rebase-apply", "sequencer", "REBASE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"),
    *("MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "AUTO_MERGE"),
)


class LockedWorkspace:
    def __init__(self, root: Root, workspace: Workspace, owners: Git) -> None:
        self.root = root
        self.workspace = workspace
        self.owners = owners  # Git for the owner's checkout, through which refs are read and written.
        self.folder = workspace.folder(root)
        self.branch = records.branch_ref(workspace)
        self.record_path = records.path(root, workspace, ".json")
        stored = records.read(self.record_path)
        self.is_recorded = stored is not None
        self.record = stored or records.Record.new(workspace)

    @property
    def git_dir(self) -> str:
        return os.path.join(self.owners.common_dir, "worktrees", self.record.git_name)

    @cached_property
    def git(self) -> Git:
        """Git for the worktree, whose folder must exist."""
        return self.git_in(self.folder)

    def git_in(self, folder: str) -> Git:
        return self.owners.at(folder, self.git_dir, _SETTINGS)

    @property
    def is_registered(self) -> bool:
        """Whether the repository has the worktree's git dir, with its HEAD and index."""
        return os.path.exists(os.path.join(self.git_dir, "index"))

    @property
    def has_files(self) -> bool:
        """Whether the worktree was completed, and its folder is still there."""
        return self.record.stage == records.READY and is_filled_folder(self.folder)

    def write_record(self) -> None:
        self.record.git_dir = self.git_dir
        records.write(self.record_path, self.record)
        self.is_recorded = True

    def forget(self) -> None:
        """Start again with a new record, once all that the old one named is gone."""
        self.record, self.is_recorded = records.Record.new(self.workspace), False

    def head(self) -> str:
        """Return the commit that the worktree is on, or else its branch's. Return "" if there is neither."""
        own = self.is_registered and self.owners.find(f"worktrees/{self.record.git_name}/HEAD")
        return own or self.owners.find(self.branch)

    def refuse_if_another_homes(self) -> None:
        """Refuse if this home is a copy, and the git dir is in use by the original's worktree."""
        link = files.read_note(os.path.join(self.git_dir, "gitdir"))
        other = os.path.dirname(link)
        is_elsewhere = os.path.realpath(os.path.dirname(other)) != os.path.realpath(os.path.dirname(self.folder))
        if os.path.basename(other) == self.workspace.name and is_elsewhere and os.path.lexists(link):
            raise Refusal("not_ours", f"The workspace {self.workspace.name} belongs to the home that has {other}.")

    def clear_stale_locks(self) -> None:
        """Delete the lock files that a killed git left on what is only ours. Call it only between an agent's turns."""
        refs = [self.branch, *(records.private_ref(self.workspace, kind) for kind in ("made", "saved"))]
        for name in ("index", "HEAD"):
            files.remove(os.path.join(self.git_dir, f"{name}.lock"))
        for ref in () if self.workspace.purpose else refs:
            files.remove(os.path.join(self.owners.common_dir, f"{ref}.lock"))

    def put_branch_at(self, commit: str) -> None:
        """Move the branch and go on it, and forget any rebase or merge that was left half done."""
        self.git.run("update-ref", "-m", "quartermaster", "--no-deref", self.branch, commit)
        self.git.run("symbolic-ref", "HEAD", self.branch)
        for name in _UNFINISHED_COMMANDS:
            delete(os.path.join(self.git_dir, name))

    def move(self, old_tree: str, new_tree: str, head: str) -> None:
        """Replace the files, which are saved and make up `old_tree`, and put the branch at `head`."""
        self.record.move = [old_tree, new_tree, head]
        self.write_record()
        self.finish_move()

    def finish_move(self) -> None:
        if self.record.move:
            old_tree, new_tree, head = self.record.move
            self.git.run("read-tree", "--reset", old_tree)
            self.git.run("read-tree", "--reset", "-u", new_tree)
            self.put_branch_at(head)
            self.record.move = []
            self.write_record()


@contextmanager
def locked(root: Root, workspace: Workspace) -> Iterator[LockedWorkspace]:
    """Hold a workspace's lock. A git command that outlives this process goes on holding it."""
    name = os.path.basename(records.path(root, workspace, ".git"))
    with records.holding(root, workspace.project, name) as lock:
        owners = repository.open_git(root, workspace.project).holding(lock.descriptors())
        held = LockedWorkspace(root, workspace, owners)
        yield held
        lock.release(discard=not held.is_recorded)


def is_filled_folder(path: str) -> bool:
    """Return whether `path` is a folder, not a link to one, and has something in it."""
    try:
        if not stat.S_ISDIR(os.lstat(path).st_mode):
            return False
        with os.scandir(path) as entries:
            return any(entries)
    except FileNotFoundError:
        return False


def delete(path: str) -> None:
    """Delete a file, a link or a whole folder, read-only parts included. No link is followed."""
    if os.path.islink(path) or not os.path.isdir(path):
        files.remove(path)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        os.chmod(path, 0o700)
        for parent, folders, _ in os.walk(path):
            for folder in (os.path.join(parent, name) for name in folders):
                if not os.path.islink(folder):
                    os.chmod(folder, 0o700)
        shutil.rmtree(path)
