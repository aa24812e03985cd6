"""The access policy of every kind of isolation: what an agent may write to, and what it must never see."""

import os
import sys
from contextlib import suppress

from coop_substrate.isolation.bundle import PACKAGE
from coop_substrate.rooms.folder import RoomFolder, rooms_of
from coop_substrate.roster.members import Member, Roster
from coop_substrate.roster.obstacle import Obstacle, ObstacleKind, missing_folder
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import open_plain
from coop_substrate.system.nofollow import Folder

_FOLDERS_OF_A_ROOM = ("files", "outbox")
_HOST_FILES = ("journal.db", "quartermaster.toml", "run")
_FILES_OF_A_ROOM = ("chat-log.md", ".lines")


def protected_folder(root: Root) -> str:
    """Return the folder that contains the secrets: the overseer's home if the coop is in one, else the coop."""
    return os.path.dirname(root.path) if os.path.exists(root.overseer_config) else root.path


def secrets(root: Root, roster: Roster) -> list[str]:
    return [
        root.keys,
        root.home(roster.owner, "secret"),
        root.config,
        root.pauses,
        *(os.path.join(protected_folder(root), name) for name in ("journal.db", "quartermaster.toml")),
    ]


def contains(folder: str, path: str) -> bool:
    return os.path.commonpath([folder, path]) == folder


def folder_problem(root: Root, member: Member) -> Obstacle | None:
    """Return why the agent can't be given its `dir`, or a path in its `sees`. None if it can."""
    folder, real = member.folder(root), os.path.realpath
    if not os.path.isdir(folder):
        return missing_folder(folder)
    hidden = [root.path, root.workspaces, *(os.path.join(protected_folder(root), name) for name in _HOST_FILES)]
    for path in extra_visible_paths(root, member):
        if any(contains(real(private), real(path)) or real(path).startswith(real(private) + "-") for private in hidden):
            why = f"it may not be shown {path}, which is the host's own; take that out of its setting sees"
            return Obstacle(ObstacleKind.UNSAFE_SEES, why, path)
    if folder == root.home(member.nick):
        return None
    why = _why_unsafe(root, folder)
    if not member.workspace and contains(real(root.workspaces), real(folder)):
        why = f"its folder {folder} is among the workspaces; give it another dir"
    return Obstacle(ObstacleKind.UNSAFE_FOLDER, why, folder) if why else None


def _why_unsafe(root: Root, folder: str) -> str:
    """Explain why no sandbox may have this as its working folder. Empty if one may."""
    real, base = os.path.realpath, os.path.dirname(root.path)
    # Another agent may be able to write to a folder on the way, and could point a link anywhere.
    if real(folder) != (
        os.path.normpath(os.path.join(real(base), os.path.relpath(folder, base))) if contains(base, folder) else folder
    ):
        return f"its folder {folder} is reached through a link; name it as {real(folder)}"
    ours = {
        "the keys": root.path,
        "Quartermaster's own code": PACKAGE,
        "the Python that runs Quartermaster": sys.prefix,
    }
    for what, path in ours.items():
        if contains(real(folder), real(path)):
            return f"its folder {folder} holds {what}, so no sandbox could keep it out; give it another dir"
    if any(contains(real(path), real(folder)) for path in (root.path, os.path.join(protected_folder(root), "run"))):
        return f"its folder {folder} is one of the host's own; give it another dir"
    return ""


def extra_visible_paths(root: Root, member: Member) -> list[str]:
    """Return the paths in the agent's `sees` setting, made absolute."""
    paths = (os.path.join(os.path.dirname(root.path), os.path.expanduser(path)) for path in member.sees)
    return [os.path.normpath(path) for path in paths]


def own_folders(root: Root, member: Member) -> list[str]:
    nick = member.nick.lower()
    return [root.home(nick), os.path.join(root.mail, nick), os.path.join(root.mail, "sessions", nick)]


def mailboxes(root: Root) -> list[str]:
    with Folder.open(root.mail, "mailroom") as mailroom:
        return [os.path.join(mailroom.path, name) for name in mailroom.folders()]


def writable_in(room: RoomFolder) -> list[str]:
    """Return the paths in a room that an agent may write to.

    The room's own folder is not among them, so nothing in it can be replaced or removed.
    """
    paths = map(room.file, (*_FILES_OF_A_ROOM, *_FOLDERS_OF_A_ROOM))
    return [path for path in paths if os.path.exists(path) and not os.path.islink(path)]


def make_folders(root: Root, roster: Roster, member: Member) -> None:
    """Create the folders and files that `coop` needs and can't create from inside a sandbox."""
    nick = member.nick.lower()
    for name in (roster.owner.lower(), *roster.agents):
        with suppress(OSError), Folder.open(root.path, "mail", "mailroom", name, make=True):
            pass  # A damaged mailbox is reported to whoever writes to it.
    for parts in ((nick,), ("sessions", nick)):
        with Folder.open(root.path, "mail", *parts, make=True):
            pass
    for room in rooms_of(root, nick):
        for name in _FOLDERS_OF_A_ROOM:
            with Folder.open(room.path, name, make=True):
                pass
        os.close(open_plain(room.file(".lines"), os.O_WRONLY | os.O_CREAT))
