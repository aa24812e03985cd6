"""Make the proof of an assignment, a change or a goal under a checkpoint."""

from typing import Any, NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed
from coop_substrate.formats.text import counted
from quartermaster.checkpoints.files import Signed
from quartermaster.checkpoints.signing import inclusion_paths
from quartermaster.journal.chain import event_hash
from quartermaster.journal.events import Event, Terms
from quartermaster.journal.integrity import fault
from quartermaster.journal.store import Journal
from quartermaster.overseer import Overseer
from quartermaster.proofs import file
from quartermaster.proofs.selection import other_work_named, select
from quartermaster.proofs.subject import Kind, ids_within, kind_of


class MadeProof(NamedTuple):
    """A proof's text, and what whoever hands it over should know."""

    text: str
    subject: str
    kind: Kind
    events: int
    not_covered: int  # Its subject's events that are newer than the checkpoint.
    shared_left_out: int
    names: list[str]  # The other work whose ids appear in it.
    part_of: str | None  # The change that it is a later attempt at, or a review of.

    def caveats(self) -> str:
        """Word what is missing from the proof, and what else it gives away. Empty if there is nothing to say."""
        sentences = {
            f"It lacks {counted(self.not_covered, 'newer event')}, which no checkpoint covers yet.": self.not_covered,
            f"It leaves out {counted(self.shared_left_out, 'event')} shared with other work.": self.shared_left_out,
            f"It names {listed(self.names)}, and may quote that work. Read it before you pass it on.": self.names,
            f"For the whole change: `qm journal prove {self.part_of}`.": self.part_of,
        }
        return " ".join(sentence for sentence, applies in sentences.items() if applies)


def prove(overseer: Overseer, id: str, signed: Signed | None) -> MadeProof:
    """Prove those of a subject's events that a checkpoint covers. It records and signs nothing. Raises Refusal."""
    journal = overseer.journal
    with journal.reading():
        subject, selected, shared = select(journal, id)
    covered = [event for event in selected if signed and event.seq <= signed.checkpoint.size]
    if not (signed and (kind := kind_of(subject, covered))):
        hint = "The next sweep with news makes one, and so does the owner's `qm journal checkpoint`."
        raise Refusal("no_checkpoint", f"No checkpoint covers {subject} yet, so it has no proof.", command_hint=hint)
    paths = inclusion_paths(overseer, signed.checkpoint, (event.seq for event in covered))
    with journal.reading():
        proved = [_with_path(journal, event, paths[event.seq]) for event in covered]
    changes = (event.data.change for event in covered if isinstance(event.data, Terms))
    return MadeProof(
        file.dumps(subject, signed.note._replace(signatures=signed.note.signatures[:1]), proved),
        subject,
        kind,
        events=len(covered),
        not_covered=len(selected) - len(covered),
        shared_left_out=len(shared),
        names=other_work_named((event.data for event in proved), ids_within(subject, covered)),
        part_of=next(filter(None, changes), None) if kind == "assignment" else None,
    )


def _with_path(journal: Journal, event: Event, path: list[bytes]) -> file.ProvedEvent:
    """Return an event as a proof holds it. Refuse one that was edited, since its proof would not verify."""
    (data, digest), previous = journal.as_stored(event.seq), journal.anchor_at(event.seq - 1).hash
    if event_hash(previous, *event[:5], data) != digest:
        raise fault("chain_broken", event.seq, "its hash does not match its content and the event before it.")
    columns: dict[str, Any] = event._asdict() | {"data": data}
    return file.ProvedEvent(**columns, previous=previous, path=[node.hex() for node in path])
