"""`bwrap` isolation: the owner's own account, in a file system that contains only what the agent needs."""

import os
import shutil
import sys

from coop_substrate.isolation import access, bundle
from coop_substrate.isolation.accounts import admin_path
from coop_substrate.isolation.sandbox import Sandbox
from coop_substrate.isolation.workspace import WorkspaceAccess
from coop_substrate.rooms.folder import rooms_of
from coop_substrate.roster.members import Member
from coop_substrate.roster.paths import Root

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/nix/store")
# Started by root, the agent would own these.
_ROOTS_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private")
# As uid 0, Codex can't make its own sandbox in there and Claude Code refuses `bypassPermissions`. Its rights stay.
_NOT_ROOT = ("--unshare-user", "--uid", "65534", "--gid", "65534")


def make_sandbox(root: Root, member: Member, env: dict[str, str], workspace: WorkspaceAccess | None) -> Sandbox:
    rooms, guarded = rooms_of(root, member.nick), access.protected_folder(root)
    outside = [
        *SYSTEM,
        os.path.realpath("/etc/resolv.conf"),
        os.path.realpath(sys.base_prefix),
        *access.extra_visible_paths(root, member),
    ]
    readable = [*filter(os.path.exists, outside), bundle.folder(root), root.mail, *(room.path for room in rooms)]
    writable = [member.folder(root), *access.own_folders(root, member), *access.mailboxes(root)]
    writable += [path for room in rooms for path in access.writable_in(room)]
    mounts = {path: ["--ro-bind", path, path] for path in readable} | {
        path: ["--bind", path, path] for path in writable
    }
    # The home may lie inside something that is visible, such as /usr/local.
    for path in {"/tmp", guarded, os.path.realpath(guarded), *filter(os.path.exists, _ROOTS_SECRETS)}:
        mounts[path] = ["--tmpfs", path] if os.path.isdir(path) else ["--ro-bind", os.devnull, path]
    if workspace:
        for shown in filter(os.path.isdir, outside):  # The project may lie inside that, under another name.
            for path in (path for path in workspace.hidden if access.contains(os.path.realpath(shown), path)):
                inside = os.path.normpath(os.path.join(shown, os.path.relpath(path, os.path.realpath(shown))))
                mounts[inside] = ["--tmpfs", inside]
        mounts |= {mount.target: mount.for_bwrap() for mount in workspace.mounts}
    argv = [
        shutil.which("bwrap", path=admin_path()) or "bwrap",
        *("--unshare-all", "--share-net", "--die-with-parent", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"),
        *(() if os.geteuid() else _NOT_ROOT),
        *(part for path in sorted(mounts, key=len) for part in mounts[path]),
        *("--chdir", member.folder(root), "--"),
    ]
    return Sandbox(argv, env)
