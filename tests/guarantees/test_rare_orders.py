"""Orders of events that the simulator found, each in its shortest form."""

from datetime import UTC, datetime, timedelta

import pytest
from support.both_sides import open_threads, restored_afterwards
from support.owner import reassign

from coop_substrate.formats.errors import Refusal
from coop_substrate.routing.rooms import RoutedRooms


def test_a_request_that_is_recovered_is_picked_up_at_the_first_look(world):
    world.cli("journal", "backup", "old.db")
    world.ask()
    world.coop("bee", "read")
    world.restore("old.db")
    assert world.row()["state"] == "picked_up"


@pytest.fixture
def hive(world):
    """a-1 is asked of the team of ant and wasp."""
    world.add("ant", room="hive"), world.add("wasp", room="hive")
    world.ask(agent="hive")
    return world


def assert_ticks_come_to_rest(world):
    world.qm.tick()
    before = world.footprint()
    world.qm.tick()
    assert world.footprint() == before


def test_an_order_to_reassign_lapses_if_that_agent_declines_first(hive):
    hive.say("sam", "/reassign a-1 ant", "desk")
    hive.say("ant", "[a-1] declined: not mine", "hive")
    assert_ticks_come_to_rest(hive)
    assert hive.row()["agent"] is None
    assert len(hive.texts("hive")) == 2


def test_the_owner_is_told_when_a_decline_crosses_the_order(hive, monkeypatch):
    def post(room, *rest):
        if room == "desk":
            hive.say("ant", "[a-1] declined: not mine", "hive")
        return real(room, *rest)

    hive.qm.fleet()
    real = hive.overseer.rooms.post
    monkeypatch.setattr(hive.overseer.rooms, "post", post)
    with pytest.raises(Refusal, match="ant has declined a-1"):
        reassign(hive.overseer, "a-1", "ant")


def test_an_order_to_reassign_lapses_if_that_agents_heir_has_the_work(world):
    world.ask()
    world.say("bee", "/retire"), world.qm.tick()
    world.say("sam", "/reassign a-1 bee", "desk")
    assert_ticks_come_to_rest(world)
    assert world.row()["agent"] == "bee-II"


def test_a_teams_request_that_is_read_late_does_not_move_reassigned_work_back(world):
    world.add("ant", room="hive"), world.add("wasp", room="hive")
    world.cli("journal", "backup", "old.db")
    world.ask(agent="hive")
    world.wait(minutes=1)
    reassign(world.overseer, "a-1", "bee")
    world.restore("old.db")
    assert (world.row()["agent"], world.row()["room"]) == ("bee", "bee")
    world.say("bee", "[a-1] done")
    assert world.row()["outcome"] == "done"
    assert world.verify()["ok"]


def test_a_bare_yes_opens_no_gate_that_only_the_journal_takes_for_the_last_thing_shown(world):
    world.say("bee", '/ask {"text": "Pay $900?", "options": ["yes", "no"], "gate": "money"}'), world.qm.tick()
    world.cli("journal", "backup", "old.db")
    world.say("bee", '/ask {"text": "Use tabs?", "options": ["yes", "no"]}'), world.qm.tick()
    world.restore("old.db")
    assert "I took that as no answer" in world.tell("yes")
    assert world.sql("SELECT id FROM questions WHERE state = 'answered'") == []


@pytest.mark.parametrize(
    "command", [["delegate", "ant", "next", "--after", "a-1"], ["schedule", "add", "@hourly", "ant", "next"]]
)
def test_ticks_do_not_send_a_request_again_while_its_room_cannot_be_read(world, monkeypatch, command):
    def read(rooms, room, cursor):
        if room == "ant":
            raise Refusal("room_unreadable", "It did not answer.")
        return real(rooms, room, cursor)

    world.add("ant"), world.ask()
    world.cli(*command)
    world.time = datetime.now(UTC) + timedelta(hours=2)  # Commands go by the real clock.
    world.say("bee", "[a-1] done")
    real = RoutedRooms.read
    with monkeypatch.context() as outage:
        outage.setattr(RoutedRooms, "read", read)
        assert_ticks_come_to_rest(world)
    world.qm.tick()
    assert world.kinds("a-2").count("intended") == 1
    assert world.row("a-2")["state"] == "posted"


@pytest.mark.slow
def test_work_is_stalled_on_both_sides_when_the_journal_and_the_room_have_both_lost_its_close(world):
    world.add("ant")
    world.ask()
    with restored_afterwards(world):
        reassign(world.overseer, "a-1", "ant")
        world.say("ant", "[a-1] all finished")
        world.cli("close", "a-1", "--accept")
        world.qm.tick()
        assert open_threads(world, "ant") == []
        world.remake("ant")
    world.qm.tick(), world.qm.tick()
    assert (world.row()["agent"], world.row()["outcome"]) == ("ant", None)
    assert open_threads(world, "ant") == ["a-1"]
