"""`qm changes`, `qm diff`, `qm workspace` and `qm why`: reading changes."""

import os
import shutil
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from coop_substrate.formats.text import excerpt, printable
from quartermaster.cli.completion import ChangeId, complete_project
from quartermaster.cli.frame import Call, command, group
from quartermaster.cli.output import Cell, heading, table

if TYPE_CHECKING:
    from quartermaster.tools.owner.changes import DiffResult, ListResult, WhyResult

app = group("")


@command(app, "changes", "qm changes --all")
def changes(
    call: Call, all: Annotated[bool, typer.Option("--all", "-a", help="Landed and discarded ones too.")] = False
) -> None:
    """List the changes that may yet land, and what each waits for."""
    from quartermaster.tools import registry

    call.answer(registry.read(call.overseer(), "changes", all=all), _show_changes)


def _show_changes(result: "ListResult") -> None:
    rows = []
    for row in result["changes"]:
        style = "green" if row["state"] == "landed" else "yellow" if row["turn"] == "owner" else ""
        state = row["state"].replace("_", " ") + (f" #{row['position']}" if row["position"] else "")
        more = "\n".join(filter(None, [row["standing"] * (row["standing"] != state), row["next_step"]]))
        rows.append((row["id"], row["project"], row["agent"] or "-", Cell(state, style), Cell(row["title"], more=more)))
    table(("ID", "Project", "Agent", "State", "Change"), rows)


@command(app, "diff", "qm diff a-7")
def diff(
    call: Call,
    id: ChangeId,
    stat: Annotated[bool, typer.Option("--stat", help="Only how many lines each file gains and loses.")] = False,
) -> None:
    """Show what a change does.

    That is the commit that would land, or else the work so far. On a terminal it is in colour, goes through $PAGER, and
    has its control characters spelled out. Piped, it is git's patch, byte for byte.
    """
    from quartermaster.tools import registry

    # The action's text has a limit, and is not exact if a file is not UTF-8. So the patch itself is read from git.
    result = registry.read(call.overseer(), "diff", id=id, stat=stat or not call.as_json)
    call.answer(result, lambda result: _show_diff(call, result, stat))


def _show_diff(call: Call, result: "DiffResult", stat: bool) -> None:
    from coop_substrate.workspaces import history, repository
    from quartermaster.cli import patches

    overseer = call.overseer()
    git = repository.open_git(overseer.home.coop, overseer.roster.project(result["project"]))
    with history.patch(git, result["base"], result["commit"], stat=stat) as patch:
        if not sys.stdout.isatty():
            shutil.copyfileobj(patch, sys.stdout.buffer)
        elif result["files"]:
            patches.page(patches.for_terminal(patch, stat=stat))


@command(app, "workspace", 'cd "$(qm workspace a-7)"')
def workspace(call: Call, id: ChangeId) -> None:
    """Print the folder of a change's worktree.

    Once that has been removed, this exits with 1, and says where the work is saved.
    """
    from quartermaster.tools import registry

    call.answer(registry.read(call.overseer(), "workspace", id=id), lambda result: _print_path(result["path"]))


def _print_path(path: str) -> None:
    if sys.stdout.isatty():
        print(printable(path))
    else:
        sys.stdout.buffer.write(os.fsencode(path) + b"\n")


@command(app, "why", "qm why 3f2a9c1")
def why(
    call: Call,
    commit: Annotated[str, typer.Argument(metavar="COMMIT", help="Any name that git has for it, such as main~2.")],
    project: Annotated[
        str | None, typer.Option(metavar="NAME", help="Look only in this project.", autocompletion=complete_project)
    ] = None,
) -> None:
    """Say where a commit came from: who asked for what, and how it was checked, reviewed and approved.

    Each fact comes with how it is known. For a commit that no change made, this exits with 1.
    """
    from quartermaster.tools import registry

    call.answer(registry.read(call.overseer(), "why", commit=commit, project=project), _show_why)


def _show_why(result: "WhyResult") -> None:
    from quartermaster.views.why import label

    heading(f"{result['id']}  {result['project']}  {result['state'].replace('_', ' ')}  {result['title']}")
    rows = [(label(fact), Cell(excerpt(fact["text"]), more=fact["known"])) for fact in result["evidence"]]
    table((), rows)
    print(f"\nIn full: qm show {result['assignment']}, qm diff {result['id']}")
