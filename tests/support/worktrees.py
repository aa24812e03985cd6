"""One change in a real repository, driven through the git layer alone, with no home or journal."""

from dataclasses import replace
from pathlib import Path

from coop_substrate.roster.paths import Root
from coop_substrate.roster.projects import Project, Workspace
from coop_substrate.workspaces import commits, landing, removal, repository, worktrees
from support.repositories import files_at, git, make_repository

FILES = {"README.md": "A shop.\n", ".gitignore": "*.local\n"}


class OneChange:
    """`repository` is the owner's checkout, and `folder` is where the author's worktree is once it is prepared."""

    def __init__(self, path, files=None, **settings):
        self.root, self.repository = Root(path / "home/coop"), make_repository(path / "shop", FILES | (files or {}))
        self.project = Project("shop", str(self.repository), **settings)
        self.workspace = Workspace(self.project, "a-1", "qm/a-1-0000")
        self.folder = Path(self.workspace.folder(self.root))

    def prepare(self, **fields):
        worktrees.prepare(self.root, workspace := replace(self.workspace, **fields))
        return Path(workspace.folder(self.root))

    def commit(self):
        return commits.commit(self.root, self.workspace, author="bee", message="The work")

    def committed_files(self):
        """Commit, and return the files that are not as they were in `FILES`."""
        return _beyond_the_start(files_at(self.repository, self.commit().commit))

    def rebase(self, commit):
        return landing.rebase(self.root, replace(self.workspace, purpose="landing", commit=commit), self.tip())

    def land(self):
        """Commit, rebase and fast-forward."""
        assert landing.fast_forward(self.root, self.project, self.tip(), self.rebase(self.commit().commit).commit)

    def tip(self):
        return repository.tip(self.root, self.project)

    def remove(self):
        return removal.remove(self.root, self.workspace)

    def saved_files(self):
        """Remove the workspace, and return the saved files that are not as they were in `FILES`."""
        return _beyond_the_start(files_at(self.repository, self.remove()))

    def refs(self):
        return git(self.repository, "for-each-ref", "--format=%(refname)").split()


def _beyond_the_start(files):
    return {path: text for path, text in files.items() if FILES.get(path) != f"{text}\n"}
