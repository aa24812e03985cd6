"""The key that signs a home's checkpoints, and the record by which an auditor follows it through rotations.

The key file holds the secret and the whole line of public keys. It changes first, and the journal is then brought up to
it, so neither a crash nor a restored journal loses a rotation.
"""

import os
from collections.abc import Iterable
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.paths import Root
from coop_substrate.system.state_file import StateFormat
from quartermaster.checkpoints.note import Note, SigningKey, VerifierKey
from quartermaster.journal.events import CheckpointKeySet
from quartermaster.journal.store import Journal

_WAY_ON = "Put it back from a backup, or begin a new key, which your auditor must then be given"
_ROTATE = "qm journal key --rotate"
_KEY_FILE = StateFormat(required={"secret": str, "keys": list}, remedy=f"{_WAY_ON}: {_ROTATE}")


class HomeKey(NamedTuple):
    """The signing key, and every public key that the home has had, oldest first and ending with its own."""

    signer: SigningKey
    history: list[CheckpointKeySet]

    def not_on_record(self, journal: Journal) -> list[CheckpointKeySet]:
        recorded = {entry.key for entry in on_record(journal)}
        return [entry for entry in self.history if entry.key not in recorded]


def on_record(journal: Journal) -> list[CheckpointKeySet]:
    with journal.reading():
        return [event.data for event in journal.home_events(CheckpointKeySet)]


def load(root: Root, journal: Journal, *, has_signed: bool) -> HomeKey | None:
    """Read the home's key. Return None if it never had one, and refuse if that is lost, damaged or not the latest."""
    path, recorded = root.checkpoint_key, on_record(journal)
    if (fields := _KEY_FILE.read(path)) is None:
        if recorded or has_signed:
            what = f"The key that signs the checkpoints, {path}, is missing or empty."
            raise Refusal("key_lost", what, command_hint=f"{_WAY_ON}: {_ROTATE}")
        return None
    try:
        history = [CheckpointKeySet.model_validate(entry) for entry in fields["keys"]]
        public = [VerifierKey.parse(entry.key) for entry in history][-1]
        signer = SigningKey(public.name, bytes.fromhex(fields["secret"]))
        if signer.verifier != public:
            raise ValueError
    except (ValueError, IndexError, Refusal):
        raise _KEY_FILE.damaged(path) from None
    if recorded and recorded[-1].key not in {entry.key for entry in history}:
        what = f"{path} is not the key that the journal last put on record. It is an older one, or another home's."
        raise Refusal("key_lost", what, command_hint=f"{_WAY_ON}: {_ROTATE}")
    return HomeKey(signer, history)


def create(root: Root, history: list[CheckpointKeySet], previous: SigningKey | None = None) -> HomeKey:
    """Make and store a key that follows those in `history`, and that `previous` endorses. The old secret is gone."""
    name = VerifierKey.parse(history[-1].key).name if history else f"quartermaster/{os.urandom(8).hex()}"
    signer = SigningKey(name, os.urandom(32))
    endorsement = previous.sign(_endorsing(signer.verifier)) if previous else ""
    history = [*history, CheckpointKeySet(key=str(signer.verifier), endorsement=endorsement)]
    fields = {"secret": signer.seed.hex(), "keys": [entry.model_dump() for entry in history]}
    _KEY_FILE.write(root.checkpoint_key, fields, mode=0o600)
    return HomeKey(signer, history)


def _endorsing(successor: VerifierKey) -> str:
    """Return what an old key signs to name the next. Its first line has spaces, so it can't pass for a checkpoint."""
    return f"quartermaster key rotation v1\n{successor}\n"


def follow(key: VerifierKey, history: Iterable[CheckpointKeySet]) -> list[VerifierKey]:
    """Return `key` and each later key that it leads to, one endorsement at a time."""
    trusted = [key]
    for entry in history:
        try:
            successor, endorsement = VerifierKey.parse(entry.key), Note.parse(entry.endorsement)
            if endorsement.body == _endorsing(successor) and endorsement.signer(trusted[-1:]):
                trusted.append(successor)
        except Refusal:
            continue  # No endorsement, or a false one, leads nowhere.
    return trusted
