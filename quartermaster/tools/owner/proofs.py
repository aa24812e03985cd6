"""The action that writes the proof of one assignment, change or goal."""

import os
from typing import Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.text import counted
from coop_substrate.system.files import write_atomic
from quartermaster.checkpoints.signing import make_checkpoint
from quartermaster.proofs.prove import prove
from quartermaster.proofs.selection import select
from quartermaster.proofs.subject import Kind
from quartermaster.publishing import outbox
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import FilePath, Id, ToolArguments
from quartermaster.tools.principal import ON_HOST


class ProveArguments(ToolArguments):
    id: Id = Field(description="An assignment, the first assignment of a change, or a goal.")
    out: FilePath = Field(description="A file that does not exist yet.")


class ProveResult(TypedDict):
    ok: Literal[True]
    file: str
    subject: str
    kind: Kind
    events: int
    size: int  # Of the checkpoint.
    shared_left_out: int
    names: list[str]
    note: NotRequired[str]


def _describe(context: Context, arguments: ProveArguments, result: ProveResult) -> str:
    return (
        f"Wrote {counted(result['events'], 'event')} of the {result['kind']} {result['subject']} to {arguments.out}.\n"
        "`qm journal verify-proof FILE --key KEY` checks it anywhere, with the key that `qm journal key` prints."
    )


@action(_describe, via=ON_HOST)  # It writes a file at any path.
def journal_prove(context: Context, arguments: ProveArguments) -> ProveResult:
    """Write a proof of one assignment, change or goal, under a checkpoint that covers all of it."""
    overseer, target = context.overseer, context.path(arguments.out)
    if os.path.lexists(target):
        raise Refusal("file_exists", f"{target} exists already, and was not touched. Name a new file.")
    context.catch_up()
    with overseer.journal.reading():
        select(overseer.journal, arguments.id)  # A mistyped id makes no checkpoint.
    signed = make_checkpoint(overseer)
    made = prove(overseer, arguments.id, signed)
    try:
        write_atomic(target, made.text, replace=False)
    except OSError as error:
        raise refusal_for(error, f"write {target}") from None
    result: ProveResult = {
        "ok": True,
        "file": target,
        "subject": made.subject,
        "kind": made.kind,
        "events": made.events,
        "size": signed.checkpoint.size,
        "shared_left_out": made.shared_left_out,
        "names": made.names,
    }
    if note := " ".join(filter(None, [made.caveats(), *outbox.deliver(overseer)])):
        result["note"] = note
    return result
