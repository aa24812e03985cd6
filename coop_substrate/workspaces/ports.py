"""Give each workspace ten TCP ports of its own, so that two servers never mistake one change for another."""

import errno
import os
import socket
import zlib

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.paths import Root
from coop_substrate.roster.projects import Workspace
from coop_substrate.system.files import Lock
from coop_substrate.system.state_file import StateFormat
from coop_substrate.workspaces import worktrees

COUNT = 10
FIRST_PORTS = range(20_000, 30_000, COUNT)  # Below those that Linux and macOS give to outgoing connections.
_PORTS = StateFormat(required={"first": int})


def first(root: Root, workspace: Workspace) -> int:
    """Return the first of a prepared workspace's ports, choosing them if it has none. They go with its worktree."""
    if port := given(root, workspace):
        return port
    root.make_state_dir()
    with Lock(root.state_path("ports.lock")):
        if not (port := given(root, workspace)):
            port = _choose(root, workspace)
            _PORTS.write(_path(root, workspace), {"first": port}, durable=False)
    return port


def given(root: Root, workspace: Workspace) -> int | None:
    """Return the first of a workspace's ports. None if nothing has run in it yet."""
    stored = _PORTS.read_unless_damaged(_path(root, workspace))
    return int(stored["first"]) if stored else None


def _path(root: Root, workspace: Workspace) -> str:
    return os.path.join(worktrees.state_folder(root, workspace), "ports.json")


def _choose(root: Root, workspace: Workspace) -> int:
    """Return the start of a range that no workspace has and nothing listens on.

    Where the search starts depends on the folder, so that two homes on one machine seldom choose alike.
    """
    taken = {given(root, other) for other in worktrees.existing(root)}
    start = zlib.crc32(os.fsencode(workspace.folder(root))) % len(FIRST_PORTS)
    for port in [*FIRST_PORTS[start:], *FIRST_PORTS[:start]]:
        if port not in taken and all(map(_is_free, range(port, port + COUNT))):
            return int(port)
    raise Refusal(
        "no_ports",
        f"No {COUNT} ports in a row are free between {FIRST_PORTS.start} and {FIRST_PORTS.stop - 1}. "
        "Land or discard some changes, or stop what listens there.",
    )


def _is_free(port: int) -> bool:
    for family in (socket.AF_INET, socket.AF_INET6):
        try:
            with socket.socket(family) as probe:
                probe.bind(("", port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:  # Any other error is that of a machine without IPv6.
                return False
    return True
