"""Find an agent's program, and build the environment that it runs in."""

import os
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache

from coop_substrate import isolation
from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.members import Member
from coop_substrate.roster.obstacle import Obstacle, ObstacleKind, missing_folder, not_in_repository
from coop_substrate.roster.paths import Root
from coop_substrate.roster.projects import Workspace
from coop_substrate.roster.runtime_kinds import CLI_KINDS
from coop_substrate.system.toml_file import parse_toml, read_edited
from coop_substrate.workspaces import ports


@cache
def _scripts_folder() -> str:
    return sysconfig.get_path("scripts")


def search_path() -> str:
    """Return the PATH for agents: the runner's own, then the folder that contains `coop`."""
    folders = [*os.get_exec_path(), os.path.dirname(sys.executable), _scripts_folder()]
    return os.pathsep.join(dict.fromkeys(folders))


def coop_program() -> list[str]:
    """Return the argv that runs this installation's `coop`, whatever PATH says."""
    script = os.path.join(_scripts_folder(), "coop")
    return [script] if os.path.isfile(script) else [sys.executable, "-m", "coop_substrate"]


def identity(root: Root, nick: str) -> dict[str, str]:
    """Return the environment variables that tell `coop` which agent it is acting as."""
    return {"COOP_ROOT": root.path, "COOP_NICK": nick}


def secret_variables(root: Root) -> set[str]:
    """Return the variables that the home's settings take secrets from."""
    return _secret_variables(root.overseer_config) | _secret_variables(root.remotes)


def _secret_variables(path: str) -> set[str]:
    """Return the variables that a settings file refers to as `env:NAME`, under whatever key."""
    try:
        source = read_edited(path)
    except Refusal:  # A coop need not have the file.
        return set()
    try:
        return {text.removeprefix("env:") for text in _strings(parse_toml(path, source)) if text.startswith("env:")}
    except Refusal:  # A typo elsewhere in the file must not hand its secrets to every agent.
        return {name for name in os.environ if f'env:{name}"' in source or f"env:{name}'" in source}


def _strings(value: object) -> Iterator[str]:
    """Yield every string in a TOML value, however deep."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def inherited_environment(root: Root, runtime: str = "", billing: str = "") -> dict[str, str]:
    """Return our environment without QM_ and COOP_ variables, or any that settings name as a secret.

    Where `billing` is "subscription", the API keys of the CLI that `runtime` names are left out too.
    """
    secret = secret_variables(root)
    if billing == "subscription" and runtime in CLI_KINDS:
        secret.update(CLI_KINDS[runtime].api_keys)
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("QM_", "COOP_")) and name not in secret
    }


def workspace_variables(root: Root, workspace: Workspace) -> dict[str, str]:
    """Return the environment variables that tell a program which prepared workspace it is in, and its ports."""
    port = str(ports.first(root, workspace))
    return {
        "COOP_WORKSPACE": workspace.folder(root),
        "COOP_PROJECT": workspace.project.name,
        "COOP_CHANGE": workspace.change,
        "COOP_PORT": port,
        "PORT": port,
    }


def environment(root: Root, member: Member) -> dict[str, str]:
    """Return the environment of an agent's program, before a sandbox narrows it."""
    own = {"COOP_LAUNCHED": "1", "PATH": search_path(), "PWD": member.folder(root)}
    if member.workspace:
        own |= workspace_variables(root, member.workspace)
    return inherited_environment(root, member.runtime, member.billing) | identity(root, member.nick) | own


def obstacle_to_starting(root: Root, member: Member, program: str) -> Obstacle | None:
    """Return why the agent's program can't be started. None if nothing is seen to prevent it."""
    if member.is_isolated:  # Its program is looked for from inside, as it starts.
        return isolation.obstacle(root, member)
    folder = member.folder(root)
    if not os.path.isdir(folder):
        return missing_folder(folder)
    if os.sep not in program:
        found = shutil.which(program, path=search_path())
        return None if found else Obstacle(ObstacleKind.NO_PROGRAM, f'the program "{program}" is not on PATH')
    path = os.path.normpath(os.path.join(folder, program))
    if not os.path.isfile(path):
        if member.workspace and not os.path.isabs(program):
            return not_in_repository(path)
        return Obstacle(ObstacleKind.NO_PROGRAM, f"the program {path} does not exist", path)
    if not os.access(path, os.X_OK):
        return Obstacle(ObstacleKind.NOT_EXECUTABLE, f"the program {path} is not executable", path)
    return None
