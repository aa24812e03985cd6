"""Diagnose the projects, and the agents that need one. It changes nothing."""

import shlex
from collections.abc import Iterator

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import same
from coop_substrate.roster.members import Member
from coop_substrate.roster.projects import Project
from quartermaster.overseer import Overseer
from quartermaster.views import projects
from quartermaster.views.findings import Finding, Qm
from quartermaster.views.shared_folders import shared_folders

# What to give `qm project set`, by the code of the fault.
_FIXES = {
    "not_a_repository": "--path PATH",
    "no_target": "--target BRANCH",
    "unknown_remote": "--remote NAME",
    "unknown_check": "--check-command CMD",
    "unknown_agent": "--reviewer NICK",
    "far_agent": "--reviewer NICK",
    "unguarded_project": "--land ask",
}


def examine_projects(overseer: Overseer) -> Iterator[Finding]:
    for project in overseer.roster.projects.values():
        yield from _examine(overseer, project)
    for shared in shared_folders(overseer):
        yield Finding("note", "shared_folder", shared.text, Qm(*shared.fix))


def _examine(overseer: Overseer, project: Project) -> Iterator[Finding]:
    faults = list(projects.faults(overseer, project, overseer.config.checks))
    for fault in faults:
        flags = _FIXES.get(fault.code)
        fix = Qm(f"project set {project.name} {flags}") if flags else None
        yield Finding(
            "problem", "project", f"The project {project.name}: {fault.finding if fix else fault.reason}", fix
        )
    if gap := projects.sandbox_gap(overseer, project):
        yield Finding("note", "project", gap.text, Qm(gap.fix))
    if not faults:
        where = shlex.quote(project.repository(overseer.home.coop))
        yield Finding("ok", "project", f"The project {project.name} has its target {project.target}, in {where}.")


def examine_project_of(overseer: Overseer, member: Member) -> Iterator[Finding]:
    """Report why an agent can't be given work in its own project."""
    if member.heir or not member.project:
        return
    try:
        project = overseer.roster.project(member.project)
        projects.check_is_local(overseer, member.nick)
    except Refusal as refusal:
        yield Finding("problem", "project", refusal.finding, Qm(f'agent set {member.nick} --project ""'))
        return
    if same(overseer.roster.current(project.reviewer), member.nick):
        text = f"{member.nick} reviews {project.name}, so work of its own there needs another --reviewer."
        yield Finding("note", "project", text)
