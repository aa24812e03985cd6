"""Presets for an agent's `allowed_tools`. Each is saved as ordinary rules, which the owner can read and remove."""

from collections.abc import Mapping
from typing import NamedTuple

from coop_substrate.formats.names import listed
from coop_substrate.protocol.permissions import SHELL
from coop_substrate.roster.runtime_kinds import CLI_KINDS
from coop_substrate.runtimes.allow_rules import exact_rule
from quartermaster.home.config import Check

# Not `branch`, `tag` or `stash`, which also change things, nor `grep`, which can start a program.
_READING_GIT = ("status", "diff", "log", "show", "blame", "ls-files", "rev-parse")


class Preset(NamedTuple):
    rules: list[str]
    warning: str = ""  # What was left out, and why.


def coding_preset(runtime: str, checks: Mapping[str, Check]) -> Preset:
    """Return the rules for ordinary coding: git's commands that read, and each check's exact command."""
    if runtime == "codex":
        return Preset(
            [],
            "The preset adds no rule for Codex. It runs git and your checks inside its sandbox without asking, "
            "and a rule would let it run them outside.",
        )
    if runtime not in CLI_KINDS:
        return Preset([], f"The preset adds no rule: `allowed_tools` does not apply to the runtime {runtime}.")
    by_check = {name: exact_rule(SHELL, check.command) for name, check in checks.items()}
    rules = [f"{SHELL}(git {verb}:*)" for verb in _READING_GIT] + [
        rule for found in by_check.values() for rule in found
    ]
    left_out = listed([name for name, found in by_check.items() if not found])
    warning = f"No rule can name just the command of these checks, so they still need permission: {left_out}."
    return Preset(rules, "" if all(by_check.values()) else warning)
