"""`qm watch`: streaming what a launched agent does."""

import json
import sys
from contextlib import suppress
from typing import Annotated

import typer

from quartermaster.cli.completion import complete_nick
from quartermaster.cli.frame import Call, command, group, print_note

app = group("")


@command(app, "watch", "qm watch coder")
def watch(
    call: Call,
    subject: Annotated[
        str, typer.Argument(metavar="NICK|ID", help="An agent, or an assignment.", autocompletion=complete_nick)
    ],
    once: Annotated[bool, typer.Option("--once", help="Print the latest turn so far, and exit.")] = False,
) -> None:
    """Stream an agent's tool calls, their results and its text.

    It follows an agent until Ctrl-C, and an assignment until it closes. With --json, each line is one object.
    """
    from quartermaster.views import activity
    from quartermaster.views import watch as view

    overseer = call.as_owner()
    is_hint_due = not (once or call.as_json) and sys.stderr.isatty()
    with suppress(KeyboardInterrupt):
        for entry in view.watch(overseer, subject, follow=not once):
            print(json.dumps(entry) if call.as_json else activity.describe(entry, overseer.config.timezone), flush=True)
            if is_hint_due and entry["kind"] == "idle":
                print_note("Waiting for a turn. Ctrl-C stops watching, and leaves the agent alone.")
                is_hint_due = False
