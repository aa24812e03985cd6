"""Remember the folds of long assignments between transactions, so that a new line costs one event and not all."""

import copy
from dataclasses import fields
from typing import NamedTuple

from quartermaster.fold import Assignment, Fold
from quartermaster.journal.chain import Anchor
from quartermaster.journal.store import Journal

LONG_EVENTS = 50  # A shorter history is folded afresh.
MOST_REMEMBERED = 500


class _Remembered(NamedTuple):
    assignment: Assignment
    through: Anchor  # Its last event. The chain hash there differs after a rollback.


class FoldCache:
    """The folds of one journal's long assignments. Callers get copies, which they may change."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._remembered: dict[str, _Remembered] = {}

    def fold_into(self, folded: Fold, id: str) -> None:
        """Bring one assignment's events into a fold. Call it inside a transaction."""
        seq, events_before = 0, folded.events_read
        if (known := self._remembered.pop(id, None)) and known.through == self._journal.anchor_at(known.through.seq):
            folded.assignments[id], seq = known.assignment, known.through.seq
        was_long = bool(seq)
        for event in self._journal.select("stream = ? AND seq > ?", id, seq):
            folded.apply(event)
            seq = event.seq
        is_long = was_long or folded.events_read - events_before >= LONG_EVENTS
        if is_long and not folded.unknown_kinds and (assignment := folded.assignments.get(id)):
            if len(self._remembered) >= MOST_REMEMBERED:
                del self._remembered[next(iter(self._remembered))]
            self._remembered[id] = _Remembered(_copy(assignment), self._journal.anchor_at(seq))


def _copy(assignment: Assignment) -> Assignment:
    """Copy an assignment and its collections. What those hold is immutable."""
    copied = copy.copy(assignment)
    for field in fields(assignment):
        if isinstance(value := getattr(assignment, field.name), list | dict | set):
            setattr(copied, field.name, value.copy())
    return copied
