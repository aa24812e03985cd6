"""`qm prune`: showing what disk space can be freed, and asking before freeing it."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from coop_substrate.formats.text import counted, format_size, one_line
from quartermaster.cli.frame import Call, command, group, print_note

app = group("")

MOST_OF_A_KIND = 20
_HEADINGS = {
    "large_output": "Large outputs of finished work. Each result keeps only its start.",
    "last_output": "Long output of a last job or check",
    "old_log": "Older logs",
    "search_index": "Search indexes, which the next search builds again",
    "draft": "Temporary files that a crash left",
}


def _show_files(files: list[dict[str, Any]], home: Path) -> None:
    for kind, heading in _HEADINGS.items():
        if of_kind := [file for file in files if file["kind"] == kind]:
            print(heading)
            for file in of_kind[:MOST_OF_A_KIND]:
                print(f"{format_size(file['bytes']):>10}  {one_line(os.path.relpath(file['path'], home), 200)}")
            if rest := of_kind[MOST_OF_A_KIND:]:
                size = format_size(sum(file["bytes"] for file in rest))
                print(f"{size:>10}  {counted(len(rest), 'smaller file')}, which --json lists")


@command(app, "prune", "qm prune --older-than 2d")
def prune(
    call: Call,
    older_than: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Leave the files that were written within this time.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Free the files without asking.")] = False,
) -> None:
    """Free disk space, after showing what would go.

    It never touches the journal, a room's messages and files, a workspace, or output that unfinished work needs.
    """
    home = call.overseer_even_on_a_full_disk().home
    if call.as_json:
        call.perform("prune", older_than=older_than, yes=yes)
        return
    preview = call.run("prune", older_than=older_than)
    _show_files(preview["files"], home.path)
    if not (yes and preview["files"]):
        print(call.done.pop())
        if not preview["files"]:
            return
        if not sys.stdin.isatty():
            print_note("Nothing was changed. To free it, add --yes.")
            return
        typer.confirm("Free it?", abort=True)
    call.perform("prune", yes=True, only=[file["path"] for file in preview["files"]])
