"""Tell the owner what to do when an agent's program can't be run inside its sandbox."""

import os
import re
import shlex
import shutil

from coop_substrate.isolation import access
from coop_substrate.isolation.bubblewrap import SYSTEM
from coop_substrate.roster.members import Member
from coop_substrate.roster.paths import Root


def _is_system_path(path: str) -> bool:
    return any(access.contains(folder, path) for folder in SYSTEM)


def _installation(found: str) -> list[str]:
    """Return the fewest paths that must be visible for the program at this path to run."""
    target = os.path.normpath(os.path.join(os.path.dirname(found), os.readlink(found))) if os.path.islink(found) else ""
    # One of npm's links has to stay a link, since its program looks for the packages beside it.
    if packages := re.match(r".*?/node_modules/[^/]+", target):
        paths = [os.path.dirname(found), packages[0], shutil.which("node") or ""]
    else:
        paths = [target if _is_system_path(found) else found]
    return [path for path in paths if path and not _is_system_path(path) and os.path.dirname(path) not in paths]


def why_missing(root: Root, member: Member, program: str, search_path: str) -> str:
    found = shutil.which(os.path.join(member.folder(root), program) if os.sep in program else program, path=search_path)
    problem = f"the program {program} can't be run in there"
    if member.isolation == "container":
        return f"{problem}. Install it in the image, or show it with `qm agent set {member.nick} --sees PATH`"
    if not found:
        return f"{problem}, nor out here: it is missing, or is not executable"
    if member.isolation == "user":
        return f"{problem}. It is {found}; install it where any account can run it, such as /usr/local/bin"
    paths = dict.fromkeys([*access.extra_visible_paths(root, member), *_installation(os.path.abspath(found))])
    flags = shlex.join(part for path in paths or ["PATH"] for part in ("--sees", path))
    return f"{problem}. To show it: qm agent set {member.nick} {flags}"
