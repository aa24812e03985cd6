"""Fixtures and steps for tests of reviewed work."""

import pytest


@pytest.fixture
def asked(world):
    """bee has a-1, which rev is to review. ann has nothing."""
    world.add("rev"), world.add("ann")
    world.ask("add slugify", reviewer="rev")
    return world


@pytest.fixture
def in_review(asked):
    """bee has done a-1, and rev is reviewing it as a-2."""
    assert step(asked, "bee", "[a-1] done: added") == ["a-2"]
    return asked


@pytest.fixture
def sent_back(in_review):
    """rev has rejected a-1, and bee has the rework a-3."""
    assert step(in_review, "rev", "[a-2] reject: no tests") == ["a-3"]
    return in_review


@pytest.fixture
def rejected(sent_back):
    """rev has rejected all three attempts, the last of which is a-5."""
    step(sent_back, "bee", "[a-3] done: second try"), step(sent_back, "rev", "[a-4] reject: no docs")
    step(sent_back, "bee", "[a-5] done: third try")
    assert step(sent_back, "rev", "[a-6] reject: still wrong") == []
    return sent_back


def step(world, nick, line):
    """Have an agent say a line, and tick. Return the ids that were asked."""
    world.say(nick, line)
    return world.qm.tick()["asked"]


def request_of(world, id):
    with world.overseer.ledger.reading():
        return world.overseer.ledger.get(id).terms.request


def notices(world):
    return [text for text in world.texts("desk") if text.startswith("@sam a-")]
