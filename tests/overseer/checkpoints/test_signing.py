from quartermaster.checkpoints import merkle
from quartermaster.checkpoints.signing import inclusion_paths, make_checkpoint


def test_a_path_leads_to_the_root(world):
    world.ask()
    checkpoint = make_checkpoint(world.overseer).checkpoint
    leaves = [bytes.fromhex(digest) for (digest,) in world.sql("SELECT hash FROM events ORDER BY seq")]
    path = inclusion_paths(world.overseer, checkpoint, [2])[2]
    assert merkle.is_included(leaves[1], 1, len(leaves), path, merkle.root(leaves))
