"""Reviews and reworks: what the tick asks, and when work is accepted."""

import pytest


@pytest.fixture
def reviewed(world):
    """bee has done a-1, which rev is reviewing as a-3. a-2, for ops, waits for a-1."""
    world.add("rev"), world.add("ops")
    world.cli("delegate", "bee", "add slugify", "--reviewer", "rev")
    world.cli("delegate", "ops", "release it", "--after", "a-1")
    world.say("bee", "[a-1] done: added")
    assert world.qm.tick()["asked"] == ["a-3"]
    return world


def test_what_waits_starts_on_approval(reviewed):
    reviewed.coop("rev", "reply", "a-3", "approve")
    assert reviewed.qm.tick()["asked"] == ["a-2"]


def test_a_rework_stands_in_for_what_was_rejected(reviewed):
    reviewed.coop("rev", "reply", "a-3", "reject", "no tests")
    assert reviewed.qm.tick()["asked"] == ["a-4"]
    reviewed.say("bee", "[a-4] done: with tests")
    assert reviewed.qm.tick()["asked"] == ["a-5"]
    reviewed.say("rev", "[a-5] approve: good")
    assert reviewed.qm.tick()["asked"] == ["a-2"]
    assert reviewed.texts("ops")[0].endswith("with tests")
    assert reviewed.verify()["ok"]
