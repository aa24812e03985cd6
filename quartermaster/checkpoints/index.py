"""The journal's Merkle tree, and the index that lets it be used without reading every event.

Leaf `seq - 1` is the chain hash of event `seq`. The index holds every eighth level of the tree above the leaves, which
is one row for 256 events. Nothing in it is believed: what is read from it counts only once it has led to a signed root.
"""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache

from coop_substrate.formats.errors import Refusal
from coop_substrate.system.files import remove
from coop_substrate.system.state_db import open_state, transaction
from quartermaster.checkpoints import merkle
from quartermaster.checkpoints.note import Checkpoint
from quartermaster.journal.chain import Anchor
from quartermaster.journal.integrity import walk_hashes
from quartermaster.journal.store import Journal

_STEP = 8
_MIGRATIONS = [
    ["CREATE TABLE nodes (level INT, position INT, hash BLOB, PRIMARY KEY (level, position)) STRICT, WITHOUT ROWID"]
]


class JournalTree:
    """The tree over a journal's events, as far as `head`. Use it inside `journal.reading()`, one process at a time."""

    def __init__(self, journal: Journal, index_file: str) -> None:
        self._journal = journal
        self._file = index_file
        self._tree = merkle.GrowingTree()
        self.head = Anchor()

    def root(self) -> bytes:
        return self._tree.root()

    def resume(self, checkpoint: Checkpoint) -> bool:
        """Take up the tree where a checkpoint left it. Return False, changing nothing, if the index can't show that."""
        last = self._journal.anchor_at(checkpoint.size)
        if not (last.seq and (paths := self.paths(checkpoint, [last.seq]))):
            return False
        # The last leaf has siblings only on its left, and they are the complete subtrees of all the leaves before it.
        self._tree = merkle.GrowingTree(last.seq - 1, reversed(paths[last.seq]))
        self._tree.append(bytes.fromhex(last.hash))
        self.head = last
        return True

    def rebuild(self) -> None:
        """Throw the index away, and grow the tree again from the first event."""
        for file in (f"{self._file}-journal", self._file):
            remove(file)
        self._tree, self.head = merkle.GrowingTree(), Anchor()
        self.grow()

    def grow(self) -> None:
        """Add the events after `head` to the tree and the index. Refuse if they don't continue its hash chain."""
        rows: list[tuple[int, int, bytes]] = []
        for _, head in walk_hashes(self._journal, self.head):
            self.head, nodes = head, self._tree.append(bytes.fromhex(head.hash))
            if len(nodes) > _STEP:
                rows += [(level, (head.seq >> level) - 1, nodes[level]) for level in range(_STEP, len(nodes), _STEP)]
        if rows:
            # An index that can't be written is found wanting at its next use, and rebuilt then.
            with suppress(Refusal), open_state(self._file, _MIGRATIONS) as db, transaction(db):
                db.executemany("INSERT OR REPLACE INTO nodes VALUES (?, ?, ?)", rows)

    def paths(self, checkpoint: Checkpoint, seqs: Sequence[int]) -> dict[int, list[bytes]] | None:
        """Return each event's inclusion path. None unless every one of them leads to the checkpoint's root."""
        found = {}
        try:
            with self._nodes() as node_at:
                for seq in seqs:
                    found[seq] = merkle.inclusion_path(seq - 1, checkpoint.size, node_at)
                    leaf = bytes.fromhex(self._journal.anchor_at(seq).hash)
                    if not merkle.is_included(leaf, seq - 1, checkpoint.size, found[seq], checkpoint.root):
                        return None
        except (
            Refusal,
            LookupError,
            TypeError,
            ValueError,
        ):  # A damaged file, a missing row, or a value that is no hash.
            return None
        return found

    def extends(self, checkpoint: Checkpoint) -> bool:
        """Return whether the journal holds what a checkpoint signed, from the events alone."""
        if checkpoint.size > self.head.seq:
            return False
        return merkle.root(self._leaves(0, checkpoint.size)) == checkpoint.root

    def _leaves(self, first: int, count: int) -> Iterator[bytes]:
        query = "SELECT hash FROM events WHERE seq > ? AND seq <= ? ORDER BY seq"
        return (bytes.fromhex(digest) for (digest,) in self._journal.db.execute(query, (first, first + count)))

    @contextmanager
    def _nodes(self) -> Iterator[merkle.NodeAt]:
        os.makedirs(os.path.dirname(self._file), exist_ok=True)
        with open_state(self._file, _MIGRATIONS) as db:

            @cache
            def node_at(level: int, position: int) -> bytes:
                height = level % _STEP
                nodes = self._stored(db, level - height, position << height, 1 << height)
                while len(nodes) > 1:
                    nodes = list(map(merkle.node_hash, nodes[::2], nodes[1::2]))
                return nodes[0]

            yield node_at

    def _stored(self, db: sqlite3.Connection, level: int, first: int, count: int) -> list[bytes]:
        if level == 0:
            return list(map(merkle.leaf_hash, self._leaves(first, count)))
        query = "SELECT hash FROM nodes WHERE level = ? AND position >= ? AND position < ? ORDER BY position"
        return [node for (node,) in db.execute(query, (level, first, first + count))]
