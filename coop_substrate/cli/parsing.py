"""Helpers for declaring `coop` commands with argparse."""

import argparse

TYPE_CHECKING = False
if TYPE_CHECKING:
    Commands = argparse._SubParsersAction[argparse.ArgumentParser]

TEXT_HELP = "the text, or - to read it from stdin"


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
