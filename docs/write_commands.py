"""Write commands.md from the commands' own help. `make docs` runs this, and a test checks that it was run."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.main import get_command

from coop_substrate.cli.main import build_parser
from quartermaster.cli.commands import app

INTRODUCTION = """\
# Commands

<!-- Written by `make docs`. Change the commands' help, not this page. -->

Every command takes `--json` and `--help`, and every `qm` command takes `--home DIR`.
"""
_SHARED = ("--json", "--home", "--help")


def _section(usage: list[str], summary: str, options: list[tuple[str, str]], example: str) -> str:
    bullets = "".join(f"- `{names}`: {text}\n" for names, text in options)
    parts = [f"## {' '.join(usage)}", " ".join(summary.split()), bullets.strip(), f"```\n{example}\n```"]
    return "\n" + "\n\n".join(filter(None, parts)) + "\n"


def _qm(command: Any, path: list[str]) -> Iterator[str]:
    if hasattr(command, "commands"):
        for name, below in command.commands.items():
            yield from _qm(below, [*path, name])
        return
    arguments = [one.metavar for one in command.params if one.param_type_name == "argument"]
    options = [
        (" ".join(filter(None, [", ".join(one.opts + one.secondary_opts), one.metavar])), one.help)
        for one in command.params
        if one.param_type_name == "option" and one.opts[0] not in _SHARED and not one.hidden
    ]
    yield _section(path + arguments, command.help, options, command.epilog.partition("Example: ")[2])


def _coop(parser: argparse.ArgumentParser, path: list[str]) -> Iterator[str]:
    arguments, options = [], []
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, below in action.choices.items():
                yield from _coop(below, [*path, name])
            return
        if not action.option_strings:
            arguments.append(f"[{action.metavar}]" if action.nargs in ("?", "*") else str(action.metavar))
        elif action.option_strings[-1] not in _SHARED:
            value = "" if action.nargs == 0 else f" {action.metavar or action.dest.upper()}"
            options.append((action.option_strings[-1] + value, action.help or ""))
    yield _section(path + arguments, parser.description or "", options, (parser.epilog or "").partition("Example: ")[2])


def page() -> str:
    return "".join([INTRODUCTION, *_qm(get_command(app), ["qm"]), *_coop(build_parser(), ["coop"])])


if __name__ == "__main__":
    Path(__file__).with_name("commands.md").write_text(page())
