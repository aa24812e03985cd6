"""Make a workspace's worktree exist. It is a cache, which can be rebuilt from its branch or from its saved ref."""

import glob
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.paths import Root
from coop_substrate.roster.projects import Project, Workspace
from coop_substrate.system.files import Lock, read_plain, write_atomic
from coop_substrate.workspaces import included_files, records, removal, repository, work
from coop_substrate.workspaces.locked import LockedWorkspace, delete, is_filled_folder, locked


def prepare(root: Root, workspace: Workspace) -> None:
    """Make the worktree exist, with the files that `.worktreeinclude` names, finishing whatever was left half done.

    A checkout that holds another commit is made afresh. With `onto`, the author's work is saved and then put on that
    commit, once, as uncommitted changes with conflict markers in them.
    """
    with prepared(root, workspace):
        pass


def is_ready(root: Root, workspace: Workspace) -> bool:
    """Return whether `prepare` has nothing to do. Starts no process."""
    try:
        record = records.read(records.path(root, workspace, ".json"))
        if not record or (record.stage, record.branch, record.move) != (records.READY, workspace.branch, []):
            return False
        if workspace.commit != record.commit if workspace.purpose else workspace.onto not in ("", record.onto):
            return False
        folder = workspace.folder(root)
        return is_filled_folder(folder) and not _wrong_links(folder, record.git_dir)
    except (OSError, Refusal):
        return False  # And `prepare` will say why.


def is_new(root: Root, workspace: Workspace) -> bool:
    """Return whether this is an author's workspace whose starting commit is yet to be chosen. Starts no process."""
    return not (workspace.purpose or os.path.exists(records.path(root, workspace, ".json")))


def state_folder(root: Root, workspace: Workspace) -> str:
    """Return a folder of the host's that is emptied when the worktree is rebuilt, and removed with it."""
    return records.path(root, workspace)


def lock(root: Root, workspace: Workspace) -> Lock:
    """Return a lock for those who run things in the workspace. This package's functions never wait for it."""
    records.make_host_folder(root, workspace.project)
    return Lock(records.path(root, workspace, ".lock"))


def existing(root: Root) -> list[Workspace]:
    """List the workspaces that were begun and are not wholly removed. Starts no process.

    Each has its project as it was then. One whose record can't be read is left out.
    """
    found = []
    for file in sorted(glob.glob(os.path.join(glob.escape(root.workspaces), "*", records.HOST_FOLDER, "*.json"))):
        try:
            record = records.read(file)
        except Refusal:
            continue
        if record:
            keep = timedelta(seconds=record.keep_seconds)
            project = Project(
                record.project, record.path, record.target, land=record.land, remote=record.remote, keep=keep
            )
            commit = record.commit if record.purpose else ""
            found.append(Workspace(project, record.change, record.branch, record.purpose, commit))
    return found


def head(root: Root, workspace: Workspace) -> str:
    """Return the commit that the author is on, or "" if it has neither a worktree nor a branch."""
    held = LockedWorkspace(root, workspace, repository.open_git(root, workspace.project))
    return held.head() if held.record.branch == workspace.branch else held.owners.find(held.branch)


@contextmanager
def prepared(root: Root, workspace: Workspace) -> Iterator[LockedWorkspace]:
    """Prepare a workspace, and go on holding its lock."""
    with locked(root, workspace) as held:
        if held.is_recorded and _is_outdated(held):
            earlier = replace(workspace, branch=held.record.branch)
            removal.save_and_remove(LockedWorkspace(root, earlier, held.owners))
            held.forget()
        if not held.is_recorded:
            _begin(held)
        held.refuse_if_another_homes()
        if not (held.has_files and held.is_registered):
            _build(held)
        _link(held)
        if held.record.move or workspace.onto not in ("", held.record.onto):
            held.clear_stale_locks()
            held.finish_move()
            if not workspace.purpose and workspace.onto not in ("", held.record.onto):
                _put_work_on(held, workspace.onto)
        yield held


def _is_outdated(held: LockedWorkspace) -> bool:
    """Return whether what has this workspace's name must go first. After a restored backup, an id can be reused."""
    record, workspace = held.record, held.workspace
    holds_another = bool(workspace.purpose) and record.commit != workspace.commit
    return record.stage == records.REMOVING or record.branch != workspace.branch or holds_another


def _begin(held: LockedWorkspace) -> None:
    """Record that the workspace is ours, unless someone else's folder or branch has its name."""
    git, workspace = held.owners, held.workspace
    if os.path.lexists(held.folder):
        raise Refusal("not_ours", f"{held.folder} exists, and Quartermaster did not make it. Move it away.")
    if workspace.purpose:
        held.record.commit = repository.known_commit(git, workspace.commit)
    else:
        if (start := git.find(held.branch)) and not git.find(records.private_ref(workspace, "made")):
            raise Refusal(
                "not_ours", f"The branch {workspace.branch} exists, and Quartermaster did not make it. Rename it."
            )
        tip = repository.target_commit(git, workspace.project)
        start = start or git.find(f"{records.private_ref(workspace, 'saved')}^")
        held.record.commit = (start and git.merge_base(start, tip)) or tip
    held.write_record()


def _build(held: LockedWorkspace) -> None:
    """Make whichever are missing of the branch, the git dir and the files. A git dir keeps its HEAD and index."""
    record = held.record
    held.clear_stale_locks()
    if not (has_files := held.has_files):
        if record.stage != records.BUILDING:
            record.stage = records.BUILDING
            held.write_record()
        for folder in (held.folder, state_folder(held.root, held.workspace)):
            delete(folder)
            os.mkdir(folder)
    if held.is_registered:
        with work.reading(held) as found:
            held.git.run("read-tree", "--reset", "-u", found.tree)
    else:
        _register(held, record.commit if held.workspace.purpose else _make_branch(held))
        held.git.run("read-tree", "--reset", *(() if has_files else ("-u",)), "HEAD")
    if not has_files:
        if paths := included_files.find(held.owners):
            record.copied = sorted({*record.copied, *paths})
            held.write_record()
            included_files.copy(paths, held.owners.work_tree, held.folder)
        _link(held)
        record.stage = records.READY
        held.write_record()


def _make_branch(held: LockedWorkspace) -> str:
    """Make the branch unless it exists, where the work was last saved or else at the start. Return its commit."""
    git, workspace = held.owners, held.workspace
    if commit := git.find(held.branch):
        return commit
    commit = git.find(f"{records.private_ref(workspace, 'saved')}^") or held.record.commit
    # The first ref says that the branch is ours, even to a home that has lost its records.
    git.run("update-ref", "--no-deref", records.private_ref(workspace, "made"), commit)
    git.run("update-ref", "--no-deref", held.branch, commit, "")
    return commit


def _register(held: LockedWorkspace, commit: str) -> None:
    """Have git make the worktree's git dir, locked so that nobody's `git worktree prune` takes it.

    Git names it after the folder. So it is made for an empty folder with the recorded name, and linked afterwards.
    """
    project = held.workspace.project
    stand_in = records.host_path(held.root, project, held.record.git_name)
    options = ("--quiet", "--detach", "--no-checkout", "--lock", "--reason", "in use by Quartermaster")
    with records.holding(held.root, project, "worktrees") as adding:
        # Git fails on meeting any half-made git dir. An empty folder that is still here has left one.
        left = glob.glob(f"{records.GIT_NAME_PREFIX}*", root_dir=os.path.dirname(stand_in))
        for name in {held.record.git_name, *left}:
            delete(os.path.join(os.path.dirname(held.git_dir), name))
            delete(records.host_path(held.root, project, name))
        held.owners.holding(adding.descriptors()).run("worktree", "add", *options, stand_in, commit)
        _link(held)
        delete(stand_in)
    delete(os.path.join(held.git_dir, "config.worktree"))  # A copy of the owner's, such as for a sparse checkout.
    if not held.workspace.purpose:
        held.git.run("symbolic-ref", "HEAD", held.branch)


def _link(held: LockedWorkspace) -> None:
    """Point the worktree and its git dir at each other, for the agent's git and the owner's. Either may have moved."""
    for file, content in _wrong_links(held.folder, held.git_dir).items():
        write_atomic(file, content, durable=False)
    if held.record.git_dir != held.git_dir:
        held.write_record()


def _wrong_links(folder: str, git_dir: str) -> dict[str, bytes]:
    """Return the linking files that are wrong, with what they should hold. An agent's own `git init` is left be."""
    dot_git = os.path.join(os.path.realpath(folder), ".git")
    wrong = {}
    for file, text in ((dot_git, f"gitdir: {git_dir}\n"), (os.path.join(git_dir, "gitdir"), f"{dot_git}\n")):
        with suppress(OSError):
            if stat.S_ISDIR(os.lstat(file).st_mode) or read_plain(file) == os.fsencode(text):
                continue
        wrong[file] = os.fsencode(text)
    return wrong


def _put_work_on(held: LockedWorkspace, onto: str) -> None:
    git, record = held.git, held.record
    commit = repository.known_commit(git, onto)
    with work.reading(held) as found:
        found.stage()
        record.onto = onto
        if git.is_ancestor(commit, found.head):
            held.write_record()
            return
        tree, conflicts = git.merge_trees(commit, f"{found.save()}^")
        record.commit, record.conflicts = commit, sorted({*record.conflicts, *conflicts})
        held.move(found.tree, tree, commit)
