"""Tell what a verified proof shows. All of it comes from the proved events."""

from typing import Any, Literal

from typing_extensions import TypedDict

from coop_substrate.formats.text import counted, excerpt, one_line, printable
from quartermaster.audit.event_text import timeline_row
from quartermaster.checkpoints.note import VerifierKey, to_base64
from quartermaster.journal.events import Closed, Event
from quartermaster.ledger.senders import sender_of
from quartermaster.proofs.file import Proof
from quartermaster.proofs.subject import Kind, id_of

NOT_PROVED = (
    "A proof can't show that no event was left out, or what happened after its checkpoint. It shows what the key's "
    "holder had on record, and not that it is true. Only the whole journal shows that this checkpoint agrees with "
    "others that you hold."
)


class Story(TypedDict):
    ok: Literal[True]
    subject: str
    kind: Kind
    key: str
    origin: str
    size: int
    root: str
    events: list[dict[str, Any]]
    not_proved: str


def story(proof: Proof, key: VerifierKey) -> Story:
    return {
        "ok": True,
        "subject": proof.subject,
        "kind": proof.kind,
        "key": key.label,
        "origin": proof.checkpoint.origin,
        "size": proof.checkpoint.size,
        "root": to_base64(proof.checkpoint.root),
        "events": [_row(event) for event in proof.events],
        "not_proved": NOT_PROVED,
    }


def _row(event: Event) -> dict[str, Any]:
    sender = sender_of(event.data.message) if isinstance(event.data, Closed) else None
    return timeline_row(event, whole=True) | {"id": id_of(event), "sender": sender}


def describe(told: Story) -> str:
    """Word a story for a terminal. Each line of anybody's text starts with a bar, so that it can't pose as an event."""
    lines = [
        f"The proof verifies: {counted(len(told['events']), 'event')} of the {told['kind']} {one_line(told['subject'])}"
        f", among the first {told['size']:,} of the journal {told['origin']}, signed by {told['key']}.",
        "",
    ]
    width = len(str(told["events"][-1]["seq"]))
    margin = " " * (width + 2)
    for row in told["events"]:
        lines.append(f"{row['seq']:>{width}}  " + "  ".join(one_line(row[name], 300) for name in ("at", "id", "what")))
        if row["sender"]:
            lines.append(f"{margin}That line is {one_line(row['sender']['text'], 300)}.")
        lines += [f"{margin}| {line}".rstrip() for line in printable(excerpt(row["text"], 2_000)).splitlines()]
    return "\n".join([*lines, "", told["not_proved"]])
