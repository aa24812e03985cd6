"""`qm land` and `qm discard`."""

import sys
import time
from typing import TYPE_CHECKING, Annotated

import typer

from quartermaster.cli.completion import ChangeId, IfVersion
from quartermaster.cli.frame import Call, command, group, print_note

if TYPE_CHECKING:
    from quartermaster.overseer import Overseer

app = group("")

_POLL_SECONDS = 0.2


@command(app, "land", "qm land a-7")
def land(
    call: Call,
    id: ChangeId,
    commit: Annotated[
        str | None, typer.Option(metavar="SHA", help="Land it only if this is still its commit, as `qm diff` showed.")
    ] = None,
    if_version: IfVersion = None,
) -> None:
    """Approve a change, which is then rebased, checked again and put on its target branch.

    If `qm up` is running, it does that, and this waits for the outcome only on a terminal. A script uses `qm wait`.
    """
    from quartermaster.ledger import changes
    from quartermaster.tools.owner.landing import describe_landing

    result, overseer = call.run("land", id=id, commit=commit, if_version=if_version), call.overseer()
    if not overseer.home.up_holder():
        _do_as_qm_up_would(overseer)
    elif sys.stdout.isatty() and not call.as_json and _is_in_the_queue(overseer, id):
        print_note(f"{call.done[-1]} Ctrl-C leaves it there.")
        while _is_in_the_queue(overseer, id) and overseer.home.up_holder():
            time.sleep(_POLL_SECONDS)
    with overseer.ledger.reading():
        result |= changes.get(overseer, id).row()
    call.answer(result, describe_landing(call.context("land"), None, result))


def _is_in_the_queue(overseer: "Overseer", id: str) -> bool:
    from quartermaster.ledger import changes

    with overseer.ledger.reading():
        change = changes.get(overseer, id)
    return change.state is changes.ChangeState.LANDING and not change.work.landing.blocked


def _do_as_qm_up_would(overseer: "Overseer") -> None:
    """Run the landing queue, and post what follows from that."""
    from quartermaster.landing.jobs import Jobs
    from quartermaster.tick.tick import tick

    if Jobs().run(overseer):
        tick(overseer)


@command(app, "discard", "qm discard a-7")
def discard(call: Call, id: ChangeId, if_version: IfVersion = None) -> None:
    """Give up a change. Its work is saved under a git ref, and its workspace is removed."""
    call.perform("discard", id=id, if_version=if_version)
    if not (overseer := call.overseer()).home.up_holder():
        _do_as_qm_up_would(overseer)
