"""The Merkle tree of RFC 6962: roots, inclusion paths and their check. Pure.

A *leaf* is data, such as an event's 32-byte chain hash. A *node* is the hash of a subtree. The node at `(level, index)`
covers the `2 ** level` leaves from `index * 2 ** level`.
"""

from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256

HASH_BYTES = 32
EMPTY_ROOT = sha256().digest()

NodeAt = Callable[[int, int], bytes]  # Gives the node of a complete subtree, from its level and index.


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\x00" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


class GrowingTree:
    """A tree that takes one leaf at a time. It keeps only the roots of its largest complete subtrees."""

    def __init__(self, size: int = 0, subtrees: Iterable[bytes] = ()) -> None:
        """Start empty, or from `size` leaves whose `subtrees` are given from left to right."""
        self.size = size
        self._subtrees = list(subtrees)

    def append(self, leaf: bytes) -> list[bytes]:
        """Add a leaf, and return the nodes that it completes: one for each level, from 0."""
        completed = [leaf_hash(leaf)]
        while self.size >> (len(completed) - 1) & 1:
            completed.append(node_hash(self._subtrees.pop(), completed[-1]))
        self._subtrees.append(completed[-1])
        self.size += 1
        return completed

    def root(self) -> bytes:
        node = self._subtrees[-1] if self._subtrees else EMPTY_ROOT
        for left in reversed(self._subtrees[:-1]):
            node = node_hash(left, node)
        return node


def root(leaves: Iterable[bytes]) -> bytes:
    """Compute the root of the tree over these leaves."""
    tree = GrowingTree()
    for leaf in leaves:
        tree.append(leaf)
    return tree.root()


def _siblings(index: int, size: int) -> list[range]:
    """List the leaves under each sibling on the way from a leaf up to the root."""
    start, end, siblings = 0, size, []
    while end - start > 1:
        middle = start + (1 << (end - start - 1).bit_length() - 1)
        if index < middle:
            siblings.append(range(middle, end))
            end = middle
        else:
            siblings.append(range(start, middle))
            start = middle
    return siblings[::-1]


def _subtree_root(leaves: range, node_at: NodeAt) -> bytes:
    level = len(leaves).bit_length() - 1
    left = node_at(level, leaves.start >> level)
    rest = leaves[1 << level :]
    return node_hash(left, _subtree_root(rest, node_at)) if rest else left


def inclusion_path(index: int, size: int, node_at: NodeAt) -> list[bytes]:
    """Return the nodes that lead from leaf `index`, counted from 0, up to the root of the first `size` leaves."""
    if not 0 <= index < size:
        raise ValueError(f"a tree of {size} leaves has no leaf {index}")
    return [_subtree_root(sibling, node_at) for sibling in _siblings(index, size)]


def is_included(leaf: bytes, index: int, size: int, path: Sequence[bytes], expected_root: bytes) -> bool:
    """Return whether `path` leads from this leaf to the root.

    A path does not fix the tree's size, so take `size` and `expected_root` together from a signed checkpoint.
    """
    siblings = _siblings(index, size)
    if not 0 <= index < size or len(path) != len(siblings) or any(len(node) != HASH_BYTES for node in path):
        return False
    node = leaf_hash(leaf)
    for sibling, other in zip(siblings, path, strict=True):
        node = node_hash(other, node) if sibling.start < index else node_hash(node, other)
    return node == expected_root
