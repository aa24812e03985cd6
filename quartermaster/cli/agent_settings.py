"""The options that `qm agent add` and `qm agent set` share."""

from typing import Annotated, Any

import typer

from coop_substrate.roster.runtime_kinds import RUNTIMES
from quartermaster.cli.completion import complete_project


def _option(metavar: str, summary: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=summary)


def options(
    runtime: Annotated[
        str | None,
        typer.Option(
            metavar="KIND",
            help="attached (you start it), command, claude, codex, gemini, opencode, qwen, or acp with --command.",
            autocompletion=lambda: list(RUNTIMES),
        ),
    ] = None,
    command: Annotated[
        str | None, _option("CMD", "The program: request on stdin, result on stdout. Or a coding agent's CLI.")
    ] = None,
    dir: Annotated[str | None, _option("DIR", "Where it works. Default: this folder.")] = None,
    project: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The project in whose worktrees it works.", autocompletion=complete_project),
    ] = None,
    room: Annotated[str | None, _option("ROOM", "Its home room. Default: its nick.")] = None,
    role: Annotated[str | None, _option("TEXT", "What it is for.")] = None,
    owns: Annotated[list[str] | None, _option("TERMS", "The subjects it looks after, with commas between.")] = None,
    expect: Annotated[str | None, _option("DURATION", "Its normal silence, after which it is chased.")] = None,
    unsigned: Annotated[
        bool | None, typer.Option("--unsigned/--signed", help="Whether its `echo` lines count.")
    ] = None,
    isolation: Annotated[str | None, _option("KIND", "none, user, bwrap or container.")] = None,
    sees: Annotated[list[str] | None, _option("PATH", "Something more that its sandbox may read.")] = None,
    model: Annotated[str | None, _option("NAME", "The model, for a coding agent.")] = None,
    args: Annotated[str | None, _option("ARGS", "More arguments for its CLI, as one text.")] = None,
    allowed_tools: Annotated[
        list[str] | None, _option("RULE", "A call that it may make unasked; adds to the list.", "--allow")
    ] = None,
    allow_preset: Annotated[str | None, _option("NAME", "coding: allow read-only git and your checks.")] = None,
    prompts: Annotated[str | None, _option("ask|deny", "Whether a call that needs permission waits for you.")] = None,
    permission_timeout: Annotated[str | None, _option("DURATION", "How long such a call waits. Default: 60m.")] = None,
    permission_mode: Annotated[str | None, _option("MODE", "Its CLI's permission mode, or Codex's sandbox.")] = None,
    billing: Annotated[str | None, _option("KIND", "subscription withholds exported API keys; api uses them.")] = None,
    logs: Annotated[list[str] | None, _option("FILE", "A log of its own for `qm doctor` to show.", "--log")] = None,
    timeout: Annotated[str | None, _option("DURATION", "Stop a turn that runs longer. Default: never.")] = None,
    turns_per_hour: Annotated[int | None, _option("N", "Its own cap; 0 removes it.")] = None,
    spend_per_day: Annotated[float | None, _option("USD", "Its own cap; 0 removes it.")] = None,
    tmux: Annotated[str | None, _option("TARGET", "Its tmux pane, for the web desk to show.")] = None,
) -> None:
    """Declare the shared options. Only the signature is used: see `frame.command`."""
