"""Commands for stuck work that other requests wait for: skip and drop."""

from typing import Annotated

import typer

from quartermaster.cli.completion import Id, IfVersion
from quartermaster.cli.frame import Call, command, group

app = group("")


@command(app, "skip", "qm skip a-7")
def skip(call: Call, id: Id, if_version: IfVersion = None) -> None:
    """Let what waits for stuck work go ahead without it."""
    call.perform("skip", id=id, if_version=if_version)


@command(app, "drop", "qm drop a-7")
def drop(
    call: Call,
    id: Id,
    count: Annotated[int | None, typer.Option(metavar="N", help="Refuse unless just this many wait for it.")] = None,
    if_version: IfVersion = None,
) -> None:
    """Cancel every request that waits for stuck work."""
    call.perform("drop", id=id, count=count, if_version=if_version)
