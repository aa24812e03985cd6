"""`container` isolation: a long-lived container for each team. Each turn is an `exec` under the agent's account.

A running container can't be given another folder, so whatever runs in a workspace has a short-lived one of its own.
"""

import hashlib
import json
import os
import shlex
import shutil
from contextlib import suppress
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import same
from coop_substrate.isolation import access, bundle
from coop_substrate.isolation.accounts import Account, short_hash
from coop_substrate.isolation.sandbox import Mount, Sandbox, no_isolation, run_tool
from coop_substrate.isolation.workspace import WorkspaceAccess
from coop_substrate.roster.members import Member, Roster
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import Lock, write_atomic

CONTAINERFILE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "Containerfile")

# As process 1, the shell also reaps whatever a turn leaves behind.
_KEEP_ALIVE = "trap exit TERM; while :; do sleep 3600 & wait; done"
# The agent may have a check or a turn in the mesh running too, so one turn's processes are marked by a variable.
_END_TURN = """
mine() { grep -l "COOP_TURN=$1" /proc/[0-9]*/environ 2>/dev/null | cut -d/ -f3; }
kill -s TERM $(mine "$1"); sleep 2; kill -s KILL $(mine "$1")
"""
_RUN_ONE = '"$@"; exit $?'
_TWICE = '"$@" || { sleep 2; "$@"; }'  # A container that is only just starting can't be killed yet.


def engine(roster: Roster) -> list[str]:
    argv = shlex.split(roster.sandbox.engine) or ["podman" if shutil.which("podman") else "docker"]
    if not shutil.which(argv[0]):
        wanted = argv[0] if roster.sandbox.engine else "podman or docker"
        raise no_isolation(f"container isolation needs {wanted}, which is not on PATH")
    return argv


def name_of(root: Root, room: str) -> str:
    return f"coop-{room.lower()}-{short_hash(root, room)}"


def inspect(root: Root, roster: Roster, room: str) -> dict[str, Any] | None:
    """Return the engine's description of the team's container. None if the team has none."""
    name = name_of(root, room)
    try:
        return dict(json.loads(run_tool(*engine(roster), "container", "inspect", name))[0])
    except Refusal as refusal:
        # An engine exits alike when there is no such container and when it is broken. Only its list tells which.
        with suppress(Refusal):
            if name not in run_tool(*engine(roster), "ps", "--all", "--format", "{{.Names}}").split():
                return None
        raise refusal


def remove(root: Root, roster: Roster, room: str) -> bool:
    """Remove the team's container. Return whether there was one."""
    if found := inspect(root, roster, room) is not None:
        run_tool(*engine(roster), "rm", "--force", name_of(root, room))
    return found


def _marker(root: Root) -> str:
    return root.run_path(".containers")


def was_used(root: Root) -> bool:
    """Return whether this coop has ever started a container, so that one that has not needs no engine."""
    return os.path.exists(_marker(root))


def _label(root: Root) -> str:
    return f"coop.root={short_hash(root, '')}"


def remove_all(root: Root, roster: Roster) -> list[str]:
    """Remove all this coop's containers, whether or not an agent still needs them. Return their names."""
    names = run_tool(
        *engine(roster), "ps", "--all", "--filter", f"label={_label(root)}", "--format", "{{.Names}}"
    ).split()
    if names:
        run_tool(*engine(roster), "rm", "--force", *names)
    return names


def _options(root: Root, roster: Roster, members: list[Member], own: list[Mount], user: str) -> list[str]:
    """Return the engine's `run` arguments for a container of these agents, up to those of the shell that it runs.

    Whole folders are mounted, and accounts keep agents apart in them. So a new room needs no new container.
    """
    readable = [bundle.folder(root), *(path for member in members for path in access.extra_visible_paths(root, member))]
    writable = [root.rooms, root.mail, os.path.join(root.path, "homes")]
    mounts = [
        *(Mount(path, path) for path in filter(os.path.exists, readable)),
        *(Mount(path, path, is_writable=True) for path in writable),
        *own,
    ]
    if odd := [path for mount in mounts for path in (mount.source, mount.target) if ":" in path]:
        raise no_isolation(f"a container can't be given {odd[0]}, because of the colon in it")
    volumes = {mount.target: f"{mount.source}:{mount.target}{'' if mount.is_writable else ':ro'}" for mount in mounts}
    return [
        *("--cap-drop", "ALL", "--security-opt", "no-new-privileges", "--user", user, "--pull", "never"),
        *(part for path in sorted(volumes) for part in ("--volume", volumes[path])),
        *roster.sandbox.run_args,
        *("--entrypoint", "/bin/sh", roster.sandbox.image),
    ]


def _team_options(root: Root, roster: Roster, room: str) -> list[str]:
    team = [member for member in roster.agents.values() if member.isolation == "container" and same(member.room, room)]
    folders = [member.folder(root) for member in team if member.dir and not access.folder_problem(root, member)]
    own = [Mount(folder, folder, is_writable=True) for folder in folders]
    return [*_options(root, roster, team, own, "65534:65534"), "-c", _KEEP_ALIVE]


def _note_use(root: Root) -> None:
    os.makedirs(os.path.dirname(_marker(root)), exist_ok=True)
    write_atomic(_marker(root), "")


def check_image(roster: Roster) -> None:
    """Refuse unless the image is on this machine, giving the command that builds it."""
    argv, image = engine(roster), roster.sandbox.image
    try:
        run_tool(*argv, "image", "inspect", image)
    except Refusal:
        build = [*argv, "build", "-t", image, "-f", CONTAINERFILE, os.path.dirname(CONTAINERFILE)]
        raise no_isolation(f"there is no image {image}. To build it: {shlex.join(build)}") from None


def ensure_running(root: Root, roster: Roster, room: str) -> None:
    """Start the team's container if needed. One whose settings changed is recreated, unless a turn is running in it."""
    options = _team_options(root, roster, room)
    digest = hashlib.sha256(repr(options).encode()).hexdigest()[:16]
    with Lock(os.path.join(bundle.folder(root), ".lock")):
        found = inspect(root, roster, room)
        if found and found["State"]["Running"]:
            if (found["Config"]["Labels"] or {}).get("coop.settings") == digest:
                return
            if found.get("ExecIDs"):
                raise no_isolation(
                    "its team's container has to be recreated, and is in use; `coop sandbox down` ends it"
                )
        remove(root, roster, room)
        check_image(roster)
        named = ("--name", name_of(root, room), "--label", f"coop.settings={digest}", "--label", _label(root))
        _note_use(root)
        run_tool(*engine(roster), "run", "--detach", *named, *options)


def make_sandbox(
    root: Root, roster: Roster, member: Member, account: Account, env: dict[str, str], workspace: WorkspaceAccess | None
) -> Sandbox:
    user, turn = f"{account.pw_uid}:{account.pw_gid}", os.urandom(8).hex()
    # A bare name takes its value from the engine's own environment, which keeps keys off the command line.
    own = {name: value for name, value in env.items() if name not in ("HOME", "PATH", "PWD")}
    variables = [*own, f"HOME={env['HOME']}", f"PATH={env['PATH']}", f"COOP_TURN={turn}"]
    options = ["--interactive", "--workdir", member.folder(root), *(f"--env={variable}" for variable in variables)]
    if workspace:
        _refuse_to_show(root, member, workspace.hidden)
        check_image(roster)
        _note_use(root)
        name = f"{name_of(root, member.room)}-{turn}"
        argv = [*engine(roster), "run", "--rm", "--name", name, "--label", _label(root), *options]
        argv += [*_options(root, roster, [member], workspace.mounts, user), "-c", _RUN_ONE, "sh"]
        stop_argv = ["/bin/sh", "-c", _TWICE, "sh", *engine(roster), "kill", name]
    else:
        ensure_running(root, roster, member.room)
        enter, name = [*engine(roster), "exec", "--user", user], name_of(root, member.room)
        argv, stop_argv = [*enter, *options, name], [*enter, name, "/bin/sh", "-c", _END_TURN, "sh", turn]
    return Sandbox(argv, dict(os.environ) | own, stop_argv=stop_argv)


def _refuse_to_show(root: Root, member: Member, hidden: list[str]) -> None:
    """Refuse a path in `sees` that holds a hidden one, since a container can't be shown only part of a folder."""
    for shown in access.extra_visible_paths(root, member):
        if held := [path for path in hidden if access.contains(os.path.realpath(shown), path)]:
            raise no_isolation(f"it may not be shown {shown}, which holds {held[0]}; take that out of its setting sees")
