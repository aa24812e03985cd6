"""Printing for `coop`: the result on stdout, and anything beside it on stderr."""

import sys
from argparse import Namespace

from coop_substrate.cli.streams import OutputLost
from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import printable


def print_result(arguments: Namespace, text: str, /, **result: object) -> None:
    """Print a command's result: `result` as JSON under `--json`, otherwise `text`.

    Call it once the work is done. If stdout fails, the command ends here, with the result on stderr.
    """
    shown = printable(text)
    if arguments.json:
        import json

        shown = json.dumps({"ok": True, **result})
    try:
        if shown:
            print(shown, flush=True)
    except OutputLost as lost:
        lost.done = text or shown
        raise


def print_refusal(refusal: Refusal, *, as_json: bool) -> None:
    """Print a refusal: as JSON on stdout, or else its reason on stderr."""
    if not as_json:
        print_notes([refusal.reason])
        return
    import json

    try:
        print(json.dumps(refusal.as_result()), flush=True)
    except OutputLost as lost:
        lost.refused = refusal.reason
        raise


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
