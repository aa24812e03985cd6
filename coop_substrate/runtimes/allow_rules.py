"""Match a tool call against an agent's `allowed_tools`, and write the rule that would allow one.

The syntax is Claude Code's: `Bash(make test)` allows just that command, and `Bash(make:*)` any that starts with that
word. Here the second kind fits only a plain command, since shell syntax could add another.
"""

import re
import shlex
from collections.abc import Sequence

from coop_substrate.protocol.permissions import SHELL
from coop_substrate.runtimes.program import coop_program
from coop_substrate.runtimes.turn_events import PermissionNeeded

# What an agent needs in order to take part. `coop run` and `coop hook` are not among them.
AGENT_COMMANDS = (
    *("reply", "ask", "say", "read", "brief", "tick", "task", "mail", "remember", "recall", "diary", "retire", "karma"),
    *("delegate", "workspace", "mesh send", "mesh read", "mesh brief", "mesh search", "mesh --help", "--help", "-h"),
)
_PLAIN_WORDS = r"""(?:[\w@%+=:,./ -]|'[^']*'|"[^"$`\\!]*")*+"""
# The shell expands nothing in a here-document whose marker is quoted.
_PLAIN_COMMAND = rf"(?s){_PLAIN_WORDS}(?:<< ?'(\w+)'\n(.*))?"


def coop_rules() -> list[str]:
    """Return the rules that allow an agent's `coop` commands."""
    programs = dict.fromkeys(["coop", shlex.join(coop_program())])
    return [f"{SHELL}({program} {command}:*)" for program in programs for command in AGENT_COMMANDS]


def exact_rule(tool: str, subject: str) -> tuple[str, ...]:
    """Return the rule that allows just this command or path. Empty if the syntax can't say that safely."""
    return (f"{tool}({subject})",) if re.fullmatch(r"[^*()\\\n]{1,300}", subject) else ()


def _first_words(command: str) -> str:
    """Return a command's program and subcommand. Its later words may hold a secret."""
    words = [word for word in command.split()[:4] if "=" not in word]
    return " ".join(words[:1] + [word for word in words[1:2] if re.fullmatch("[a-z][a-z-]{1,15}", word)])


def in_brief(tool: str, subject: str) -> str:
    """Name a call in a few words that are safe to post, as in `Bash(npm test)`."""
    shown = _first_words(subject) if tool == SHELL else subject.partition("\n")[0]
    return f"{tool}({shown})" if shown else tool


def rules_for_denial(tool: str, subject: str) -> tuple[str, ...]:
    """Return the rules that would allow a call which Claude Code denied without suggesting any."""
    if tool != SHELL:
        return exact_rule("Read" if tool == "Read" else "Edit", f"/{subject}") if subject.startswith("/") else (tool,)
    commands = re.split(r"&&|\|\||[;|\n]", re.sub(r"""(?s)'[^']*'|"[^"]*"|<<.*""", "''", subject))
    starts = [start for start in map(_first_words, commands) if re.fullmatch(r"[\w./ -]+", start)]
    return tuple(f"{SHELL}({start}:*)" for start in starts if start.split()[0] != "cd")


def is_allowed(call: PermissionNeeded, rules: Sequence[str]) -> bool:
    """Return whether these rules let the call run without asking."""
    if call.tool in rules or (call.rules and set(call.rules) <= set(rules)):
        return True
    if call.tool != SHELL:
        return False
    prefixes = [found[1] for rule in rules if (found := re.fullmatch(rf"{SHELL}\((.+?)[: ]\*\)", rule))]
    starts_right = any(f"{call.detail} ".startswith(f"{prefix} ") for prefix in prefixes)
    return any(rule in rules for rule in exact_rule(SHELL, call.detail)) or (starts_right and _is_plain(call.detail))


def _is_plain(command: str) -> bool:
    """Return whether the shell would run just one program, with the arguments as they are written."""
    if not (found := re.fullmatch(_PLAIN_COMMAND, command.rstrip("\n"))):
        return False
    *text, last = (found[2] or "").split("\n")
    return not found[1] or (last == found[1] and found[1] not in text)
