"""The page's checkpoints and proofs. Nothing here signs, makes a key or records an event, so the auditor may use it."""

from pathlib import Path

from typing_extensions import TypedDict

from quartermaster.checkpoints import files, signing
from quartermaster.checkpoints.checking import Against
from quartermaster.checkpoints.files import Signed
from quartermaster.checkpoints.note import VerifierKey
from quartermaster.overseer import Overseer
from quartermaster.proofs.prove import prove
from quartermaster.proofs.subject import Kind
from quartermaster.tools.arguments import Id, Text, ToolArguments


class CheckpointArguments(ToolArguments):
    own: bool = False  # Check against the home's own checkpoints.
    name: Text = ""  # Or against the auditor's file of this name, with this content and this key.
    checkpoint: Text = ""
    key: Text = ""
    accept_loss: Text = ""


class ProofArguments(ToolArguments):
    id: Id


class ProofDownload(TypedDict):
    subject: str
    kind: Kind
    events: int
    caveats: str
    text: str


class Signing(TypedDict):
    key: str | None
    covered: int  # The size of the latest checkpoint.
    events: int


def checkpoints_given(overseer: Overseer, given: CheckpointArguments) -> Against | None:
    """Return the checkpoints to verify against, if any. Unlike the command line, this takes no text for a path."""
    accepted, home = given.accept_loss.replace(",", " ").split(), overseer.home
    rooms = None if overseer.coop_missing else home.coop
    if given.name or given.checkpoint or given.key:
        signed = Signed.parse(given.checkpoint, Path(given.name or "that you gave"))
        return Against([signed], VerifierKey.parse(given.key), (), rooms, accepted)
    if given.own and files.own_names(home.checkpoints) and (key := signing.stored_key(overseer)):
        return Against(files.find(home.checkpoints)[0], key.signer.verifier, (), rooms, accepted)
    return None


def how_far_signed(overseer: Overseer) -> Signing:
    last, key = signing.last_checkpoint(overseer.home), signing.stored_key(overseer)
    with overseer.journal.reading():
        events = overseer.journal.head().seq
    return {
        "key": str(key.signer.verifier) if key else None,
        "covered": last.checkpoint.size if last else 0,
        "events": events,
    }


def proof(overseer: Overseer, wanted: ProofArguments) -> ProofDownload:
    """Return a proof under the latest checkpoint, with a word on any newer events that it lacks."""
    made = prove(overseer, wanted.id, signing.last_checkpoint(overseer.home))
    return {
        "subject": made.subject,
        "kind": made.kind,
        "events": made.events,
        "caveats": made.caveats(),
        "text": made.text,
    }
