"""Find the agents that have no project and work in one folder, where each can spoil the other's work."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from coop_substrate.formats.names import listed
from coop_substrate.roster.members import Member
from coop_substrate.runner.terminal.attach import attachment
from quartermaster.overseer import Overseer
from quartermaster.views.projects import holds_workspaces


class SharedFolder(NamedTuple):
    nicks: list[str]
    text: str
    fix: list[str]  # The arguments of each `qm` command in turn.


def checkout_around(folder: Path) -> Path | None:
    """Return the top of the git checkout that a folder is in, if any."""
    folder = folder.resolve()
    return next((place for place in (folder, *folder.parents) if (place / ".git").exists()), None)


def project_name_for(checkout: Path) -> str:
    """Suggest a project's name, from that of its folder."""
    return re.sub(r"[^A-Za-z0-9._-]+", "-", checkout.name).strip("._-")[:40] or "project"


def shared_folders(overseer: Overseer) -> list[SharedFolder]:
    """List each folder that agents share. Two folders of one checkout count as one.

    Programs in the home are left out: that is where they are put if the owner names no folder.
    """
    root, home = overseer.home.coop, overseer.home.path.resolve()
    sharers: dict[Path, list[Member]] = {}
    for member in overseer.roster.agents.values():
        attached = (attachment(root, member.nick) or {}).get("dir")
        if (member.dir or attached) and not (member.project or member.heir):
            folder = Path(attached or member.folder(root)).resolve()
            if member.takes_talk or folder != home or (home / ".git").exists():
                sharers.setdefault(checkout_around(folder) or folder, []).append(member)
    return [_describe(overseer, folder, members) for folder, members in sharers.items() if len(members) > 1]


def _describe(overseer: Overseer, folder: Path, members: list[Member]) -> SharedFolder:
    root, nicks = overseer.home.coop, [member.nick for member in members]
    text = f"{listed(nicks)} share the folder {folder}, so one's commit or check can take in another's unfinished work."
    if not (folder / ".git").exists() or holds_workspaces(root.workspaces, str(folder)):
        fix = [f"agent set {nick} --dir DIR" for nick in nicks[1:]]
        return SharedFolder(nicks, f"{text} Give each its own.", fix)
    projects = overseer.roster.projects
    name = next(
        (project.name for project in projects.values() if Path(project.repository(root)).resolve() == folder), ""
    )
    fix = []
    if not name:
        name = project_name_for(folder)
        name = "NAME" if name.lower() in projects else name
        fix.append(f"project add {name} {shlex.quote(str(folder))}")
    fix += [f"agent set {nick} --project {name}" for nick in nicks]
    return SharedFolder(nicks, f"{text} A project gives each assignment its own worktree.", fix)
