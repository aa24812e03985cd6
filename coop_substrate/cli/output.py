"""Printing for `coop`: the result on stdout, and anything beside it on stderr."""

import sys
from argparse import Namespace

from coop_substrate.formats.text import printable


def print_result(arguments: Namespace, text: str, /, **result: object) -> None:
    """Print a command's result: `result` as JSON under `--json`, otherwise `text`."""
    if arguments.json:
        import json

        print(json.dumps({"ok": True, **result}), flush=True)
    elif text:
        print(printable(text), flush=True)


def print_whole(line: str) -> None:
    """Print a line and its line break in one write, for output that is read as it comes.

    When stdout is unbuffered, `print` writes the line break separately, and a kill can lose it.
    """
    sys.stdout.write(line + "\n")
    sys.stdout.flush()


def print_notes(notes: list[str]) -> None:
    """Print each note on stderr."""
    for note in notes:
        print(printable(note), file=sys.stderr, flush=True)
