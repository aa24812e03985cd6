"""Interpreting a line returns events and effects, and writes nothing."""

import pytest

from coop_substrate.formats.times import iso
from coop_substrate.rooms.bookmarks import Sighting
from quartermaster.ingest.catch_up import stored_copy
from quartermaster.ingest.interpret import interpret
from quartermaster.ingest.outcome import PendingEvent

LINES = {
    "a last word": ("bee", "bee", "[a-1] done: filed", ["closed"]),
    "prose": ("bee", "bee", "nearly there", ["heard"]),
    "a word on another's work": ("ant", "hive", "[a-1] done", ["disregarded"]),
    "a first word from a team": ("ant", "hive", "[a-2] ack", ["claimed", "heard"]),
    "the last decline of a team": ("ant", "hive", "[a-2] declined: no", ["closed", "WithdrawOffer"]),
    "a gift of karma": (
        "bee",
        "bee",
        '/karma {"do": "gift", "to": "ant", "amount": 5, "purpose": "thanks"}',
        ["karma_moved"],
    ),
    "a question": ("bee", "bee", '/ask {"text": "Pay?"}', ["question_asked"]),
    "the owner's cancel": ("sam", "desk", "/cancel a-1", ["closed"]),
    "an unknown request": ("quartermaster", "bee", "@bee [a-7] request: more", ["opened"]),
    "a cancel line": ("quartermaster", "bee", "@bee [a-1] cancel: stop", ["cancel_posted", "EndedInRoom"]),
    "a list of open work": ("quartermaster", "bee", '/open {"read_to": 1, "work": {"a-1": "bee"}}', ["RoomRestated"]),
}


@pytest.fixture
def busy(world):
    """bee has a-1 and some karma. a-2 is asked of the hive, where only ant has yet to decline it."""
    world.add("ant", room="hive"), world.add("wasp", room="hive")
    world.ask(), world.ask(agent="hive")
    world.say("wasp", "[a-2] declined: no", "hive")
    world.cli("karma", "fund", "1000"), world.cli("karma", "ship", "v1", "1000", "--by", "bee")
    world.row()
    return world


def all_that_is_stored(world):
    files = {
        path: path.read_bytes() for path in world.path.rglob("*") if path.is_file() and path.name != "journal.db-shm"
    }
    return files, world.overseer.journal.db.total_changes


@pytest.mark.parametrize("line", LINES)
def test_a_line_is_interpreted_without_a_write(busy, line):
    nick, room, text, outcomes = LINES[line]
    posted = busy.rooms.fetch(room, int(busy.say(nick, text, room).partition(":")[2]))
    message = stored_copy(posted, Sighting(1, posted.line, iso(busy.now()), 0))
    before = all_that_is_stored(busy)
    with busy.overseer.ledger.reading():
        found = interpret(busy.overseer, message)
    assert [item.data.kind if isinstance(item, PendingEvent) else type(item).__name__ for item in found] == outcomes
    assert all_that_is_stored(busy) == before
