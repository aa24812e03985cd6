"""`container` isolation: a long-lived container for each team. Each turn is an `exec` under the agent's account."""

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
from coop_substrate.isolation.sandbox import Sandbox, no_isolation, run_tool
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


def _options(root: Root, roster: Roster, room: str) -> list[str]:
    """Return the engine's `run` arguments for a team's container.

    Whole folders are mounted, and accounts keep agents apart in them. So a new room needs no new container.
    """
    team = [member for member in roster.agents.values() if member.isolation == "container" and same(member.room, room)]
    folders = [member.folder(root) for member in team if member.dir and not access.folder_problem(root, member)]
    readable = [bundle.folder(root), *(path for member in team for path in access.extra_visible_paths(root, member))]
    mounts = dict.fromkeys(filter(os.path.exists, readable), ":ro")
    mounts |= dict.fromkeys([root.rooms, root.mail, os.path.join(root.path, "homes"), *folders], "")
    if odd := [path for path in mounts if ":" in path]:
        raise no_isolation(f"a container can't be given {odd[0]}, because of the colon in it")
    return [
        *("--cap-drop", "ALL", "--security-opt", "no-new-privileges", "--user", "65534:65534", "--pull", "never"),
        *(part for path in sorted(mounts) for part in ("--volume", f"{path}:{path}{mounts[path]}")),
        *roster.sandbox.run_args,
        *("--entrypoint", "/bin/sh", roster.sandbox.image, "-c", _KEEP_ALIVE),
    ]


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
    options = _options(root, roster, room)
    digest = hashlib.sha256(repr(options).encode()).hexdigest()[:16]
    with Lock(os.path.join(bundle.folder(root), ".lock")):
        found = inspect(root, roster, room)
        if found and found["State"]["Running"]:
            if (found["Config"]["Labels"] or {}).get("coop.settings") == digest:
                return
            if found.get("ExecIDs"):
                raise no_isolation(
                    "its team's container has to be made anew, and is in use; `coop sandbox down` ends it"
                )
        remove(root, roster, room)
        check_image(roster)
        named = ("--name", name_of(root, room), "--label", f"coop.settings={digest}", "--label", _label(root))
        os.makedirs(os.path.dirname(_marker(root)), exist_ok=True)
        write_atomic(_marker(root), "")
        run_tool(*engine(roster), "run", "--detach", *named, *options)


def make_sandbox(root: Root, roster: Roster, member: Member, account: Account, env: dict[str, str]) -> Sandbox:
    ensure_running(root, roster, member.room)
    enter = [*engine(roster), "exec", "--user", f"{account.pw_uid}:{account.pw_gid}"]
    # A bare name takes its value from the engine's own environment, which keeps keys off the command line.
    own = {name: value for name, value in env.items() if name not in ("HOME", "PATH", "PWD")}
    variables = [*own, f"HOME={env['HOME']}", f"PATH={env['PATH']}", f"COOP_TURN={(turn := os.urandom(8).hex())}"]
    name = name_of(root, member.room)
    argv = [
        *enter,
        "--interactive",
        "--workdir",
        member.folder(root),
        *(f"--env={variable}" for variable in variables),
        name,
    ]
    return Sandbox(argv, dict(os.environ) | own, stop_argv=[*enter, name, "/bin/sh", "-c", _END_TURN, "sh", turn])
