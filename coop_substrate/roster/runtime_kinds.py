"""What coop.toml and the sandboxes need to know of each coding agent's CLI, without loading its adapter.

To add a runtime, write its adapter in `runtimes/`, list that in `runtimes/registry.py`, and add an entry here.
"""

from typing import NamedTuple


class CliKind(NamedTuple):
    """The facts about one CLI. Its runtime's name is also the name of its program."""

    title: str
    permission_modes: tuple[str, ...]
    no_prompt_switches: tuple[str, ...]  # A mode or an argument that contains one of these turns its prompts off.
    env_prefixes: tuple[str, ...]  # How the names start of the variables that it needs inside a sandbox.
    prompts: str = "deny"  # What an agent's `prompts` is unless it is set.


CLI_KINDS = {
    "claude": CliKind(
        "Claude Code",
        permission_modes=("acceptEdits", "auto", "bypassPermissions", "default", "dontAsk", "plan"),
        no_prompt_switches=("bypassPermissions", "--dangerously-"),
        env_prefixes=("ANTHROPIC_", "CLAUDE_CODE_"),
    ),
    "codex": CliKind(
        "Codex",
        permission_modes=("workspace-write", "danger-full-access", "read-only"),
        no_prompt_switches=("danger-full-access", "--dangerously-", "--yolo"),
        env_prefixes=("OPENAI_", "CODEX_API_KEY"),
    ),
}
RUNTIMES = ("attached", "command", *CLI_KINDS)
