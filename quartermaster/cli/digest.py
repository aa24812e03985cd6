"""`qm digest`: printing what a period has brought."""

from typing import Annotated

import typer

from quartermaster.cli.frame import Call, command, group
from quartermaster.cli.output import wrapped

app = group("")


@command(app, "digest", 'qm digest --since "yesterday 6pm"')
def digest(
    call: Call,
    since: Annotated[str, typer.Option(metavar="WHEN", help="A duration or a time. By default, 12h.")] = "12h",
    whole: Annotated[bool, typer.Option("--all", help="Cut no list short.")] = False,
) -> None:
    """Say what finished, failed and waits for you, and what it cost."""
    from quartermaster.views.digest_text import INDENT

    result = call.run("digest", since=since, all=whole)
    call.answer(
        result, lambda _: print(*(wrapped(line, indent=INDENT) for line in call.done[-1].split("\n")), sep="\n")
    )
