"""`qm review` and `qm overrule`."""

from typing import Annotated

import typer

from coop_substrate.cli.arguments import text_argument
from quartermaster.cli.completion import Id, IfVersion, complete_nick
from quartermaster.cli.frame import Call, command, group

app = group("")


@command(app, "review", "qm review a-7 --by scout")
def review(
    call: Call,
    id: Id,
    by: Annotated[str, typer.Option(metavar="NICK", help="The reviewer.", autocompletion=complete_nick)],
    if_version: IfVersion = None,
) -> None:
    """Have work reviewed, or change its reviewer. It may be waiting, open or done."""
    call.perform("review", id=id, by=by, if_version=if_version)


@command(app, "overrule", 'qm overrule a-7 approve "the naming can wait"')
def overrule(
    call: Call,
    id: Id,
    verdict: Annotated[str, typer.Argument(metavar="VERDICT", help="approve or reject.")],
    text: Annotated[
        str | None, typer.Argument(metavar="[TEXT]", help="Remarks, or - to read them from stdin. A reject needs them.")
    ] = None,
    if_version: IfVersion = None,
) -> None:
    """Approve or reject done work yourself, whatever its reviewer says."""
    call.perform("overrule", id=id, verdict=verdict, text=text and text_argument(text), if_version=if_version)
