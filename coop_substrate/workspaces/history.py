"""Read a repository's history: patches of any size, and what a commit has to do with others. Nothing is changed."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

from coop_substrate.workspaces.git import Git, readable

_DIFF = ("diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")


class Commit(NamedTuple):
    name: str
    parents: list[str]
    author: str
    subject: str
    message: str


@dataclass(frozen=True)
class ChangedFile:
    path: str
    old_path: str  # Empty unless it was renamed.
    added: int
    removed: int
    binary: bool


@contextmanager
def patch(git: Git, base: str, commit: str, *paths: str, stat: bool = False) -> Iterator[BinaryIO]:
    """Open the patch between two commits, or with `stat` its summary, byte for byte. It is never held in memory.

    `paths` limit it. A renamed file needs both of its names, or else it shows as new.
    """
    with tempfile.TemporaryDirectory() as folder:
        file = os.path.join(folder, "patch")
        literal = git.with_variables(GIT_LITERAL_PATHSPECS="1")
        literal.run(*_DIFF, "--stat" if stat else "--patch", f"--output={file}", base, commit, "--", *paths)
        with open(file, "rb") as opened:
            yield opened


def changed_files(git: Git, base: str, commit: str) -> list[ChangedFile]:
    """List the files that differ between two commits, with how many lines each gains and loses."""
    fields = map(readable, git.fields(*_DIFF, "--numstat", "-z", base, commit, "--"))
    changed = []
    for entry in fields:
        added, removed, path = entry.split("\t", 2)
        old_path, path = ("", path) if path else (next(fields), next(fields))
        lines = (0, 0) if added == "-" else (int(added), int(removed))
        changed.append(ChangedFile(path, old_path, *lines, binary=added == "-"))
    return changed


def read(git: Git, commit: str) -> Commit:
    parents, author, subject, message = readable(
        git.text("log", "-1", "--format=%P%x00%an%x00%s%x00%B", commit, "--")
    ).split("\0", 3)
    return Commit(commit, parents.split(), author, subject, message)


def between(git: Git, base: str, tip: str) -> list[str]:
    """List the commits that `tip` has and `base` lacks, oldest first."""
    return git.text("rev-list", "--reverse", "--topo-order", f"{base}..{tip}", "--").split()


def descendants(git: Git, commit: str, tip: str) -> list[str]:
    """List the commits on the way from `commit` to `tip`, nearest first."""
    return git.text("rev-list", "--reverse", "--topo-order", "--ancestry-path", f"{commit}..{tip}", "--").split()


def edits(git: Git, *ends: str) -> str:
    """Return a digest of the edits in one commit, or between two, wherever in each file they fall. "" for none."""
    lines = git.run(*_DIFF, "--patch", "--unified=0", "--full-index", "--no-commit-id", *ends, "--").stdout
    return git.text("patch-id", "--stable", stdin=lines).partition(" ")[0]


def is_on_first_parents(git: Git, commit: Commit, tip: str) -> bool:
    """Return whether a commit that has a parent is one that the branch at `tip` has itself been at."""
    return commit.name in git.text("rev-list", "--first-parent", f"{commit.parents[0]}..{tip}", "--").split()
