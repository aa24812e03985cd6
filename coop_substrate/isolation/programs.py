"""What to tell the owner when an agent's program is not to be had behind its walls."""

import os
import re
import shlex
import shutil

from coop_substrate.isolation import reach
from coop_substrate.isolation.bubblewrap import SYSTEM
from coop_substrate.members import Member
from coop_substrate.root import Root


def _is_the_systems(path: str) -> bool:
    return any(reach.holds(folder, path) for folder in SYSTEM)


def _installation(found: str) -> list[str]:
    """The least that has to be seen for the program at this path to run."""
    target = os.path.normpath(os.path.join(os.path.dirname(found), os.readlink(found))) if os.path.islink(found) else ""
    # One of npm's links has to stay a link, since its program looks for the packages beside it.
    if packages := re.match(r".*?/node_modules/[^/]+", target):
        paths = [os.path.dirname(found), packages[0], shutil.which("node") or ""]
    else:
        paths = [target if _is_the_systems(found) else found]
    return [one for one in paths if one and not _is_the_systems(one) and os.path.dirname(one) not in paths]


def why_missing(root: Root, member: Member, program: str, search_path: str) -> str:
    found = shutil.which(os.path.join(member.folder(root), program) if os.sep in program else program, path=search_path)
    trouble = f"the program {program} can't be run in there"
    if member.isolation == "container":
        return f"{trouble}. Install it in the image, or show it with `qm agent set {member.nick} --sees PATH`"
    if not found:
        return f"{trouble}, nor out here: it is missing, or is not executable"
    if member.isolation == "user":
        return f"{trouble}. It is {found}; install it where any account can run it, such as /usr/local/bin"
    paths = dict.fromkeys([*reach.also_seen(root, member), *_installation(os.path.abspath(found))])
    flags = shlex.join(part for path in paths or ["PATH"] for part in ("--sees", path))
    return f"{trouble}. To show it: qm agent set {member.nick} {flags}"
