"""Write and check a proof file. docs/proofs.md gives the format, in which nothing goes unchecked."""

import json
from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import one_line
from quartermaster.checkpoints import merkle
from quartermaster.checkpoints.note import Checkpoint, Note, VerifierKey
from quartermaster.journal import events
from quartermaster.journal.chain import event_hash
from quartermaster.journal.events import Event
from quartermaster.proofs.subject import Kind, id_of, ids_within, kind_of

FORMAT = "quartermaster-proof/1"
MOST_BYTES = 100_000_000

# The chain joins an event's fields with line breaks, so one inside a field would let text move to its neighbour.
_Line = Annotated[str, Field(pattern=r"\A[^\n]+\z")]
_Hash = Annotated[str, Field(pattern=r"\A[0-9a-f]{64}\z")]


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)


class ProvedEvent(_Strict):
    """An event as it was hashed, the hash before it, and the path from its leaf to the checkpoint's root."""

    seq: int = Field(ge=1, lt=10**18)
    at: _Line
    kind: _Line
    stream: _Line | None
    actor: _Line
    data: str = Field(min_length=1)
    previous: _Hash | Annotated[str, Field(max_length=0)]
    path: list[_Hash] = Field(max_length=64, fail_fast=True)


class _File(_Strict):
    format: str
    subject: _Line
    checkpoint: str
    events: list[ProvedEvent] = Field(min_length=1, fail_fast=True)


class Proof(NamedTuple):
    """What a proof that has verified holds."""

    subject: str
    kind: Kind
    checkpoint: Checkpoint
    events: list[Event]


def dumps(subject: str, checkpoint: Note, proved: Iterable[ProvedEvent]) -> str:
    """Return the text of a proof, with one event to a line. Raises Refusal if no verifier would read so much."""
    head = json.dumps({"format": FORMAT, "subject": subject, "checkpoint": str(checkpoint)})
    lines, size = [], len(head) + 20
    for event in proved:
        lines.append(json.dumps(event.model_dump()))
        if (size := size + len(lines[-1]) + 2) > MOST_BYTES:
            what = f"A proof of {subject} would be over {MOST_BYTES:,} bytes. Prove its assignments one at a time."
            raise Refusal("too_long", what)
    return head[:-1] + ', "events": [\n' + ",\n".join(lines) + "\n]}\n"


def verify(content: bytes, key: VerifierKey, source: str) -> Proof:
    """Check a proof against the journal's public key. `source` names it in messages. Raises Refusal."""
    file = _parse(content, source)
    note = Note.parse(file.checkpoint, f"the checkpoint in {source}")
    checkpoint = Checkpoint.of(note)
    note.verify(key)
    if len(note.signatures) > 1 or str(note) != file.checkpoint:
        raise _altered(source, "its checkpoint has text that the key did not sign")
    if not f"{checkpoint.origin}/".startswith(f"{key.name}/"):
        raise _altered(source, f"its checkpoint's origin, {one_line(checkpoint.origin, 80)}, is not the key's journal")
    proved: list[Event] = []
    for event in file.events:
        if proved and event.seq <= proved[-1].seq:
            raise _altered(source, f"event {event.seq} is repeated or out of order")
        proved.append(_checked(event, checkpoint, source))
    subject, ids = one_line(file.subject, 40), ids_within(file.subject, proved)
    if not (kind := kind_of(file.subject, proved)):
        raise _altered(source, f"it claims to be of {subject}, whose request or plan it does not hold")
    if stranger := next((event for event in proved if id_of(event) not in ids), None):
        raise _altered(source, f"nothing in it ties event {stranger.seq} to {subject}")
    return Proof(file.subject, kind, checkpoint, proved)


def _checked(event: ProvedEvent, checkpoint: Checkpoint, source: str) -> Event:
    fields = event.seq, event.at, event.kind, event.stream, event.actor
    leaf, path = bytes.fromhex(event_hash(event.previous, *fields, event.data)), list(map(bytes.fromhex, event.path))
    if not merkle.is_included(leaf, event.seq - 1, checkpoint.size, path, checkpoint.root):
        raise _altered(source, f"event {event.seq} or its path is not as it was signed")
    try:
        return Event(*fields, events.decode(event.kind, event.data))
    except ValueError:
        raise _altered(source, f'event {event.seq} does not have the data of a "{one_line(event.kind)}"') from None


def _altered(source: str, why: str) -> Refusal:
    return Refusal("proof_mismatch", f"{source} does not verify: {why}. Trust none of it, and ask for a fresh proof.")


def _parse(content: bytes, source: str) -> _File:
    def unreadable(why: str) -> Refusal:
        hint = "Ask for a fresh copy of the file that `qm journal prove` wrote."
        return Refusal("bad_proof", f"Could not read {source} as a proof: {why}.", command_hint=hint)

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, value in pairs:
            if name in found:  # Another program might show the value that we did not check.
                raise unreadable(f'it has the key "{one_line(name, 40)}" twice')
            found[name] = value
        return found

    if len(content) > MOST_BYTES:
        raise unreadable(f"it is over {MOST_BYTES:,} bytes")
    try:
        parsed = json.loads(content, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise unreadable(f"it is damaged, cut short or not JSON, at {where}" if content else "it is empty") from None
    except UnicodeError:
        raise unreadable("it is not UTF-8 text") from None
    except (ValueError, RecursionError):
        raise unreadable("it is nested too deeply, or has too long a number") from None
    if not (isinstance(parsed, dict) and isinstance(named := parsed.get("format"), str)):
        raise unreadable('it names no "format"')
    if named != FORMAT:
        raise unreadable(f'its format is "{one_line(named, 40)}", and this Quartermaster reads only {FORMAT}')
    try:
        return _File.model_validate(parsed)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = one_line(".".join(map(str, first["loc"][:3])), 60)
        why = {"missing": "is missing", "extra_forbidden": "is no part of one"}.get(first["type"], "has a wrong value")
        raise unreadable(f"the field {place} {why}") from None
