"""`qm agent test`: trying a coding agent on one tiny real job."""

import sys
from typing import Annotated, Any

import typer

from coop_substrate.system.signals import exiting_on_signals
from quartermaster.cli.completion import Nick
from quartermaster.cli.frame import Call, command, group, print_note
from quartermaster.cli.output import Cell, table, wrapped

app = group("")

_STYLES = {"ok": "green", "failed": "red", "skipped": "dim"}


@command(app, "test", "qm agent test coder")
def test(
    call: Call,
    nick: Nick,
    timeout: Annotated[str, typer.Option(metavar="DURATION", help="Give up after this long.")] = "2m",
) -> None:
    """Give a coding agent one tiny real job, and report what worked.

    The job only prints a word, with your own login. Exits 1 if a step failed.
    """

    def show(result: Any) -> None:
        rows = [
            (
                step["step"].replace("_", " "),
                Cell(step["outcome"], _STYLES[step["outcome"]]),
                Cell(step["text"], more=step["next_step"] or ""),
            )
            for step in result["steps"]
        ]
        table((), rows)
        print(wrapped(call.done[-1]))

    if sys.stderr.isatty():
        print_note(f"Testing {nick}, for up to {timeout}.")
    with exiting_on_signals():
        result = call.run("agent_test", nick=nick, timeout=timeout)
    call.answer(result, show)
    raise typer.Exit(0 if result["ok"] else 1)
