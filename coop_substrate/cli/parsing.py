"""Declare and parse `coop` commands with argparse, so that no value is dropped and text may open with a dash."""

import argparse
import os
import re

from coop_substrate.formats.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Commands = argparse._SubParsersAction[argparse.ArgumentParser]

TEXT_HELP = "the text, or - to read it from stdin: - <<'EOF' keeps backticks and $ from the shell"
QUOTING_HELP = """\
Give Markdown, `backticks` or a $ on stdin, in a quoted here-document, so that the shell leaves them alone:

coop reply a-7 done - <<'EOF'
Fixed `total()`, which saves $90 a month.
EOF"""
DASH_HINT = "If that is part of the text, put your options first, then --, and then the text."

_LONG_OPTION = r"(?as)(--[A-Za-z][\w-]*)(?:=.*)?"


def given_twice(option: str, first: object, second: object) -> str:
    """Word the error for two values of an option that takes one."""
    values = " and ".join(f'"{printable(str(value)[:60])}"' for value in (first, second))
    return f"{option} is given twice, as {values}, and takes one value. Nothing was done."


class _StoreOnce(argparse.Action):
    """Store a value, and refuse a second one that differs. argparse's own action would keep only the last."""

    def __call__(self, parser: "Any", namespace: argparse.Namespace, value: object, option: str | None = None) -> None:
        if option and (first := parser.given.setdefault(self.dest, value)) != value:
            parser.error(given_twice(option, first, value))
        setattr(namespace, self.dest, value)


def skip_translations() -> None:
    """Stop argparse from looking for translations of its words, which imports `locale`. `coop` is in English."""
    vars(argparse)["_"] = str


def _terminal_columns() -> int:
    if (given := os.environ.get("COLUMNS", "")).isdecimal() and int(given):
        return int(given)
    return (os.isatty(1) and os.get_terminal_size(1).columns) or 80


class _Formatter(argparse.HelpFormatter):
    """A formatter that is told its width. argparse makes one for each argument, and would import `shutil` to ask."""

    def __init__(self, prog: str) -> None:
        super().__init__(prog, width=_terminal_columns() - 2)


class RawDescriptionFormatter(_Formatter, argparse.RawDescriptionHelpFormatter):
    """The same, for a description whose line breaks are kept."""


class Parser(argparse.ArgumentParser):
    """The parser of `coop` and of each command in it. A command's free text is its last argument, named `text`."""

    def __init__(self, **options: "Any") -> None:
        super().__init__(**{"formatter_class": _Formatter, **options})
        self.register("action", None, _StoreOnce)
        self.given: dict[str, object] = {}

    def _takes_text(self) -> bool:
        return any(action.dest == "text" for action in self._actions)

    def _parse_optional(self, word: str) -> "Any":
        """Tell an option from an argument, for which argparse expects None. Only `-h` and `--name` are not text."""
        if self._takes_text() and word != "-h":
            if not (option := re.fullmatch(_LONG_OPTION, word)):
                return None
            if not any(name.startswith(option[1]) for name in self._option_string_actions):
                if " " in word:
                    return None
                self.error(f"there is no option {option[1]}. {DASH_HINT}")
        return super()._parse_optional(word)

    def parse_known_args(self, args: "Any" = None, namespace: "Any" = None) -> "Any":
        self.given = {}
        parsed, rest = super().parse_known_args(args, namespace)
        if not self._takes_text():
            return parsed, rest
        # argparse stops gathering the text at an option that stands before it or in it.
        if "--" in rest and rest.count("--") == args.count("--"):
            rest.remove("--")
        parsed.text = [*parsed.text, *rest]
        return parsed, []


def subcommands(parser: argparse.ArgumentParser) -> "Commands":
    return parser.add_subparsers(metavar="COMMAND", required=True)


def command(commands: "Commands", name: str, handler: str, summary: str, example: str) -> argparse.ArgumentParser:
    """Add a subcommand with a `--json` flag, and return its parser.

    `handler` is `module:function`, under coop_substrate.cli. It is imported only when the command runs.
    """
    parser = commands.add_parser(name, help=summary, description=summary, epilog=f"Example: {example}")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(handler=handler)
    return parser
