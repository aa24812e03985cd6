"""Short ways to make a proof, and to verify one with the product and with the independent example."""

import json
import runpy
from functools import cache

from quartermaster.checkpoints.note import VerifierKey
from quartermaster.proofs import file
from support.world import REPO

EXAMPLE = REPO / "examples/verify_proof.py"


def prove(world, id="a-1"):
    """Return the path of a new proof."""
    path = world.path.parent / f"{id}-{len(list(world.path.parent.glob('*.json')))}.json"
    world.cli("journal", "prove", id, "--out", str(path))
    return path


def public_key(world):
    return world.cli("journal", "key").stdout.strip()


def verify_proof(world, path, *flags, **options):
    return world.cli("journal", "verify-proof", str(path), "--key", public_key(world), *flags, **options)


def proved(world, id="a-1"):
    """Prove something, verify that in both ways, and return the story."""
    path = prove(world, id)
    by_the_example(path.read_bytes(), public_key(world))
    return json.loads(verify_proof(world, path, "--json").stdout)


def steps(story):
    return [(event["id"], event["kind"]) for event in story["events"]]


def by_the_product(content, key):
    return file.verify(content, VerifierKey.parse(key), "the proof")


@cache
def _example():
    return runpy.run_path(EXAMPLE)


def by_the_example(content, key):
    return _example()["verify"](content, key)
