from hashlib import sha256

import pytest
from support.merkle_nodes import nodes_of

from quartermaster.checkpoints import merkle

REFERENCE = ["", "00", "10", "2021", "3031", "40414243", "5051525354555657", "606162636465666768696a6b6c6d6e6f"]
LEAVES = [bytes([number]) for number in range(21)]


def as_the_rfc_defines_it(leaves):
    if len(leaves) == 1:
        return sha256(b"\0" + leaves[0]).digest()
    split = max(2**power for power in range(10) if 2**power < len(leaves))
    return sha256(b"\1" + as_the_rfc_defines_it(leaves[:split]) + as_the_rfc_defines_it(leaves[split:])).digest()


@pytest.mark.parametrize(
    ("size", "root"),
    [
        (0, "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"),
        (3, "aeb6bcfe274b70a14fb067a5e5578264db0fa9b51af5e0ba159158f329e06e77"),
        (7, "ddb89be403809e325750d3d263cd78929c2942b7942a34b77e122c9594a74c8c"),
        (8, "5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328"),
    ],
)
def test_the_reference_leaves_have_the_reference_roots(size, root):
    assert merkle.root(map(bytes.fromhex, REFERENCE[:size])).hex() == root


def test_every_path_leads_to_the_root_that_the_rfc_defines():
    for size in range(1, len(LEAVES) + 1):
        root = as_the_rfc_defines_it(LEAVES[:size])
        for index in range(size):
            path = merkle.inclusion_path(index, size, nodes_of(LEAVES))
            assert merkle.is_included(LEAVES[index], index, size, path, root)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda leaf, index, path: (b"other", index, path),
        lambda leaf, index, path: (leaf, index + 1, path),
        lambda leaf, index, path: (leaf, -1, path),
        lambda leaf, index, path: (leaf, 21, path),
        lambda leaf, index, path: (leaf, index, path[:-1]),
        lambda leaf, index, path: (leaf, index, [*path, path[0]]),
        lambda leaf, index, path: (leaf, index, path[::-1]),
    ],
)
@pytest.mark.parametrize("index", [0, 9, 19])
def test_a_spoiled_claim_is_not_included(spoil, index):
    leaf, index, path = spoil(LEAVES[index], index, merkle.inclusion_path(index, 21, nodes_of(LEAVES)))
    assert not merkle.is_included(leaf, index, 21, path, merkle.root(LEAVES))
