"""The `qm` command, put together."""

import sys
from typing import Annotated

import typer

from quartermaster.cli import (
    agents,
    attaching,
    braking,
    desk,
    homes,
    journal,
    karma,
    ledger,
    retiring,
    rooms,
    running,
    schedules,
    stats,
    team,
    waiting,
    work,
)
from quartermaster.cli.frame import HomeOption, group

app = group("Delegate to your agents, and know how each request stands. New here? Try `qm demo`.")
for commands in (homes.app, desk.app, work.app, waiting.app, ledger.app, stats.app, team.app, running.app, braking.app):
    app.add_typer(commands)
agents.app.add_typer(attaching.app)
agents.app.add_typer(retiring.app)
app.add_typer(agents.app, name="agent")
app.add_typer(rooms.app, name="room")
app.add_typer(schedules.app, name="schedule")
app.add_typer(karma.app, name="karma")
app.add_typer(desk.notify_app, name="notify")
app.add_typer(journal.app, name="journal")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"quartermaster {version('quartermaster')}")
        raise typer.Exit


@app.callback()
def options(
    home: HomeOption = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Each command reads `--home` from here if it was not given its own."""


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="qm" if sys.argv[0].endswith(".py") else None)
