"""A Merkle tree's nodes worked out from its leaves alone, to compare the index with."""

from quartermaster.checkpoints import merkle


def nodes_of(leaves):
    return lambda level, index: merkle.root(leaves[index << level : (index + 1) << level])
