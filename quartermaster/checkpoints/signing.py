"""Make a home's checkpoints, and give inclusion paths under them.

Under one lock, in this order: the events that a checkpoint needs are committed, the tree grows over what is committed,
the signed note is stored as the last one, and its file is written. Nobody sees a signature before it is stored, and a
crash between any two steps is made good by the next call.

The last checkpoint is kept twice outside journal.db, in the coop's state and in the folder of checkpoints. A journal
that does not extend it was restored or rewritten, and is signed only under a new origin, whose first event says so.
"""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.names import OVERSEER
from coop_substrate.system.files import read_plain, write_atomic
from coop_substrate.system.state_file import StateFormat
from quartermaster.checkpoints import files, keys, rooms
from quartermaster.checkpoints.files import Signed
from quartermaster.checkpoints.index import JournalTree
from quartermaster.checkpoints.note import Checkpoint, VerifierKey
from quartermaster.home.paths import Home
from quartermaster.journal.events import OriginStarted, Payload, RoomsDigested, Swept
from quartermaster.journal.store import Journal
from quartermaster.overseer import Overseer

log = logging.getLogger(__name__)

DUE_MARK = "checkpoint_due"  # Set while a sweep's checkpoint is owed. Its value is why the last try failed, if one did.
_STATE = "checkpoints"
_LAST = StateFormat(required={"name": str, "note": str})


def make_checkpoint(overseer: Overseer) -> Signed:
    """Sign all that the journal holds, and keep it in `home.checkpoints`. With nothing new, return the last one.

    Call it outside any transaction. It reads no new line of a room into the journal.
    """
    with _signing(overseer):
        return _make(overseer, _key(overseer))


def inclusion_paths(overseer: Overseer, checkpoint: Checkpoint, seqs: Iterable[int]) -> dict[int, list[bytes]]:
    """Return the path from each of these events to a checkpoint's root. Each has been checked against that root."""
    wanted = list(seqs)
    if not all(1 <= seq <= checkpoint.size for seq in wanted):
        raise ValueError(f"a checkpoint of {checkpoint.size} events does not cover them all")
    with _signing(overseer), overseer.journal.reading():
        tree = _tree(overseer)
        if (paths := tree.paths(checkpoint, wanted)) is None:
            tree.rebuild()
            paths = tree.paths(checkpoint, wanted)
    if paths is None:
        what = f"The journal lacks the {checkpoint.size:,} events that were signed, or their index can't be written."
        raise Refusal("checkpoint_mismatch", what, command_hint="`qm doctor` checks the home.")
    return paths


def public_key(overseer: Overseer) -> VerifierKey:
    """Return the key that checks the home's checkpoints, making it on first use."""
    with _signing(overseer):
        return _key(overseer).signer.verifier


def rotate_key(overseer: Overseer, actor: str) -> tuple[VerifierKey, bool]:
    """Replace the key, on record, and sign a checkpoint with it. Return it, and whether the old key endorsed it."""
    with _signing(overseer):
        try:
            old = stored_key(overseer)
        except Refusal as refusal:
            if refusal.code not in ("key_lost", "state_damaged"):
                raise
            old = None
        history = old.history if old else keys.on_record(overseer.journal)
        key = keys.create(overseer.home.coop, history, old.signer if old else None)
        try:
            _make(overseer, key, actor)
        except (Refusal, OSError) as error:
            raise refusal_for(error).adding(
                "The key was replaced, and the next checkpoint puts it on record."
            ) from None
        return key.signer.verifier, old is not None


def stored_key(overseer: Overseer) -> keys.HomeKey | None:
    """Read the home's key, changing nothing. None if it has had none."""
    has_signed = os.path.exists(_last_file(overseer.home))
    return keys.load(overseer.home.coop, overseer.journal, has_signed=has_signed)


def make_if_due(overseer: Overseer) -> None:
    """Make the checkpoint that a sweep owes. A failure raises nothing: it is kept for the doctor, and tried again."""
    try:
        with overseer.journal.reading():
            if overseer.journal.mark(DUE_MARK) is None:
                return
        make_checkpoint(overseer)
    except Exception as error:  # Whatever it is, the work of the agents must go on.
        is_expected = isinstance(error, Refusal)
        log.warning("No checkpoint was made: %s", error, exc_info=not is_expected)
        with suppress(Refusal, OSError), overseer.journal.writing():
            overseer.journal.set_mark(DUE_MARK, str(error) if is_expected else repr(error))


def last_checkpoint(home: Home) -> Signed | None:
    """Return the checkpoint that was signed last, or None if there is none. It changes nothing."""
    newest = "".join(files.own_names(home.checkpoints)[-1:])
    stored = _stored_last(home)
    if stored and files.number_of(stored.path.name) >= files.number_of(newest):
        return stored
    return files.read(home.checkpoints / newest) if newest else None


def _last_file(home: Home) -> str:
    return home.coop.state_path(_STATE, "last.json")


def _stored_last(home: Home) -> Signed | None:
    """Read the state's copy of the last checkpoint. None if it is missing or damaged, since the folder has one too."""
    fields = _LAST.read_unless_damaged(_last_file(home))
    with suppress(Refusal):
        if fields and files.number_of(fields["name"]):
            return Signed.parse(fields["note"], home.checkpoints / fields["name"])
    return None


@contextmanager
def _signing(overseer: Overseer) -> Iterator[None]:
    assert not overseer.journal.db.in_transaction  # What is not committed may yet be rolled back.
    if overseer.coop_missing:
        raise Refusal("no_coop", f"{overseer.home.path} has no coop with keys, so nothing can be signed there.")
    try:
        with overseer.home.lock("checkpoint"):
            overseer.home.coop.make_state_dir(_STATE)
            yield
    except OSError as error:
        raise refusal_for(error) from None


def _key(overseer: Overseer) -> keys.HomeKey:
    return stored_key(overseer) or keys.create(overseer.home.coop, [])


def _tree(overseer: Overseer) -> JournalTree:
    return JournalTree(overseer.journal, overseer.home.coop.state_path(_STATE, "tree.db"))


def _make(overseer: Overseer, key: keys.HomeKey, key_set_by: str = OVERSEER) -> Signed:
    home, journal, tree = overseer.home, overseer.journal, _tree(overseer)
    if last := _sound_last(home, key):
        _write_file(last)
    with journal.reading():
        if last and tree.resume(last.checkpoint):
            tree.grow()
            abandoned = []
        else:
            tree.rebuild()
            abandoned = _abandoned(home, journal, tree, last) if last else []
    _record(overseer, key, key_set_by, abandoned)
    with journal.reading():
        tree.grow()
        started, is_due = journal.latest(OriginStarted), journal.mark(DUE_MARK) is not None
    checkpoint = Checkpoint(started.data.origin if started else key.signer.name, tree.head.seq, tree.root())
    if not (last and last.checkpoint == checkpoint):
        name = files.own_name(files.number_of(last.path.name) + 1 if last else 1, checkpoint)
        last = Signed.parse(key.signer.sign(checkpoint.body), home.checkpoints / name)
    if _stored_last(home) != last:
        _LAST.write(_last_file(home), {"name": last.path.name, "note": last.text})
    _write_file(last)
    if is_due:
        with journal.writing():
            if not any(journal.home_events(Swept, checkpoint.size)):  # Another sweep may have come meanwhile.
                journal.delete_mark(DUE_MARK)
    return last


def _sound_last(home: Home, key: keys.HomeKey) -> Signed | None:
    """Return the last checkpoint, having checked its signature, so that damage to it is not taken for a restore."""
    if not (last := last_checkpoint(home)):
        return None
    public_keys = [VerifierKey.parse(entry.key) for entry in key.history]
    with suppress(Refusal):
        if last.note.signer(public_keys):
            return last
    last = files.read(last.path) if last.path.exists() else last
    last.note.signer(public_keys)  # It refuses a false signature. An unknown one is that of a key that was lost.
    return last


def _write_file(signed: Signed) -> None:
    with suppress(FileNotFoundError):
        if read_plain(str(signed.path)) == signed.text.encode():
            return
    signed.path.parent.mkdir(exist_ok=True)
    write_atomic(str(signed.path), signed.text)


def _abandoned(home: Home, journal: Journal, tree: JournalTree, last: Signed) -> list[str]:
    """Return the last checkpoint of each origin that the journal neither extends nor has owned up to leaving."""
    if tree.extends(last.checkpoint):
        return []
    latest = {}
    for name in files.own_names(home.checkpoints):  # After a second restore, the record of the first may be gone.
        with suppress(Refusal):
            signed = files.read(home.checkpoints / name)
            latest[signed.checkpoint.origin] = signed
    quoted = {note for event in journal.home_events(OriginStarted) for note in event.data.abandoned}
    return [signed.text for signed in latest.values() if not (signed.text in quoted or tree.extends(signed.checkpoint))]


def _record(overseer: Overseer, key: keys.HomeKey, key_set_by: str, abandoned: list[str]) -> None:
    """Commit the events that go just before a checkpoint, if there are any."""
    events: list[tuple[str, Payload]] = []
    if abandoned:
        events.append((OVERSEER, OriginStarted(origin=f"{key.signer.name}/{os.urandom(4).hex()}", abandoned=abandoned)))
    events += [(key_set_by, entry) for entry in key.not_on_record(overseer.journal)]
    digests, marks = rooms.new_digests(overseer)
    if digests:
        events.append((OVERSEER, RoomsDigested(rooms=digests)))
    if events:
        with overseer.ledger.writing():
            for actor, data in events:
                overseer.ledger.record(None, actor, data)
            for name, value in marks.items():
                overseer.journal.set_mark(name, value)
