"""Look up a launched agent's runtime by its name in coop.toml."""

from coop_substrate.roster.members import Member
from coop_substrate.roster.paths import Root
from coop_substrate.runtimes.claude import Claude
from coop_substrate.runtimes.codex import Codex
from coop_substrate.runtimes.command import CommandRuntime
from coop_substrate.runtimes.headless_cli import Cli, ModelRuntime
from coop_substrate.runtimes.runtime import Runtime

CLIS: dict[str, Cli] = {"claude": Claude(), "codex": Codex()}


def cli_for(root: Root, member: Member) -> Cli | None:
    """Return the adapter for the member's CLI, or None for a `command` agent."""
    if member.runtime == "codex" and member.is_isolated:
        return Codex(root.home(member.nick))
    return CLIS.get(member.runtime)


def runtime_for(root: Root, member: Member) -> Runtime:
    return ModelRuntime(root, member, cli) if (cli := cli_for(root, member)) else CommandRuntime(root, member)
