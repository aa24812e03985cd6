"""`qm project`: adding, changing, listing and removing the repositories that agents work on."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from coop_substrate.roster.projects import LANDING_MODES
from quartermaster.cli.completion import complete_check, complete_nick, complete_project
from quartermaster.cli.frame import Call, command, group
from quartermaster.cli.output import Cell, table

if TYPE_CHECKING:
    from quartermaster.views.projects import ProjectRow

app = group("Give each assignment in a git repository its own worktree, and land its work.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="A project.", autocompletion=complete_project)]


def _option(metavar: str, summary: str, complete: Any = None) -> Any:
    return typer.Option(metavar=metavar, help=summary, autocompletion=complete)


def _options(
    target: Annotated[
        str | None, _option("BRANCH", "Where changes land. Default: the repository's default branch.")
    ] = None,
    setup: Annotated[str | None, _option("CMD", "Run first in each new worktree, such as npm ci.")] = None,
    setup_timeout: Annotated[str | None, _option("DURATION", "How long the setup may take. Default: 10m.")] = None,
    check: Annotated[
        str | None, _option("NAME", "One of your [checks], which every change must pass.", complete_check)
    ] = None,
    check_command: Annotated[
        str | None, _option("CMD", "Define that check. Without --check, it is named after the project.")
    ] = None,
    reviewer: Annotated[str | None, _option("NICK", "The agent that reviews every change.", complete_nick)] = None,
    land: Annotated[
        str | None,
        _option(
            "ask|auto|push",
            "Wait for `qm land` (the default), land at once, or push a branch.",
            lambda: list(LANDING_MODES),
        ),
    ] = None,
    remote: Annotated[str | None, _option("NAME", "Where --land push pushes. Default: origin.")] = None,
    after_push: Annotated[str | None, _option("CMD", "Run after a push, such as gh pr create --fill.")] = None,
    keep: Annotated[
        str | None, _option("DURATION", "How long a removed worktree's work stays saved. Default: 30d.")
    ] = None,
) -> None:
    """Declare the options that `add` and `set` share. Only the signature is used: see `frame.command`."""


@command(app, "add", 'qm project add shop ~/src/shop --check-command "make test" --reviewer scout', _options)
def add(
    call: Call,
    name: Annotated[str, typer.Argument(metavar="NAME", help="What to call it.")],
    path: Annotated[str, typer.Argument(metavar="PATH", help="Your checkout of the repository.")],
    **given: Any,
) -> None:
    """Add a git repository in which each assignment gets its own worktree."""
    call.perform("project_add", name=name, path=path, **given)


@command(app, "set", "qm project set shop --land auto", _options)
def set_(
    call: Call,
    name: Name,
    path: Annotated[
        str | None, typer.Option("--path", metavar="PATH", help="Where your checkout has moved to.")
    ] = None,
    **given: Any,
) -> None:
    """Change a project's settings. An empty value removes one."""
    if all(value is None for value in (path, *given.values())):
        raise typer.BadParameter("give a setting to change, such as --land auto.")
    call.perform("project_set", name=name, path=path, **given)


@command(app, "list", "qm project list")
def list_(call: Call) -> None:
    """List the projects and their settings."""

    def cells(row: "ProjectRow") -> tuple[str | Cell, ...]:
        facts = {"agents": ", ".join(row["agents"]), "setup": row["setup"], "after a push": row["after_push"]}
        more = "\n".join(f"{name}: {value}" for name, value in facts.items() if value)
        land = f"push to {row['remote']}" if row["land"] == "push" else row["land"]
        return (
            row["name"],
            row["target"],
            land,
            row["check"] or "-",
            row["reviewer"] or "-",
            Cell(row["path"], more=more),
        )

    headings = ("Project", "Target", "Land", "Check", "Reviewer", "Checkout")
    call.answer(call.run("project_list"), lambda result: table(headings, list(map(cells, result["projects"]))))


@command(app, "remove", "qm project remove shop")
def remove(call: Call, name: Name) -> None:
    """Remove a project that has no agents and no unfinished changes. Its repository stays."""
    call.perform("project_remove", name=name)
