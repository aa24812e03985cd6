"""Agent Update, against a stand-in. None of this has been run against the service."""

import time

import pytest
from support.remote_world import join_agent_update, service, tick, troubles, unhurried  # noqa: F401

from coop_substrate.remote import access, agent_update


@pytest.fixture
def home(live, service):  # noqa: F811
    service.say(None, "@bee something that was asked of another program long ago")
    join_agent_update(live, service, desk=True)
    live.service, live.room = service, service.make_room("bee", "Bee")
    return live


@pytest.mark.parametrize(("wraps_lists", "echoes"), [(True, True), (False, False)])
def test_a_backlog_is_read_page_by_page_whatever_shape_the_answers_have(home, wraps_lists, echoes):
    home.service.wraps_lists, home.service.echoes = wraps_lists, echoes
    home.ask()
    for number in range(120):
        home.service.say(home.room, f"note {number}")
    home.qm.fleet()
    assert home.texts() == ["@bee [a-1] request: file the receipts", *(f"note {number}" for number in range(120))]


@pytest.mark.slow
def test_the_direct_chat_is_the_desk_from_the_moment_it_was_added(home):
    home.service.say(None, "@bee file the receipts")
    tick(home)
    asked, reply = home.service.posted()
    assert asked["room"]["name"] == "bee"
    assert "room" not in reply
    assert "a-1" in reply["body"]
    assert home.qm.assignments()["total_open"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("also_in_the_feed", [False, True])
def test_a_question_has_options_and_a_tap_answers_that_question_only(home, also_in_the_feed):
    home.ask()
    home.coop("bee", "ask", "--gate", "money", "Pay $90?", "--option", "no", "--option", "yes, " + "🐝" * 70)
    home.coop("bee", "ask", "--gate", "money", "Pay $900?", "--for", "a-1")
    tick(home)
    first, second = (message for message in home.service.posted() if message["kind"] == "question")
    assert first["options"][0] == "no (q-1, 1)"
    assert second["options"] == ["yes (q-2, 1)", "no (q-2, 2)"]
    home.service.answers[first["id"]] = first["options"][1]
    if also_in_the_feed:
        home.service.say(None, first["options"][1])
    tick(home)
    tick(home)
    assert home.sql("SELECT id, state FROM questions") == [("q-1", "answered"), ("q-2", "open")]
    assert [text for text in home.texts("desk") if text.startswith("/answer")] == ["/answer q-1 2"]
    assert "[a-1] answer: yes, 🐝" in home.texts()[-1]


@pytest.mark.slow
def test_long_text_is_split_and_says_so_and_too_much_is_refused(home):
    request = "é🐝 " * 5_000
    home.ask(request)
    parts = [message["body"].rpartition("\n") for message in home.service.posted()]
    assert [part[2] for part in parts] == ["(part 1 of 3)", "(part 2 of 3)", "(part 3 of 3)"]
    assert "".join(part[0] for part in parts) == f"@bee [a-1] request: {request}"
    assert home.qm.delegate("bee", "x" * 200_000)["code"] == "too_long"
    assert home.json("delegate", "bee", "read this", "--file", __file__, status=1)["code"] == "bad_file"
    assert len(home.service.posted()) == 3


def test_one_command_after_another_keeps_within_the_limit(home, monkeypatch):
    monkeypatch.setattr(agent_update, "CALLS_A_MINUTE", 12)
    a_minute_on = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: a_minute_on)
    before = len(home.service.calls)
    results = [home.qm.fleet() for _ in range(8)]
    assert len(home.service.calls) - before == 12
    assert troubles(results[-1])["bee"] == "rate_limited"


def test_a_command_that_asks_in_a_loop_leaves_calls_for_posts(home, monkeypatch):
    monkeypatch.setattr(access, "PACE", {"agent-update": (3, 3600, 3600)})
    before = home.service.calls.count("GET /v1/agent/messages")
    assert all(home.qm.fleet()["unreachable"] == [] for _ in range(8))
    assert home.service.calls.count("GET /v1/agent/messages") - before == 3
    home.ask()


def test_a_name_that_two_members_share_proves_nothing(home):
    home.ask()
    home.service.rooms[home.room]["members"].append({"id": "agent-9", "name": "Bee"})
    home.service.say(home.room, "[a-1] done: which of us?", "Bee")
    assert home.row()["state"] == "posted"
    assert home.rooms.fetch("bee", 2).trust == "unverified"


def test_a_room_that_is_gone_is_reported_and_can_then_be_removed(home):
    home.ask()
    home.service.rooms.clear()
    assert troubles(home.qm.fleet()) == {"bee": "room_unreadable"}
    home.cli("room", "remove", "bee")
    assert troubles(home.qm.fleet()) == {"bee": "room_missing"}


def test_nothing_is_lost_from_a_room_that_was_left_out_of_one_listing(home):
    home.ask()
    home.service.say(home.room, "[a-1] done: filed", "Bee")
    rooms, home.service.rooms = home.service.rooms, {}
    home.qm.fleet()
    home.service.rooms = rooms
    assert home.row()["state"] == "closed"
