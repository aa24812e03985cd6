"""`qm allow` and `qm deny`, and a permission request as `qm inbox` and `qm show` print it."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from coop_substrate.cli.arguments import text_argument
from quartermaster.cli.completion import IfVersion, complete_permission
from quartermaster.cli.display import show_steps
from quartermaster.cli.frame import Call, command, group

if TYPE_CHECKING:
    from quartermaster.overseer import Overseer

app = group("")

PermissionId = Annotated[
    str, typer.Argument(metavar="P", help="A permission request, such as p-1.", autocompletion=complete_permission)
]


@command(app, "allow", "qm allow p-1")
def allow(
    call: Call,
    id: PermissionId,
    always: Annotated[bool, typer.Option("--always", help="Also save the rule that the request shows.")] = False,
    if_version: IfVersion = None,
) -> None:
    """Let an agent make the tool call that it asked about."""
    call.perform("allow", id=id, always=always, if_version=if_version)


@command(app, "deny", 'qm deny p-1 "use the staging database"')
def deny(
    call: Call,
    id: PermissionId,
    reason: Annotated[
        list[str] | None, typer.Argument(metavar="[REASON]", help="For the agent, or - for stdin.")
    ] = None,
    if_version: IfVersion = None,
) -> None:
    """Refuse an agent the tool call that it asked about."""
    call.perform("deny", id=id, reason=text_argument(" ".join(reason)) if reason else None, if_version=if_version)


def show_permission(call: Call, overseer: "Overseer", id: str) -> None:
    """Print one request whole, how it stands, and its events."""
    from quartermaster.audit.event_text import timeline_row
    from quartermaster.ledger import permission_text, permissions
    from quartermaster.ledger.status_text import local_time

    zone = overseer.config.timezone
    with overseer.ledger.reading():
        permission = permissions.get(overseer, id)
        details = permission_text.as_json(overseer, permission)
        standing = permission_text.how_it_stands(overseer, permission)
    steps = [timeline_row(event) for event in sorted(permission.events)]

    def show(result: dict[str, Any]) -> None:
        print(permission_text.in_full(permission.asked))
        if result["state"] == permissions.PENDING:
            print(permission_text.how_to_answer(permission.asked, local_time(result["until"], overseer.now(), zone)))
        else:
            print(f"It {standing}.")
        print()
        show_steps([steps[0] | {"text": ""}, *steps[1:]], zone, with_ids=False)

    call.answer({"ok": True, **details, "standing": standing, "timeline": steps}, show)
