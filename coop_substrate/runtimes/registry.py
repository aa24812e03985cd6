"""Look up a launched agent's runtime by its name in coop.toml. Each CLI here is in `roster/runtime_kinds.py` too."""

from collections.abc import Callable
from dataclasses import replace

from coop_substrate.roster.members import Member, Roster
from coop_substrate.roster.obstacle import Obstacle, ObstacleKind, not_in_repository
from coop_substrate.roster.paths import Root
from coop_substrate.runtimes.acp.adapter import Acp, Gemini, OpenCode
from coop_substrate.runtimes.claude.adapter import Claude
from coop_substrate.runtimes.codex.adapter import Codex
from coop_substrate.runtimes.command import CommandRuntime
from coop_substrate.runtimes.headless_cli import Cli, ModelRuntime
from coop_substrate.runtimes.runtime import Runtime

ADAPTERS: dict[str, Callable[[Root, Member], Cli]] = {
    "claude": lambda root, member: Claude(),
    "codex": lambda root, member: Codex(root.home(member.nick) if member.is_isolated else ""),
    "gemini": lambda root, member: Gemini("gemini"),
    "opencode": lambda root, member: OpenCode("opencode"),
    "qwen": lambda root, member: Gemini("qwen"),
    "acp": lambda root, member: Acp("acp"),
}


def cli_for(root: Root, member: Member) -> Cli | None:
    """Return the adapter for the member's CLI, or None for a `command` agent."""
    return ADAPTERS[member.runtime](root, member) if member.runs_a_cli else None


def runtime_for(root: Root, member: Member) -> Runtime:
    return ModelRuntime(root, member, cli) if (cli := cli_for(root, member)) else CommandRuntime(root, member)


def expected_obstacle(root: Root, roster: Roster, member: Member) -> Obstacle | None:
    """Return why the agent could not start on new work, before that work has a workspace.

    A project's agent has its program looked for in the owner's checkout, of which a workspace is a copy. A program
    that is not there counts only if the project has no setup, which might make it.
    """
    in_own_folder = runtime_for(root, member).obstacle()
    project = roster.projects.get(member.project.lower())
    if not project or member.is_isolated or (in_own_folder and in_own_folder.kind is ObstacleKind.NO_FOLDER):
        return in_own_folder
    in_checkout = runtime_for(root, replace(member, dir=project.repository(root))).obstacle()
    if not in_checkout or in_checkout == in_own_folder or in_checkout.kind is ObstacleKind.NOT_EXECUTABLE:
        return in_checkout
    if in_checkout.kind is ObstacleKind.NO_FOLDER:  # That is the project's fault, and is reported as such.
        return None
    return None if project.setup else not_in_repository(in_checkout.path)
