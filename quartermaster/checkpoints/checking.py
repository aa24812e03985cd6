"""Check a journal, and its rooms, against the checkpoints that an auditor holds.

Every root is computed afresh from the events' own fields. No index, stored hash or file of the home is believed.

A restore can't be told from a rewrite, and nor can a room that lost lines from one that was edited. So a record of
either explains a failure and does not excuse it. Only the auditor does that, by accepting the loss. A
loss is named by a hash of just what was lost, so accepting one lets no later one pass.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import pairwise
from typing import NamedTuple, cast

from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed, same
from coop_substrate.formats.text import counted, one_line
from coop_substrate.roster.paths import Root
from quartermaster.checkpoints import keys
from quartermaster.checkpoints.files import Signed
from quartermaster.checkpoints.merkle import GrowingTree
from quartermaster.checkpoints.note import Checkpoint, Note, VerifierKey
from quartermaster.checkpoints.rooms import StoredRooms
from quartermaster.journal.events import CheckpointKeySet, Event, OriginStarted, P, RoomDigest, RoomReset, RoomsDigested
from quartermaster.journal.integrity import walk_chain
from quartermaster.journal.store import Journal

_NEEDED = (CheckpointKeySet, OriginStarted, RoomReset, RoomsDigested)
_ON_ANOTHER_KEY = "Ask the owner for the newest key, and check a folder that also has a checkpoint by that key."


class Against(NamedTuple):
    """What an auditor brings to a check."""

    checkpoints: Sequence[Signed]
    key: VerifierKey
    passed_over: Sequence[str] = ()  # The other files of their folder.
    coop: Root | None = None  # Where the rooms are, if they are to hand.
    accepted: Collection[str] = ()  # The ids of the losses that the auditor accepts.


class CheckpointRow(TypedDict):
    file: str
    origin: str
    size: int


class RoomsChecked(TypedDict):
    lines: int  # Those that match their digests.
    missing: list[str]
    removed: list[str]  # Those that were checked in `removed/`. A room in use may have the same name.
    lost: list[str]  # A sentence for each loss that was accepted.


class CheckpointsChecked(TypedDict):
    held: int
    last_good: CheckpointRow
    later_events: int  # Those that no checkpoint covers.
    abandoned: list[CheckpointRow]  # They do not hold, and the auditor accepted that.
    passed_over: list[str]
    key: str  # The latest that the auditor's key leads to.
    rotations: int
    rooms: RoomsChecked | None


class Restore(TypedDict):
    seq: int
    at: str
    origin: str
    signed_events: int | None  # The size of the largest checkpoint that it quotes.
    text: str


def _quoted(started: OriginStarted) -> list[Checkpoint]:
    found = []
    for text in started.abandoned:
        with suppress(Refusal):
            found.append(Checkpoint.of(Note.parse(text)))
    return found


def describe_restore(seq: int, at: str, started: OriginStarted) -> Restore:
    """Say what the start of a new origin admits to."""
    signed = max((checkpoint.size for checkpoint in _quoted(started)), default=None)
    lost = f"all of the {signed:,} events that had been signed" if signed else "all that had been signed"
    text = (
        f"Event {seq}, of {one_line(at[:10])}, records that the journal was restored or rewritten: "
        f"it no longer held {lost}, and went on as the new origin {one_line(started.origin, 80)}."
    )
    return {"seq": seq, "at": at, "origin": started.origin, "signed_events": signed, "text": text}


class _History:
    """One pass over a journal: its roots at some sizes, and the few events that a check needs."""

    def __init__(self, journal: Journal, sizes: Collection[int]) -> None:
        tree = GrowingTree()
        self.roots = {0: tree.root()}
        self.fault: Refusal | None = None
        self.hashes: dict[int, str] = {}  # Of those few, by seq.
        self._events: list[Event] = []
        try:
            for event, head in walk_chain(journal):
                tree.append(bytes.fromhex(head.hash))
                if tree.size in sizes:
                    self.roots[tree.size] = tree.root()
                if isinstance(event.data, _NEEDED):
                    self._events.append(event)
                    self.hashes[event.seq] = head.hash
        except Refusal as fault:
            self.fault = fault
        self.size = tree.size
        # Each restore, with each checkpoint that it says it has abandoned.
        self._quotes = [(event, quoted) for event in self.of(OriginStarted) for quoted in _quoted(event.data)]

    def of(self, kind: type[P]) -> list[Event[P]]:
        return cast(list[Event[P]], [event for event in self._events if isinstance(event.data, kind)])

    def holds(self, signed: Signed) -> bool:
        return self.roots.get(signed.checkpoint.size) == signed.checkpoint.root

    def oldest_first(self, checkpoints: Sequence[Signed]) -> list[Signed]:
        """Sort checkpoints by when a restore ended their origin, and then by size."""
        ended_at = {quoted.origin: event.seq for event, quoted in self._quotes}
        return sorted(
            checkpoints, key=lambda signed: (ended_at.get(signed.checkpoint.origin, math.inf), *signed.checkpoint)
        )

    def restore_that_abandoned(self, signed: Signed) -> Event[OriginStarted] | None:
        return next((event for event, quoted in self._quotes if _ends(quoted, signed.checkpoint)), None)


def check(journal: Journal, against: Against) -> CheckpointsChecked:
    """Refuse unless the journal holds every checkpoint. Call it inside `journal.reading()`.

    A refusal about the journal has the details `last_good`, `first_bad` and `seq`.
    """
    history = _History(journal, {signed.checkpoint.size for signed in against.checkpoints})
    in_order = history.oldest_first(against.checkpoints)
    trusted = keys.follow(against.key, [event.data for event in history.of(CheckpointKeySet)])
    _refuse_first_failure(history, in_order, trusted, against)
    held = [signed for signed in in_order if history.holds(signed)]
    for signed in held:
        _check_claim(signed, history, against.key)
    if not held:
        what = "Every checkpoint given was abandoned at a restore, so nothing was verified. Get a later one."
        raise Refusal("no_checkpoint", what)
    last = max(held, key=lambda signed: signed.checkpoint.size)
    return {
        "held": len(held),
        "last_good": _row(last),
        "later_events": history.size - last.checkpoint.size,
        "abandoned": [_row(signed) for signed in in_order if not history.holds(signed)],
        "passed_over": list(against.passed_over),
        "key": str(trusted[-1]),
        "rotations": len(trusted) - 1,
        "rooms": _check_rooms(history, StoredRooms(against.coop), against.accepted) if against.coop else None,
    }


def _refuse_first_failure(
    history: _History, in_order: list[Signed], trusted: list[VerifierKey], against: Against
) -> None:
    """Refuse a broken chain, a checkpoint by an unknown key, and one that does not hold unless its loss is accepted.

    A break or a rewrite may have undone the event that vouches for a key. Then that is reported, and not the key.
    """
    by_unknown_key = _check_signatures(in_order, trusted, history)
    is_rewritten = any(signed.note.signer(trusted) and not history.holds(signed) for signed in in_order)
    for position, signed in enumerate(in_order):
        if signed is by_unknown_key:
            break_explains_it = history.fault and not history.holds(signed)
            rewrite_explains_it = is_rewritten and signed.note.names_journal_of(against.key)
            if not (break_explains_it or rewrite_explains_it):
                raise signed.note.not_signed_by(against.key, _ON_ANOTHER_KEY)
        if not history.holds(signed):
            restore = history.restore_that_abandoned(signed)
            is_accepted = restore and _loss_id(history.hashes[restore.seq]) in against.accepted
            if history.fault or not is_accepted:
                raise _mismatch(history, in_order[:position], signed, restore)
    if history.fault:
        raise _mismatch(history, in_order, None, None)
    if by_unknown_key:
        raise by_unknown_key.note.not_signed_by(against.key, _ON_ANOTHER_KEY)


def _check_claim(signed: Signed, history: _History, key: VerifierKey) -> None:
    """Refuse a checkpoint whose root holds, if it covers nothing or names another origin than the journal then had."""
    origin, size, _ = signed.checkpoint
    if not size:
        raise Refusal("bad_checkpoint", f"{_name(signed)} covers nothing, so it shows nothing. Ask for another.")
    origins = [key.name, *(event.data.origin for event in history.of(OriginStarted) if event.seq <= size)]
    if origin != origins[-1]:
        raise Refusal(
            "wrong_origin",
            f"{_name(signed)} names the origin {one_line(origin, 80)}, but at that event the journal's was "
            f"{one_line(origins[-1], 80)}. Quartermaster signs no such checkpoint. Ask the owner who used the key.",
        )


def _ends(quoted: Checkpoint, checkpoint: Checkpoint) -> bool:
    """Return whether a restore that quotes one checkpoint accounts for another: it is that one, or came before it."""
    return quoted == checkpoint or (quoted.origin == checkpoint.origin and quoted.size > checkpoint.size)


def _check_signatures(in_order: list[Signed], trusted: list[VerifierKey], history: _History) -> Signed | None:
    """Refuse a false signature, or one by a key that had been replaced. Return the first checkpoint by an unknown key.

    An earlier key than the auditor's is known if a checkpoint by a trusted key covers the event that names it.
    """
    signers = [signed.note.signer(trusted) for signed in in_order]
    sizes = [
        signed.checkpoint.size for signed, by in zip(in_order, signers, strict=True) if by and history.holds(signed)
    ]
    key_events, covered = history.of(CheckpointKeySet), max(sizes, default=0)
    earlier = []
    for event in key_events:
        with suppress(Refusal):
            earlier += [VerifierKey.parse(event.data.key)] if event.seq <= covered else []
    replaced_at = {old.data.key: new.seq for old, new in pairwise(key_events)}
    for signed, signer in zip(in_order, signers, strict=True):
        if not (signer := signer or signed.note.signer(earlier)):
            return signed
        if history.holds(signed) and signed.checkpoint.size >= (seq := replaced_at.get(str(signer), math.inf)):
            raise Refusal(
                "wrong_key",
                f"The key {signer.label} signed {signed.note.source} after event {seq} had replaced that key. "
                "Somebody has kept the old key. Ask the owner.",
            )
    return None


def _row(signed: Signed) -> CheckpointRow:
    return {"file": str(signed.path), "origin": signed.checkpoint.origin, "size": signed.checkpoint.size}


def _name(signed: Signed) -> str:
    return f"{one_line(signed.path.name, 100)} ({counted(signed.checkpoint.size, 'event')})"


def _mismatch(
    history: _History, before: list[Signed], bad: Signed | None, restore: Event[OriginStarted] | None
) -> Refusal:
    """Build the refusal that names the last checkpoint that holds, and the first that does not."""
    good = next(filter(history.holds, reversed(before)), None)
    seq: object = good.checkpoint.size + 1 if good else 1  # The first event that may differ.
    code, advice, details = "checkpoint_mismatch", "", {}
    if history.fault:
        code, seq, what = history.fault.code, history.fault.details["seq"], history.fault.reason
    elif restore:
        told = describe_restore(restore.seq, restore.at, restore.data)
        code, what = "checkpoint_abandoned", f"The journal does not verify. {told['text']}"
        details["loss"] = _loss_id(history.hashes[restore.seq])
        advice = f" A restore can't be told from a rewrite. {_how_to_accept(details['loss'])}"
    elif bad and bad.checkpoint.size > history.size:
        what = (
            f"The journal does not verify: it has only {counted(history.size, 'event')}, and more were signed. "
            "Its tail was removed, or this is an older copy."
        )
    else:
        what = f"The journal does not verify: it was rewritten after it was signed, at seq {seq} or later."
    what += f" The last checkpoint that holds is {_name(good)}." if good else " No earlier checkpoint holds."
    what += f" The first that does not is {_name(bad)}." if bad else ""
    return Refusal(code, what + advice, seq=seq, last_good=good and _row(good), first_bad=bad and _row(bad), **details)


def _loss_id(*what: str) -> str:
    return sha256("\n".join(what).encode(errors="replace")).hexdigest()[:24]


def _how_to_accept(loss: str) -> str:
    return f"Ask the owner what was lost. To accept that and check the rest, add --accept-loss {loss}"


def _check_rooms(history: _History, rooms: StoredRooms, accepted: Collection[str]) -> RoomsChecked:
    """Refuse unless each room that is here has what was digested of it, or the auditor accepts just what it lacks."""
    lines, missing, removed, lost = 0, set(), set(), []
    failed: dict[str, list[tuple[int, RoomDigest]]] = defaultdict(list)
    for event in history.of(RoomsDigested):
        for digest in event.data.rooms:
            if rooms.is_removed(digest):
                removed.add(one_line(digest.room, 64))
            if (holds := rooms.holds(digest)) is None:
                missing.add(one_line(digest.room, 64))
            elif holds and not digest.altered:
                lines += digest.last_line - digest.first_line + 1
            else:
                failed[one_line(digest.room, 64)].append((event.seq, digest))
    for room, failures in failed.items():
        first_seq, spans = failures[0][0], [f"{digest.first_line}-{digest.last_line}" for _, digest in failures]
        what = f"The room {room} has changed since it was read, within lines {listed(spans, 5)}."
        for reset in history.of(RoomReset):
            if reset.seq > first_seq and same(reset.data.room, room):
                what += f" Event {reset.seq} records that it was found {one_line(reset.data.how, 40)}."
                break
        if (loss := _loss_id(room, *(history.hashes[seq] for seq, _ in failures))) not in accepted:
            what = f"The journal holds its checkpoints, but a room does not verify. {what} {_how_to_accept(loss)}"
            raise Refusal("room_altered", what, seq=first_seq, room=room, loss=loss)
        lost.append(what)
    return {"lines": lines, "missing": sorted(missing), "removed": sorted(removed), "lost": lost}
