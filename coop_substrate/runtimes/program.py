"""Finding an agent's program, and the environment that it runs in."""

import os
import shutil
import sys
import sysconfig

from coop_substrate.members import Member
from coop_substrate.root import Root


def search_path() -> str:
    """The runner's own PATH, and after it the folder that holds `coop`."""
    folders = [*os.get_exec_path(), os.path.dirname(sys.executable), sysconfig.get_path("scripts")]
    return os.pathsep.join(dict.fromkeys(folders))


def coop_program() -> list[str]:
    """How to run this installation's `coop`, whatever PATH says."""
    script = os.path.join(sysconfig.get_path("scripts"), "coop")
    return [script] if os.path.isfile(script) else [sys.executable, "-m", "coop_substrate"]


def identity(root: Root, nick: str) -> dict[str, str]:
    return {"COOP_ROOT": root.path, "COOP_NICK": nick}


def environment(root: Root, member: Member) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("QM_", "COOP_"))}
    own = {"COOP_LAUNCHED": "1", "PATH": search_path(), "PWD": member.folder(root)}
    return inherited | identity(root, member.nick) | own


def obstacle_to_starting(program: str, folder: str) -> str:
    if not os.path.isdir(folder):
        return f"its folder {folder} does not exist"
    if os.sep not in program:
        return "" if shutil.which(program, path=search_path()) else f'the program "{program}" is not on PATH'
    path = os.path.normpath(os.path.join(folder, program))
    if not os.path.isfile(path):
        return f"the program {path} does not exist"
    return "" if os.access(path, os.X_OK) else f"the program {path} is not executable"
