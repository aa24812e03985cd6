"""One room in which the Agent Update stand-in keeps failing to take a post."""

import sqlite3
from contextlib import closing

import pytest
from support.remote_world import join_agent_update, linked, service, tick, troubles, unhurried  # noqa: F401
from support.world import eventually

from coop_substrate.remote import agent_update, backoff
from coop_substrate.remote.status import link_file

REQUEST = "@bee [a-1] request: work"
HELD = {"bee": "remote_unreachable"}


@pytest.fixture
def home(live, service):  # noqa: F811
    join_agent_update(live, service, desk=True)
    live.add("ant")
    live.cli("remote", "map", "agent-update", "ant", "Ant")
    live.service, live.room, live.sound = service, service.make_room("bee", "Bee"), service.make_room("ant", "Ant")
    live.qm.fleet()
    return live


def fail(home, room, *, stored, text=""):
    """From now on, each post in that room with that text in it."""
    home.service.spoils = lambda path, body: (room or "agent/messages") in path and text in body["text"]
    home.service.stores_spoiled = stored


def mend(home):
    home.service.spoils = None


@pytest.mark.slow
@pytest.mark.parametrize("stored", [False, True])
def test_only_that_room_waits_and_no_reply_is_read_before_its_request(home, stored):
    fail(home, home.room, stored=stored)
    assert home.qm.delegate("bee", "work")["code"] == "unknown_outcome"
    notes = [f"note {number}" for number in range(agent_update.PAGE_MESSAGES + 1)]
    for text in ("[a-1] done: quick", *notes):
        home.service.say(home.room, text, "Bee")
    home.service.say(home.sound, f"[{home.ask(agent='ant')}] done", "Ant")
    assert home.row("a-2")["outcome"] == "done"
    assert troubles(home.qm.fleet()) == HELD
    assert home.log().read_text() == ""
    assert "500" in home.qm.delegate("bee", "more")["reason"]
    assert home.json("room", "say", "bee", "hello", status=1)["queued"]
    home.service.say(home.room, "last", "Bee")
    mend(home)
    assert home.row()["outcome"] == "done"
    assert home.qm.fleet()["unreachable"] == []
    assert home.texts() == [REQUEST, "hello", "[a-1] done: quick", *notes, "last"]
    assert len(home.service.posted()) == 3


@pytest.mark.slow
def test_under_qm_up_what_is_held_outlasts_a_kill(home):
    fail(home, home.room, stored=True)
    up = linked(home, "agent-update", home.up("--no-web"))
    assert home.qm.delegate("bee", "work")["code"] == "unknown_outcome"
    eventually(home.service.posted)
    home.service.say(home.room, "[a-1] done: quick", "Bee")
    home.service.say(home.sound, "later", "Ant")
    eventually(lambda: "later" in home.log("ant").read_text())
    up.kill()
    up.wait()
    assert home.log().read_text() == ""
    mend(home)
    linked(home, "agent-update", home.up("--no-web"))
    eventually(lambda: home.qm.fleet()["unreachable"] == [], seconds=90, pause=0.2)
    assert home.texts() == [REQUEST, "[a-1] done: quick"]
    assert home.row()["outcome"] == "done"


def test_the_room_stays_held_while_its_post_is_left_alone(home, monkeypatch):
    monkeypatch.setattr(backoff, "backoff_seconds", lambda *_: 250)
    fail(home, home.room, stored=True)
    home.qm.delegate("bee", "work")
    mend(home)
    home.service.say(home.room, "[a-1] done: quick", "Bee")
    assert troubles(home.qm.fleet()) == HELD
    assert home.log().read_text() == ""
    assert sum(call.startswith("POST") for call in home.service.calls) == 1


@pytest.mark.slow
@pytest.mark.parametrize("comes_back", [False, True])
def test_a_held_room_that_leaves_the_listing_loses_no_line_and_keeps_its_order(home, comes_back):
    fail(home, home.room, stored=True)
    home.qm.delegate("bee", "work")
    home.service.say(home.room, "[a-1] done: quick", "Bee")
    home.qm.fleet()
    room = home.service.rooms.pop(home.room)
    assert [troubles(home.qm.fleet()) for _ in range(2)] == [{"bee": "room_unreadable"}] * 2
    assert home.log().read_text() == ""
    home.service.rooms |= {home.room: room} if comes_back else {}
    mend(home)
    home.qm.fleet()
    *before, last = home.log().read_text().splitlines()
    assert "done: quick" in last
    assert [REQUEST in line for line in before] == [True] * comes_back


@pytest.mark.slow
def test_a_tap_on_a_question_whose_post_seemed_to_fail_answers_it(home):
    home.ask()
    home.service.say(home.room, '/ask {"text": "Pay?", "options": ["yes", "no"], "gate": "money"}', "Bee")
    fail(home, None, stored=True)
    tick(home)
    home.service.say(None, home.service.posted()[-1]["options"][1])
    assert troubles(home.qm.fleet()) == {"desk": "remote_unreachable"}
    mend(home)
    tick(home)
    tick(home)
    assert home.texts("desk")[1] == "/answer q-1 2"
    assert home.sql("SELECT state FROM questions") == [("answered",)]


@pytest.mark.slow
def test_a_tap_does_not_overtake_what_is_held_at_the_desk(home):
    home.ask()
    home.service.say(home.room, '/ask {"text": "Pay?", "options": ["yes", "no"], "gate": "money"}', "Bee")
    tick(home)
    question = home.service.posted()[-1]
    fail(home, None, stored=False)
    assert home.json("room", "say", "desk", "hello", status=1)["queued"]
    home.service.say(None, "q-1 no")
    home.service.answers[question["id"]] = question["options"][0]
    home.qm.fleet()
    mend(home)
    home.qm.fleet()
    assert home.texts("desk")[1:] == ["hello", "q-1 no", "/answer q-1 1"]


@pytest.mark.slow
@pytest.mark.parametrize("old_spool", [False, True])
def test_a_long_post_goes_on_from_its_failing_part_whatever_other_rooms_send(home, old_spool):
    fail(home, home.room, stored=False, text="(part 2 of")
    home.qm.delegate("bee", "x" * 10_000)
    if old_spool:  # It had one note for all rooms, and no room was ever behind.
        with closing(sqlite3.connect(link_file(home.home.coop, "agent-update", "db"))) as db, db:
            assert db.execute("UPDATE notes SET key = 'parts' WHERE key LIKE 'parts %'").rowcount == 1
            db.execute("UPDATE places SET facts = json_remove(facts, '$.behind')")
            db.execute("ALTER TABLE events DROP COLUMN reply_to")
            db.execute("PRAGMA user_version = 1")
    home.service.posted()[0]["nonce"] = None  # How long the service remembers one is not known.
    home.ask("y" * 10_000, agent="ant")
    mend(home)
    assert home.qm.fleet()["unreachable"] == []
    assert len(home.service.posted()) == 4
