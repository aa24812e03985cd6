"""The doctor's check that the home can sign its checkpoints."""

from collections.abc import Iterator

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.text import counted
from quartermaster.checkpoints import signing
from quartermaster.overseer import Overseer
from quartermaster.views.findings import Finding, Qm


def examine_checkpoints(overseer: Overseer) -> Iterator[Finding]:
    if overseer.coop_missing:
        return
    try:
        signing.stored_key(overseer)
        last = signing.last_checkpoint(overseer.home)
    except (Refusal, OSError) as error:
        yield Finding("problem", "checkpoint", f"No checkpoint can be signed. {refusal_for(error).reason}")
        return
    with overseer.journal.reading():
        failure = overseer.journal.mark(signing.DUE_MARK)
    if failure:
        yield Finding(
            "problem", "checkpoint", f"The last sweep signed no checkpoint. {failure}", Qm("journal checkpoint")
        )
    elif last:
        yield Finding("ok", "checkpoint", f"The last checkpoint covers {counted(last.checkpoint.size, 'event')}.")
