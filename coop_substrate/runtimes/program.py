"""Find an agent's program, and build the environment that it runs in."""

import os
import re
import shutil
import sys
import sysconfig
from contextlib import suppress

from coop_substrate import isolation
from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.members import Member
from coop_substrate.roster.paths import Root
from coop_substrate.system.toml_file import read_edited


def search_path() -> str:
    """Return the PATH for agents: the runner's own, then the folder that contains `coop`."""
    folders = [*os.get_exec_path(), os.path.dirname(sys.executable), sysconfig.get_path("scripts")]
    return os.pathsep.join(dict.fromkeys(folders))


def coop_program() -> list[str]:
    """Return the argv that runs this installation's `coop`, whatever PATH says."""
    script = os.path.join(sysconfig.get_path("scripts"), "coop")
    return [script] if os.path.isfile(script) else [sys.executable, "-m", "coop_substrate"]


def identity(root: Root, nick: str) -> dict[str, str]:
    """Return the environment variables that tell `coop` which agent it is acting as."""
    return {"COOP_ROOT": root.path, "COOP_NICK": nick}


def inherited_environment(root: Root) -> dict[str, str]:
    """Return our environment without QM_ and COOP_ variables, or any that settings name as a secret."""
    secret: list[str] = []
    for path in (os.path.join(os.path.dirname(root.path), "quartermaster.toml"), root.remotes):
        with suppress(Refusal):  # A coop may have neither file.
            settings = read_edited(path)
            secret += re.findall(r"""(?m)["']env:(\w+)["']""", re.sub(r"(?m)^\s*#.*", "", settings))
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("QM_", "COOP_")) and name not in secret
    }


def environment(root: Root, member: Member) -> dict[str, str]:
    own = {"COOP_LAUNCHED": "1", "PATH": search_path(), "PWD": member.folder(root)}
    return inherited_environment(root) | identity(root, member.nick) | own


def obstacle_to_starting(root: Root, member: Member, program: str) -> str:
    """Return why the agent's program can't be started. Empty if nothing is seen to prevent it."""
    if member.is_isolated:  # Its program is looked for from inside, as it starts.
        return isolation.obstacle(root, member)
    folder = member.folder(root)
    if not os.path.isdir(folder):
        return f"its folder {folder} does not exist"
    if os.sep not in program:
        return "" if shutil.which(program, path=search_path()) else f'the program "{program}" is not on PATH'
    path = os.path.normpath(os.path.join(folder, program))
    if not os.path.isfile(path):
        return f"the program {path} does not exist"
    return "" if os.access(path, os.X_OK) else f"the program {path} is not executable"
