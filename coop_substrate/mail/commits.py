"""With `mail_in_git`, commit each change to a task queue or to mail under its agent's name."""

import os
import subprocess

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import one_line
from coop_substrate.roster.members import visible_roster
from coop_substrate.roster.paths import Root
from coop_substrate.system.nofollow import Folder


def record(root: Root, nick: str, what: str, *, hurried: bool = False) -> None:
    """Commit the agent's changed task and mail files. Raise Refusal if git fails.

    Inside a sandbox this does nothing, and the runner calls it after the turn. A `hurried` caller waits only briefly
    for another's commit. What it leaves goes into the agent's next one.
    """
    roster = visible_roster(root)
    if not (roster and roster.mail_in_git and os.path.isdir(root.mail)):
        return
    with Folder.open(root.mail) as mail:
        mail.lock(hurried=hurried)
        if not mail.has(".git"):
            _git(root, nick, "init", "--quiet")
        me = nick.lower()
        mine = [me, f"sessions/{me}"]
        # Files are named one by one. `git add` would look into any repository that an agent had planted here.
        paths = {
            *_git(root, nick, "ls-files", "-z", "--", *mine, f"mailroom/{me}").split("\0"),
            *_files(root, mine),
        } - {""}
        posted = {path.replace(f"{me}/outbox/", "mailroom/", 1) for path in paths if path.startswith(f"{me}/outbox/")}
        paths |= posted.intersection(_files(root, ["mailroom"]))
        gone = {path for path in paths if not os.path.isfile(os.path.join(root.mail, path))}
        _git(root, nick, "update-index", "--force-remove", "-z", "--stdin", paths=gone)
        _git(root, nick, "update-index", "--add", "--replace", "-z", "--stdin", paths=paths - gone)
        if _git(root, nick, "diff", "--cached", "--name-only"):
            _git(root, nick, "commit", "--quiet", "--no-verify", "--no-gpg-sign", "-m", one_line(f"{nick}: {what}", 72))


def _files(root: Root, folders: list[str]) -> list[str]:
    found = []
    for top in folders:
        for folder, below, names in os.walk(os.path.join(root.mail, top)):
            below[:] = [name for name in below if not name.startswith(".")]
            found += [os.path.join(folder, name) for name in names if name.endswith((".md", ".eml")) and name[0] != "."]
    return [os.path.relpath(path, root.mail) for path in found]


def _git(root: Root, nick: str, *arguments: str, paths: set[str] | None = None) -> str:
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": nick, f"GIT_{role}_EMAIL": f"{nick.lower()}@coop.invalid"}
    listing = os.fsencode("".join(f"{path}\0" for path in sorted(paths or ())))
    try:
        ran = subprocess.run(
            ["git", *arguments], cwd=root.mail, env=env, input=listing, capture_output=True, timeout=30
        )
        problem = ran.stderr.decode(errors="replace") or "it failed" if ran.returncode else ""
    except (OSError, subprocess.TimeoutExpired) as error:
        problem = str(error)
    if problem:
        raise Refusal("git_failed", f"The change is made, but git could not commit it: {one_line(problem, 300)}")
    return os.fsdecode(ran.stdout)
