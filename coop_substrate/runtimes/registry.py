"""Look up a launched agent's runtime by its name in coop.toml. Each CLI here is in `roster/runtime_kinds.py` too."""

from collections.abc import Callable

from coop_substrate.roster.members import Member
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
