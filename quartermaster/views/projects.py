"""A project's settings as a row, and what is wrong with them."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed, nearest
from coop_substrate.roster.members import Member
from coop_substrate.roster.projects import Project
from coop_substrate.workspaces import repository
from quartermaster.overseer import Overseer

WITHHELD = "(not shown)"


class ProjectRow(TypedDict):
    name: str
    path: str
    target: str
    land: str
    check: str | None
    reviewer: str | None
    setup: str | None
    setup_timeout_seconds: float
    remote: str
    after_push: str | None
    keep_seconds: float
    agents: list[str]


def project_row(overseer: Overseer, project: Project, *, with_commands: bool) -> ProjectRow:
    """Return a project's settings. A command line may hold a key, so only `with_commands` shows those."""

    def command(line: str) -> str | None:
        return (line if with_commands else WITHHELD) if line else None

    return {
        "name": project.name,
        "path": project.repository(overseer.home.coop),
        "target": project.target,
        "land": project.land,
        "check": project.check or None,
        "reviewer": project.reviewer or None,
        "setup": command(project.setup),
        "setup_timeout_seconds": project.setup_timeout.total_seconds(),
        "remote": project.remote,
        "after_push": command(project.after_push),
        "keep_seconds": project.keep.total_seconds(),
        "agents": [member.nick for member in agents_of(overseer, project)],
    }


def agents_of(overseer: Overseer, project: Project) -> list[Member]:
    """Return the agents whose work goes to this project, unless a request names another."""
    agents = overseer.roster.agents.values()
    return [member for member in agents if member.project.lower() == project.name.lower() and not member.heir]


class SandboxGap(NamedTuple):
    nicks: list[str]  # The isolated authors, and their reviewer.
    text: str
    fix: str  # The arguments of a `qm` command.

    @property
    def warning(self) -> str:
        return f"{self.text} To prevent that: qm {self.fix}"


def sandbox_gap(overseer: Overseer, project: Project) -> SandboxGap | None:
    """Report a project whose reviewer would run, outside any sandbox, what an isolated agent has written."""
    reviewer = overseer.roster.find(overseer.roster.current(project.reviewer))
    authors = [member for member in agents_of(overseer, project) if member.is_isolated]
    if not (authors and reviewer) or reviewer.is_isolated:
        return None
    nicks = [author.nick for author in authors]
    text = (
        f"{reviewer.nick} reviews {project.name} and is not isolated, so the setup and any test that it runs "
        f"would run the code of {listed(nicks)} outside the sandbox."
    )
    fix = f"agent set {reviewer.nick} --isolation {authors[0].isolation}"
    return SandboxGap(
        [*nicks, reviewer.nick], text, fix if reviewer.launched else f"project set {project.name} --reviewer NICK"
    )


def holds_workspaces(workspaces: str, folder: str) -> bool:
    """Return whether a home's workspaces would lie inside this folder."""
    return Path(os.path.realpath(workspaces)).is_relative_to(os.path.realpath(folder))


def faults(overseer: Overseer, project: Project, checks: Collection[str]) -> Iterator[Refusal]:
    """Yield a Refusal for each setting that the project can't work with, given the names of the owner's checks."""
    tests: list[Callable[[], None]] = [
        lambda: _check_repository(overseer, project),
        lambda: _check_check(overseer, project, checks),
        lambda: _check_reviewer(overseer, project),
        lambda: _check_landing(project),
    ]
    for test in tests:
        try:
            test()
        except Refusal as refusal:
            yield refusal


def check_is_local(overseer: Overseer, nick: str, outcome: str = "") -> None:
    """Refuse an agent that is reached through a chat service, and so can't use a workspace on this host."""
    if nick.lower() in overseer.far_agents():
        reason = f"{nick} runs on another host, and a project's workspaces are folders on this one. {outcome}"
        raise Refusal("far_agent", reason.strip())


def _check_repository(overseer: Overseer, project: Project) -> None:
    root = overseer.home.coop
    found = repository.describe(project.repository(root))
    if holds_workspaces(root.workspaces, found.top):
        raise Refusal(
            "home_in_project",
            f"The home {overseer.home.path} is inside the checkout {found.top}, so every workspace would be too.",
            command_hint="Make a home outside it: qm init --home ~/quartermaster",
        )
    if holds_workspaces(found.top, root.workspaces):
        raise Refusal("bad_setting", f"{found.top} is a workspace. Give the folder of your own checkout.")
    if project.land == "push" and project.remote not in found.remotes:
        raise unknown_remote(found, project.remote)
    ref = repository.target_ref(project)
    if repository.open_git(root, project).run("show-ref", "-q", "--verify", ref, ok=None).status:
        hint = (
            f"Fetch or push it first: git fetch {project.remote}"
            if project.land == "push"
            else "Name one with --target."
        )
        raise Refusal("no_target", f'{found.top} has no branch "{ref.split("/", 2)[2][:100]}".', command_hint=hint)


def unknown_remote(found: repository.Repository, name: str) -> Refusal:
    known = f"Its remotes: {listed(found.remotes)}." if found.remotes else "It has none."
    return Refusal("unknown_remote", f'{found.top} has no remote "{name[:60]}". {known}')


def _check_check(overseer: Overseer, project: Project, checks: Collection[str]) -> None:
    if project.check and project.check not in checks:
        known = (
            nearest(project.check, checks) or f" Under [checks] in {overseer.home.config}: {listed(checks) or 'none'}."
        )
        raise Refusal(
            "unknown_check",
            f'There is no check "{project.check[:60]}".{known}',
            command_hint='To define one, give its command line, as in --check-command "make test".',
        )


def _check_reviewer(overseer: Overseer, project: Project) -> None:
    if project.reviewer:
        check_is_local(overseer, overseer.roster.agent(overseer.roster.current(project.reviewer)).nick)


def _check_landing(project: Project) -> None:
    if project.land == "auto" and not (project.check or project.reviewer):
        raise Refusal(
            "unguarded_project",
            f"With land = auto, and neither a check nor a reviewer, {project.name} would land work unseen.",
            command_hint="Give it --check or --reviewer, or --land ask.",
        )
