"""Verify a journal from its first event: the hash chain, each close, the indexes, and any checkpoints."""

from collections.abc import Callable
from contextlib import closing
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from quartermaster.audit.evidence import EvidenceChecker
from quartermaster.checkpoints.checking import Against, CheckpointsChecked, Restore, check, describe_restore
from quartermaster.journal.chain import Anchor
from quartermaster.journal.events import Event, Opened, OriginStarted
from quartermaster.journal.integrity import IndexReplay, check_guards, fault, walk_chain
from quartermaster.journal.store import Journal
from quartermaster.ledger.senders import SenderKind, describe_counts

NOT_PROVED = (
    "This does not prove who wrote a line, that it is true, or that nothing was left out. The owner can read every "
    "key, and so can an agent with no sandbox. A runner's line bears only its agent's key."
)


def _replay(event: Event, evidence: EvidenceChecker, indexes: IndexReplay) -> None:
    if isinstance(event.data, Opened) and indexes.has_opened(event.stream or ""):
        raise fault("bad_evidence", event.seq, f"{event.stream} opens a second time.")
    try:
        evidence.take(event)
        indexes.add(event)
    except Refusal as refusal:
        raise fault("bad_evidence", event.seq, refusal.reason) from None
    except (ValueError, TypeError, OverflowError) as error:
        raise fault("bad_event", event.seq, f"its data can't be replayed ({error}).") from None


class Verification(TypedDict):
    ok: Literal[True]
    events: int
    closes: int
    senders: dict[SenderKind, int]  # The closes, by how far their sender is known.
    senders_text: list[str]
    not_proved: str
    head: str
    anchor: str | None
    checkpoints: CheckpointsChecked | None
    restores: list[Restore]
    unknown_kinds: list[str]
    note: NotRequired[str]


def verify(
    journal: Journal,
    anchor: Anchor | None = None,
    progress: Callable[[int], None] | None = None,
    *,
    against: Against | None = None,
) -> Verification:
    """Verify the whole journal, and return a summary of what was checked.

    Raises Refusal with the first bad `seq`, where the fault has one.
    """
    with journal.reading(), closing(IndexReplay(journal)) as indexes:
        checked = check(journal, against) if against else None
        evidence, head, restores = EvidenceChecker(), Anchor(), []
        for event, head in walk_chain(journal):
            if anchor and head.seq == anchor.seq and head != anchor:
                what = "its hash is not the anchor's. History up to here was rewritten, or this is another journal."
                raise fault("anchor_mismatch", head.seq, what)
            _replay(event, evidence, indexes)
            if isinstance(event.data, OriginStarted):
                restores.append(describe_restore(event.seq, event.at, event.data))
            if progress and head.seq % 2_000 == 0:
                progress(head.seq)
        if anchor and head.seq < anchor.seq:
            what = f"it ends before the anchor at {anchor.seq}. Its tail was removed, or an old backup put back."
            raise fault("anchor_mismatch", head.seq + 1, what)
        indexes.compare()
        check_guards(journal)
    return {
        "ok": True,
        "events": head.seq,
        "closes": evidence.closes,
        "senders": evidence.senders,
        "senders_text": describe_counts(evidence.senders),
        "not_proved": NOT_PROVED,
        "head": str(head),
        "anchor": str(anchor) if anchor else None,
        "checkpoints": checked,
        "restores": restores,
        "unknown_kinds": sorted(evidence.unknown_kinds),
    }
