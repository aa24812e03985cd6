"""The owner's actions on checkpoints: sign one, and show or replace the key."""

from typing import Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.text import counted
from quartermaster.checkpoints import signing
from quartermaster.checkpoints.note import to_base64
from quartermaster.home.settings_record import notice_edits
from quartermaster.publishing import outbox
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import ToolArguments
from quartermaster.tools.principal import ON_HOST, Via

_NEW_ORIGIN = (
    "The journal no longer holds all that was signed, as after a restored backup, so this begins a new origin. "
    "Tell your auditor why: their check fails until they accept the loss."
)


class CheckpointResult(TypedDict):
    ok: Literal[True]
    checkpoint: str
    origin: str
    size: int
    root: str
    file: str
    note: NotRequired[str]  # That it begins a new origin, or why it has not left for a destination under [audit].


def _describe_checkpoint(context: Context, arguments: ToolArguments, result: CheckpointResult) -> str:
    return f"A checkpoint of {counted(result['size'], 'event')} is in {result['file']}."


@action(_describe_checkpoint)
def journal_checkpoint(context: Context, arguments: ToolArguments) -> CheckpointResult:
    """Sign a checkpoint of the journal. With nothing new, return the last one."""
    overseer = context.overseer
    notice_edits(overseer.home, overseer.journal, overseer.now())  # No tick may have run since an edit by hand.
    before, signed = signing.last_checkpoint(overseer.home), signing.make_checkpoint(overseer)
    origin, size, root = signed.checkpoint
    result: CheckpointResult = {
        "ok": True,
        "checkpoint": signed.text,
        "origin": origin,
        "size": size,
        "root": to_base64(root),
        "file": str(signed.path),
    }
    notes = [_NEW_ORIGIN] if before and before.checkpoint.origin != origin else []
    # Any other caller is served by `qm up`, which sends it without keeping that caller waiting.
    if context.principal.via is Via.HOST and (failures := outbox.deliver(overseer, at_once=True)):
        notes += [*failures, "The next tick tries again."]
    if notes:
        result["note"] = " ".join(notes)
    return result


class KeyArguments(ToolArguments):
    rotate: bool = Field(False, description="Replace it, on record.")


class KeyResult(TypedDict):
    ok: Literal[True]
    key: str
    rotated: bool
    note: NotRequired[str]


def _describe_key(context: Context, arguments: KeyArguments, result: KeyResult) -> str:
    return f"{result['key']}\n{result.get('note', '')}".rstrip()


@action(_describe_key, via=ON_HOST)  # A rotation destroys the old secret.
def journal_key(context: Context, arguments: KeyArguments) -> KeyResult:
    """Return the public key that checks the journal's checkpoints."""
    if not arguments.rotate:
        return {"ok": True, "key": str(signing.public_key(context.overseer)), "rotated": False}
    key, is_endorsed = signing.rotate_key(context.overseer, context.actor)
    note = (
        "The old key endorsed this one, so `qm journal verify` follows from it."
        if is_endorsed
        else "There was no old key to endorse this one, so give it to your auditor yourself."
    )
    return {"ok": True, "key": str(key), "rotated": True, "note": f"{note} Back up the coop's keys again."}
