"""`user` isolation: a Linux account for each agent, with access control lists for what it may read and write."""

import hashlib
import os
import pwd
import shlex
import shutil
import struct
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from coop_substrate.formats.errors import Refusal
from coop_substrate.isolation import access, bundle
from coop_substrate.isolation.sandbox import Mount, Sandbox, run_tool
from coop_substrate.isolation.workspace import WorkspaceAccess
from coop_substrate.rooms.folder import RoomFolder, list_rooms
from coop_substrate.roster.members import Member
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import Lock
from coop_substrate.system.nofollow import Folder

Account = pwd.struct_passwd


def admin_path() -> str:
    return os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"])


def _tool(name: str) -> str:
    return shutil.which(name, path=admin_path()) or name


def short_hash(root: Root, name: str) -> str:
    """Return a suffix that tells this coop's accounts and containers from those of another coop on the machine."""
    return hashlib.sha256(f"{root.path} {name.lower()}".encode(errors="replace")).hexdigest()[:8]


def name_of(root: Root, nick: str) -> str:
    return f"coop-{nick.lower().replace('.', '-')[:17]}-{short_hash(root, nick)}"


def find(root: Root, nick: str) -> Account | None:
    with suppress(KeyError):
        return pwd.getpwnam(name_of(root, nick))
    return None


def of_this_coop(root: Root) -> list[str]:
    """Return the names of all this coop's accounts, including those of removed agents."""
    homes = os.path.join(root.path, "homes")
    return sorted(account.pw_name for account in pwd.getpwall() if os.path.dirname(account.pw_dir) == homes)


def removal_command(root: Root, name: str) -> str:
    """Return the command line that removes an account. Its uid will be reused, so its rights are removed first."""
    home, owner = shlex.quote(access.protected_folder(root)), os.stat(root.path)
    steps = [
        f"setfacl -RP -x u:{name},d:u:{name} {home}",
        f"chown -RPh --from={name} {owner.st_uid}:{owner.st_gid} {home}",
    ]
    return " && ".join([*steps, f"userdel {name}"])


def reclaim_folders(root: Root, member: Member) -> None:
    """Give the folders of an agent that once had an account back to the coop's owner."""
    for folder in access.own_folders(root, member) if not os.geteuid() else ():
        if os.lstat(folder).st_uid != os.stat(root.path).st_uid:
            run_tool("chown", "-R", "-P", "-h", f"--reference={root.path}", "--", folder)


def ensure_account(root: Root, member: Member) -> Account:
    """Create the agent's account if needed, and bring its rights up to date."""
    with Lock(os.path.join(bundle.folder(root), ".lock")):
        if not find(root, member.nick):
            options = ("--system", "--user-group", "--no-create-home", "--shell", "/bin/sh")
            run_tool(_tool("useradd"), *options, "--home-dir", root.home(member.nick), name_of(root, member.nick))
        account = pwd.getpwnam(name_of(root, member.nick))
        _revoke_reused_uid(root, member, account)
        _deny_access(root, member, account)
        _grant_access(root, member, account)
    return account


def make_sandbox(root: Root, account: Account, env: dict[str, str], workspace: WorkspaceAccess | None) -> Sandbox:
    ids = (f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}", "--clear-groups", "--no-new-privs")
    names = {"USER": account.pw_name, "LOGNAME": account.pw_name}
    argv = [*(_entering(root, workspace) if workspace else ()), _tool("setpriv"), *ids, "--"]
    return Sandbox(argv, env | names, owner=(account.pw_uid, account.pw_gid))


def _entering(root: Root, workspace: WorkspaceAccess) -> list[str]:
    """Return the command that shows the whole file system, but with one workspace and without its repository.

    An account's rights can't do that, since they are the same for all its work.
    """
    home = os.path.realpath(access.protected_folder(root))  # It may lie inside the owner's checkout.
    mounts = {path: ["--tmpfs", path] for path in workspace.hidden}
    for mount in (Mount(home, home, is_writable=True), *workspace.mounts):
        target = os.path.realpath(mount.target)
        way_there = ["--dir", os.path.dirname(target)]  # Left to itself, bwrap makes that for root alone.
        mounts[target] = [*way_there, *replace(mount, target=target).for_bwrap()]
    return [
        *(_tool("bwrap"), "--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc", "--die-with-parent"),
        *(part for path in sorted(mounts, key=len) for part in mounts[path]),
        "--",
    ]


def _set_acl(entries: str, paths: Iterable[str], *options: str) -> None:
    """Set ACL entries on these paths.

    A file that disappears meanwhile, such as a draft or a write-ahead log, needs no entry.
    """
    for last_try in (False, False, True):
        try:
            if present := [path for path in paths if os.path.exists(path) and not os.path.islink(path)]:
                run_tool(_tool("setfacl"), "--physical", *options, "-m", entries, "--", *present, timeout_seconds=600)
            return
        except Refusal:
            if last_try:
                raise


def _children(folder: str) -> list[str]:
    return [os.path.join(folder, name) for name in os.listdir(folder)]


def _revoke_reused_uid(root: Root, member: Member, account: Account) -> None:
    """Take other agents' files away from this account, if it owns any.

    After a bare `userdel`, a new account can get the old one's uid, and with it that agent's home and secret.
    """
    others = set(_children(os.path.dirname(own := root.home(member.nick)))) - {own}
    if any(os.lstat(home).st_uid == account.pw_uid for home in others):
        run_tool("chown", "-R", "-P", "-h", f"--from={account.pw_uid}", f"--reference={root.path}", "--", root.path)


def _deny_access(root: Root, member: Member, account: Account) -> None:
    """Deny the account everything in the home that it does not need.

    The default entries cover what is created later: a new room, a saved config, a backup.
    """
    user, guarded = f"u:{account.pw_uid}", access.protected_folder(root)
    on_the_way = [root.path, root.rooms, root.mail, root.home(member.nick), bundle.folder(root)]
    on_the_way += [replace(member, workspace=None).folder(root), *access.extra_visible_paths(root, member)]
    others = [room.path for name in list_rooms(root) if not (room := RoomFolder(root, name)).seats(member.nick)]
    closed = [
        path
        for path in {*_children(guarded), *_children(root.path)}
        if not any(access.contains(path, needed) for needed in on_the_way)
    ]
    _set_acl(f"{user}:---", closed + others, "--no-mask")
    _set_acl(f"{user}:r-x,d:{user}:---", [guarded, root.path, root.rooms])
    # An entry for an account may have been handed down to these from the folders above.
    _set_acl(f"{user}:r-x,d:{user}:r-x", [os.path.dirname(root.home(member.nick))])
    _set_acl(f"{user}:rX", [bundle.folder(root)], "--recursive")


def _grant_access(root: Root, member: Member, account: Account) -> None:
    user, nick, ids = f"u:{account.pw_uid}", member.nick.lower(), f"{account.pw_uid}:{account.pw_gid}"
    for folder in access.own_folders(root, member):
        if os.lstat(folder).st_uid != account.pw_uid:
            run_tool("chown", "-R", "-P", "-h", ids, "--", folder)
    with Folder.open(root.mail, "mailroom") as mailroom:
        for name in mailroom.folders():
            with mailroom.below(name) as mailbox:
                os.fchmod(mailbox.fd, 0o1777)  # Anyone adds mail, and only the recipient takes another's out.
                if name == nick:
                    os.fchown(mailbox.fd, account.pw_uid, account.pw_gid)
    rooms = [room for name in list_rooms(root) if (room := RoomFolder(root, name)).seats(nick)]
    new = [room.path for room in rooms if _acl_bits(room.path, account) != 0o5] + [root.mail] * (
        _acl_bits(root.mail, account) != 0o5
    )
    _set_acl(f"{user}:rX,d:{user}:rX", new, "--recursive")
    writable = [path for room in rooms for path in access.writable_in(room)]
    _set_acl(f"{user}:rwX", [*writable, *access.mailboxes(root)])
    for folder in filter(os.path.isdir, writable):
        os.chmod(folder, os.stat(folder).st_mode | 0o1000)
    has_dir = not member.workspace and member.folder(root) != root.home(nick)
    if has_dir and _acl_bits(member.folder(root), account) != 0o7:
        _set_acl(f"{user}:rwX,d:{user}:rwX", [member.folder(root)], "--recursive")


def _acl_bits(path: str, account: Account) -> int | None:
    """Return the permission bits of the account's own ACL entry on this folder, if it has one."""
    with suppress(OSError):
        for tag, bits, uid in struct.iter_unpack("<HHI", os.getxattr(path, "system.posix_acl_access")[4:]):
            if (tag, uid) == (2, account.pw_uid):
                return int(bits)
    return None
