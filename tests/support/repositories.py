"""Real git repositories for tests: an owner's checkout, and a bare remote."""

import os
import subprocess
from pathlib import Path

# The root conftest gives every test these, so that the product's git does not read this machine's settings either.
ISOLATED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_IDENTITY = ("-c", "user.name=owner", "-c", "user.email=owner@example.invalid")


def git(folder, *arguments, check=True, stdin=None):
    """Run plain git in a folder, as the owner or an agent would, and return what it printed."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    ran = subprocess.run(
        ["git", *_IDENTITY, *map(str, arguments)],
        cwd=folder,
        env=env | ISOLATED | {"GIT_EDITOR": ":"},
        input=stdin or "",
        capture_output=True,
        text=True,
        errors="surrogateescape",
    )
    assert not (check and ran.returncode), f"git {arguments} in {folder}: {ran.stderr}{ran.stdout}"
    return ran.stdout.rstrip("\n")


def write(folder, files):
    """Write files, given as {path: text}. None deletes one, and a text that starts with "#!" is made executable."""
    for name, text in files.items():
        path = Path(folder, name)
        if text is None:
            path.unlink()
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        if text.startswith("#!"):
            path.chmod(0o755)


def commit(folder, files, message="An edit"):
    """Write files and commit everything. Return the commit."""
    write(folder, files)
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", message)
    return git(folder, "rev-parse", "HEAD")


def make_repository(path, files=None):
    """Make a repository with one commit on `main`, and no user.name. Return its path."""
    path = Path(path)
    path.mkdir(parents=True, exist_ok=True)
    git(path, "init", "-q", "--template=", "-b", "main")
    commit(path, {"README.md": "A project.\n"} if files is None else files, "Start")
    return path


def add_remote(repository, path, name="origin"):
    """Make a bare repository, add it as a remote, and push `main` to it. Return its path."""
    git(repository, "init", "-q", "--bare", "--template=", "-b", "main", path)
    git(repository, "remote", "add", name, path)
    git(repository, "push", "-q", name, "main")
    return Path(path)


def squash_merge(remote, branch, target="main"):
    """Merge a branch of a bare remote as one new commit, as a forge's button does. Return that commit."""
    tree = git(remote, "merge-tree", "--write-tree", target, branch)
    squashed = git(remote, "commit-tree", tree, "-p", target, "-m", f"Squash {branch}")
    git(remote, "update-ref", f"refs/heads/{target}", squashed)
    return squashed


def files_at(repository, commit="main"):
    """Return a commit's files, as {path: text without its last newline}."""
    entries = [entry.split("\t", 1) for entry in git(repository, "ls-tree", "-r", "-z", commit).split("\0") if entry]
    return {
        path: git(repository, "cat-file", "blob", details.split()[2])
        for details, path in entries
        if details.split()[1] == "blob"
    }


def branches(repository):
    return git(repository, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split()
