"""Copy the ignored files that `.worktreeinclude` names into a worktree, and keep them out of its history."""

import errno
import os
import shutil
import stat
from collections.abc import Sequence

from coop_substrate.system.files import open_plain
from coop_substrate.system.nofollow import Folder
from coop_substrate.workspaces import repository
from coop_substrate.workspaces.git import Git, joined, split
from coop_substrate.workspaces.locked import LockedWorkspace


def find(owners: Git) -> list[str]:
    """List the files in the owner's checkout that match its `.worktreeinclude` and are ignored."""
    patterns = os.path.join(owners.work_tree, ".worktreeinclude")
    if os.path.islink(patterns) or not os.path.isfile(patterns):
        return []
    matching = owners.fields("ls-files", "-z", "--others", "--ignored", f"--exclude-from={patterns}")
    # With "./", a name that starts with a colon is not taken for a pattern. One that ends in "/" is a repository.
    asked = joined(f"./{path}" for path in matching if not path.endswith("/"))
    ignored = owners.run("check-ignore", "-z", "--stdin", stdin=asked, ok=(0, 1))
    return [path.removeprefix("./") for path in split(ignored.stdout)]


def copy(paths: Sequence[str], source: str, destination: str) -> None:
    """Copy files with their modes, and links as links. Nothing is overwritten, or written through a link."""
    for path in paths:
        *parents, name = path.split("/")
        try:
            with Folder.open(source, *parents) as old, Folder.open(destination, *parents, make=True) as new:
                _copy_one(name, old, new)
        except OSError as error:
            if error.errno not in (errno.EEXIST, errno.ENOENT, errno.ELOOP, errno.ENOTDIR):
                raise


def _copy_one(name: str, old: Folder, new: Folder) -> None:
    mode = old.status(name).st_mode
    if stat.S_ISLNK(mode):
        os.symlink(os.readlink(name, dir_fd=old.fd), name, dir_fd=new.fd)
        return
    with (
        open(open_plain(name, dir_fd=old.fd), "rb") as original,
        open(open_plain(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=new.fd), "wb") as duplicate,
    ):
        shutil.copyfileobj(original, duplicate)
        os.fchmod(duplicate.fileno(), mode & 0o777)


class Secrets:
    """The copied files of one worktree, except any that the target tracks."""

    def __init__(self, held: LockedWorkspace) -> None:
        self._git = held.owners
        self.paths = set(held.record.copied)
        names = (held.record.commit, repository.target_ref(held.workspace.project)) if self.paths else ()
        self._public = [commit for name in names if name and (commit := self._git.find(name))]
        for commit in self._public:
            self.paths -= set(self._git.fields("ls-tree", "-r", "-z", "--name-only", commit))

    def removed_from(self, head: str, index: str) -> str:
        """Return `head` with these files taken out of each commit that has one. `index` is a path for scratch use.

        Authors, dates and messages stay, so the same history always gives the same result.
        """
        if not self.paths:
            return head
        git = self._git.with_variables(GIT_INDEX_FILE=index)
        commits = git.text("rev-list", "--reverse", "--topo-order", head, "--not", *self._public).split()
        options = ("--stdin", "-r", "-m", "-z", "--root", "--name-only", "--no-commit-id")
        found = self.paths.intersection(git.fields("diff-tree", *options, stdin="\n".join([*commits, ""])))
        rewritten: dict[str, str] = {}
        for commit in commits if found else ():
            git.run("read-tree", "--no-sparse-checkout", commit)
            git.run("update-index", "--force-remove", "-z", "--stdin", stdin=joined(found))
            rewritten[commit] = _rewrite(git, commit, git.text("write-tree"), rewritten)
        return rewritten.get(head, head)


def _rewrite(git: Git, commit: str, tree: str, rewritten: dict[str, str]) -> str:
    """Copy a commit with another tree, on its rewritten parents. A signature would no longer hold, and is dropped."""
    header, _, message = git.run("cat-file", "commit", commit).stdout.partition("\n\n")
    lines = [f"tree {tree}"]
    for key, _, value in (line.partition(" ") for line in header.split("\n")):
        if key in ("parent", "author", "committer", "encoding"):
            lines.append(f"{key} {rewritten.get(value, value)}")
    return git.text("hash-object", "-t", "commit", "-w", "--stdin", stdin="\n".join([*lines, "", message]))
