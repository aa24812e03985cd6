"""`qm agent attach`, `detach` and `type`: the commands for an agent in a terminal."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import printable
from quartermaster.cli.completion import Nick
from quartermaster.cli.frame import Call, command, group

app = group("")


@command(app, "attach", "qm agent attach coder --to claude --dir ~/src/shop")
def attach(
    call: Call,
    nick: Nick,
    to: Annotated[
        Literal["claude", "codex"] | None, typer.Option(help="Which CLI runs there. Needed the first time.")
    ] = None,
    dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The project. Default: its last one, else this folder.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask before changing the project's settings.")] = False,
) -> None:
    """Connect a terminal that you work in, through hooks.

    The agent is added if it is new. Run again, it brings the hooks up to date and frees the nick.
    """
    try:
        call.perform("agent_attach", nick=nick, to=to, dir=dir)
        return
    except Refusal as refusal:
        if refusal.details.get("missing") == "to":
            raise typer.BadParameter("say which CLI with --to claude or --to codex.") from None
        if refusal.code != "not_confirmed":
            raise
        preview = str(refusal.details["preview"])
        if not call.as_json:
            print(printable(preview), end="\n\n")
        if not yes and (call.as_json or not sys.stdin.isatty()):
            raise
    if not yes:
        is_new = call.overseer().roster.find(nick) is None
        typer.confirm(f"Add the agent {nick}, and make these changes?" if is_new else "Make these changes?", abort=True)
    call.perform("agent_attach", nick=nick, to=to, dir=dir, yes=True, preview=preview)


@command(app, "detach", "qm agent detach coder")
def detach(call: Call, nick: Nick) -> None:
    """Take out what `qm agent attach` added, and nothing else."""
    call.perform("agent_detach", nick=nick)


@command(app, "type", 'qm agent type coder "carry on"')
def type_(
    call: Call,
    nick: Nick,
    text: Annotated[str, typer.Argument(metavar="[TEXT]", help="One line.")] = "",
    press: Annotated[str, typer.Option(metavar="KEY", help="Enter, Escape, Up, Down or C-c.")] = "Enter",
) -> None:
    """Type into an agent's tmux pane, on the record. It must be in `type_into`."""
    call.perform("agent_type", nick=nick, text=text, press=press)
