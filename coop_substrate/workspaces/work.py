"""Read an author's work into git objects, and save it under a ref. Its files and HEAD are not changed."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from coop_substrate.system.files import read_note
from coop_substrate.workspaces import records
from coop_substrate.workspaces.git import HOST_NAME, Git, joined, split
from coop_substrate.workspaces.included_files import Secrets
from coop_substrate.workspaces.locked import LockedWorkspace, delete

_GITLINK, _ABSENT = "160000", "000000"
# Git only warns of these, and goes on without the files.
_FILES_LEFT_OUT = ("could not open directory", "Ignoring path")


class Work:
    """What an author has done: its commits, and a tree of its tracked and untracked files.

    `git add` is not used, because it runs git inside any submodule, under that repository's own settings.
    """

    def __init__(self, held: LockedWorkspace, scratch: str) -> None:
        self._held = held
        self._scratch = scratch
        self._secrets = Secrets(held)
        self._index = os.path.join(scratch, "index")  # Holds `tree`.
        self.head = self._without_secrets(held.head() or held.record.commit)
        self._unmerged: list[str] = []
        self.read_from_disk: list[str] = []
        self._submodules: dict[str, str] = {}
        git = held.git if held.has_files else held.git_in(scratch) if held.is_registered else held.owners
        self._git = git.with_variables(GIT_INDEX_FILE=self._index)
        if held.is_registered:
            shutil.copy2(os.path.join(held.git_dir, "index"), self._index)  # With its time, which git relies on.
        else:
            self._git.run("read-tree", "--no-sparse-checkout", self.head)
        self._distrust_index()
        if held.has_files:
            self._add_edits()
            self._add_new_files(self._git, leaving=self._submodules)
        self._set_entries(self._git, (f"{_GITLINK} {commit}\t{path}" for path, commit in self._submodules.items()))
        self.tree = self._git.text("write-tree")

    def commit(self, message: str, author: str = HOST_NAME) -> str:
        """Return a commit of the work, on no branch. It is HEAD if nothing was left uncommitted."""
        merged = self.noted("MERGE_HEAD")
        if merged and not self._git.is_ancestor(merged, self.head):
            return self._git.commit_tree(self.tree, [self.head, merged], message, author)
        if self.tree == self._git.tree_of(self.head):
            return self.head
        return self._git.commit_tree(self.tree, [self.head], message, author)

    def stage(self) -> None:
        """Make the worktree's index hold `tree`. The record takes over its note of the files that had conflicts."""
        held = self._held
        if not set(self._unmerged) <= set(held.record.conflicts):
            held.record.conflicts = sorted({*held.record.conflicts, *self._unmerged})
            held.write_record()
        index = os.path.join(held.git_dir, "index")
        os.replace(shutil.copy2(self._index, f"{index}.lock"), index)

    def noted(self, *names: str) -> str:
        """Return the commit in the first of these files of the git dir that names one, or ""."""
        for name in names:
            words = read_note(os.path.join(self._held.git_dir, name)).split()
            if words and (commit := self._git.find(words[0])):
                return self._without_secrets(commit)
        return ""

    def save(self) -> str:
        """Save everything under the change's saved ref, and return its name.

        The ref's commit has all the files, those inside submodules too. Its first parent is the work as a commit. The
        others keep the branch, every commit that HEAD has been on, and whatever was saved before.
        """
        git, held = self._git, self._held
        ref = records.private_ref(held.workspace, "saved")
        visited = git.run("rev-list", "--walk-reflogs", "HEAD", "--", ok=None).stdout if held.is_registered else ""
        heads = git.text("merge-base", "--independent", self.head, *{*visited.split(), git.find(held.branch)} - {""})
        parents = [
            self.commit(f"Work in progress on {held.workspace.change}"),
            *map(self._without_secrets, heads.split()),
            self.noted("rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"),
            git.find(ref),
        ]
        saved = git.commit_tree(self._tree_with_submodules(), parents, f"Saved work of {held.workspace.change}")
        git.run("update-ref", "--no-deref", ref, saved)
        return ref

    def _without_secrets(self, commit: str) -> str:
        return self._secrets.removed_from(commit, os.path.join(self._scratch, "history"))

    def _distrust_index(self) -> None:
        """Take secrets and submodules out of the index, and clear the marks that tell git to overlook a file."""
        removed, entered = [], []
        for entry in self._git.fields("ls-files", "-z", "--stage", "-v"):
            details, _, path = entry.partition("\t")
            mark, mode, blob, stage = details.split()
            if path in self._secrets.paths or mode == _GITLINK:
                removed.append(path)
                if mode == _GITLINK:
                    self._submodules[path] = blob
            elif stage != "0":
                self._unmerged.append(path)
                removed.append(path)
                entered.append(f"{mode} {blob}\t{path}")
            elif mark == "h" or (mark != "H" and os.path.lexists(os.path.join(self._held.folder, path))):
                entered.append(f"{mode} {blob}\t{path}")
        self._update(self._git, "--force-remove", removed)
        self._set_entries(self._git, entered)
        if self._held.has_files:
            self._submodules = {path: commit for path, commit in self._submodules.items() if self._is_submodule(path)}

    def _is_submodule(self, path: str) -> bool:
        """Return whether a link to a commit is to stay one. `git add` makes such a link of any nested repository."""
        folder = os.path.join(self._held.folder, path)
        if os.path.islink(folder) or not os.path.isdir(folder):
            return False
        is_declared = os.path.lexists(os.path.join(self._held.folder, ".gitmodules"))
        at_start = ("rev-parse", "-q", "--verify", f"{self._held.record.commit}:{path}")
        return is_declared or not self._git.run(*at_start, ok=None).status

    def _add_edits(self) -> None:
        found = self._git.fields("diff-files", "-z", "--raw", "--ignore-submodules=dirty")
        modes = {path: details.split()[1] for details, path in zip(found[::2], found[1::2], strict=True)}
        self._update(self._git, "--force-remove", [path for path, mode in modes.items() if mode in (_ABSENT, _GITLINK)])
        edited = [path for path, mode in modes.items() if mode not in (_ABSENT, _GITLINK)]
        self._update(self._git, "--remove", edited)
        self.read_from_disk += edited

    def _add_new_files(self, git: Git, leaving: Iterable[str] = ()) -> None:
        """Add the untracked files that are not ignored, those in nested repositories too, except under `leaving`."""
        left = tuple(f"{path}/" for path in leaving)
        placeholders: list[str] = []
        while True:
            listing = self._completely(git, "ls-files", "-z", "--others", "--exclude-standard")
            new = [path for path in split(listing) if path not in self._secrets.paths and not path.startswith(left)]
            if not (nested := [f"{path}{self._held.record.git_name}" for path in new if path.endswith("/")]):
                break
            # Git looks inside a nested repository only once the index has an entry there.
            empty = git.text("hash-object", "-w", "--stdin")
            self._set_entries(git, (f"100644 {empty}\t{path}" for path in nested))
            placeholders += nested
        self._update(git, "--remove", [*new, *placeholders])
        self.read_from_disk += new

    def _tree_with_submodules(self) -> str:
        filled = [
            path for path in self._submodules if self._held.has_files and os.listdir(f"{self._held.folder}/{path}")
        ]
        if not filled:
            return self.tree
        git = self._git.with_variables(GIT_INDEX_FILE=shutil.copy2(self._index, f"{self._index}-whole"))
        self._update(git, "--force-remove", filled)
        self._add_new_files(git)
        return git.text("write-tree")

    def _update(self, git: Git, removal: str, paths: list[str]) -> None:
        if paths:
            self._completely(git, "update-index", "--add", "--replace", removal, "-z", "--stdin", stdin=joined(paths))

    def _set_entries(self, git: Git, entries: Iterable[str]) -> None:
        if listing := joined(entries):
            self._completely(git, "update-index", "--replace", "-z", "--index-info", stdin=listing)

    def _completely(self, git: Git, *arguments: str, stdin: str = "") -> str:
        output = git.run(*arguments, stdin=stdin)
        if any(warning in output.stderr for warning in _FILES_LEFT_OUT):
            raise git.failure(arguments[0], output)
        return output.stdout


@contextmanager
def reading(held: LockedWorkspace) -> Iterator[Work]:
    """Read the author's work, which must have a commit to stand on."""
    scratch = records.path(held.root, held.workspace, ".scratch")
    delete(scratch)
    os.mkdir(scratch, 0o700)
    try:
        yield Work(held, scratch)
    finally:
        delete(scratch)
