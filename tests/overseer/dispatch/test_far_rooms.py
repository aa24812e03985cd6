"""Which room a far agent is asked in, and what the inbox says of a service. The service makes no difference to it."""

import pytest
from support.remote_world import join_agent_update, service, tick, unhurried  # noqa: F401

from coop_substrate.remote import problems

REQUEST = "@bee [a-1] request: file the receipts"


@pytest.fixture
def home(live, service):  # noqa: F811
    """`bee` is on the service, which has no room yet, and `ant` is here."""
    join_agent_update(live, service)
    live.add("ant")
    live.service = service
    return live


def posted(home):
    return [(message["room"]["name"], message["body"]) for message in home.service.posted()]


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        ("delegate", "bee", "work"),
        ("delegate", "bee", "work", "--after", "a-1"),
        ("schedule", "add", "0 9 * * *", "bee", "work"),
        ("reassign", "a-1", "bee"),
        ("agent", "retire", "bee"),
    ],
    ids=" ".join,
)
def test_nothing_is_said_to_a_far_agent_in_a_local_room(home, command):
    home.ask(agent="ant")
    before = home.footprint()
    refused = home.json(*command, status=1)
    assert refused["code"] == "not_a_participant"
    assert "can't see the local room bee" in refused["reason"]
    assert home.footprint() == before


@pytest.mark.slow
def test_a_local_team_is_only_those_on_this_host(home):
    home.cli("agent", "set", "bee", "--room", "office")
    assert home.qm.delegate("office", "work")["code"] == "not_a_participant"
    home.cli("agent", "set", "ant", "--room", "office")
    assert home.qm.delegate("office", "work")["agent"] == "ant"


@pytest.mark.slow
def test_work_that_was_asked_before_the_mapping_waits_in_the_inbox_and_then_moves(home):
    home.ask(agent="ant")
    home.cli("remote", "map", "agent-update", "ant", "Ant")
    assert ("a-1", "no_room") in home.inbox()
    assert home.qm.follow_up("a-1", "any news?")["code"] == "not_a_participant"
    home.service.make_room("Sam & Ant", "Ant")
    tick(home)
    assert ("Sam & Ant", "@ant [a-1] request: file the receipts") in posted(home)
    assert ("a-1", "no_room") not in home.inbox()


def test_the_room_that_has_only_that_agent_is_chosen(home):
    home.cli("remote", "map", "agent-update", "ant", "Ant")
    home.service.make_room("Everybody", "Bee", "Ant")
    room = home.service.make_room("Will & Librarian", "Bee")
    home.ask()
    assert posted(home) == [("Will & Librarian", REQUEST)]
    home.service.say(room, "[a-1] done: filed", "Bee")
    assert home.row()["outcome"] == "done"


def test_two_rooms_that_suit_are_not_guessed_between(home):
    home.service.make_room("one", "Bee"), home.service.make_room("two", "Bee")
    assert "It is in one, two. Choose one" in home.qm.delegate("bee", "work")["reason"]
    home.cli("agent", "set", "bee", "--room", "two")
    home.ask()
    assert posted(home) == [("two", REQUEST)]


@pytest.mark.slow
def test_reassigned_and_deferred_work_goes_to_the_room_that_was_found(home):
    home.service.make_room("Sam & Bee", "Bee")
    home.ask(agent="ant"), home.ask(agent="ant")
    home.cli("reassign", "a-1", "bee")
    home.cli("delegate", "bee", "later", "--after", "a-2")
    home.say("ant", "[a-2] done")
    tick(home)
    assert [home.row(id)["room"] for id in ("a-1", "a-3")] == ["Sam-Bee"] * 2
    assert home.texts("bee") == []


def test_an_outage_is_not_taken_for_having_no_room(home):
    home.service.failure = (503, {}, {"error": "down"})
    assert home.qm.delegate("bee", "work")["code"] == "remote_unreachable"


@pytest.mark.parametrize("title", ["bee", "Sam & Bee"])
def test_a_room_that_lists_no_members_has_the_agent_that_its_title_names(home, title):
    del home.service.rooms[room := home.service.make_room(title)]["members"]
    home.ask()
    assert posted(home) == [(title, REQUEST)]
    home.service.say(room, "[a-1] done: filed", "Bee")
    assert home.row()["outcome"] == "done"


def test_a_room_that_lists_no_members_has_whoever_has_spoken_in_it(home):
    del home.service.rooms[room := home.service.make_room("Beehive")]["members"]
    assert home.qm.delegate("bee", "work")["code"] == "not_a_participant"
    home.service.say(room, "hello", "Bee")
    home.qm.fleet()
    home.ask()
    assert posted(home) == [("Beehive", REQUEST)]


def test_an_outage_reaches_the_inbox_only_once_it_has_lasted(home, monkeypatch):
    home.service.make_room("bee", "Bee")
    assert home.inbox() == []
    home.service.failure = (503, {}, {"error": "down"})
    assert [home.inbox() for _ in range(problems.MANY_FAILURES)][-1] == []
    monkeypatch.setattr(problems, "LONG_OUTAGE_SECONDS", 0)
    assert home.inbox() == [("room:agent-update", "remote_unreachable")]
    home.service.failure = None
    assert home.inbox() == []


def test_a_refused_token_is_in_the_inbox_at_once_and_again_after_a_dismissal(home):
    home.service.make_room("bee", "Bee")
    for _ in range(2):
        assert home.inbox() == []
        home.service.failure = (401, {}, {"error": "no"})
        assert home.inbox() == [("room:agent-update", "token_refused")]
        assert home.json("inbox", "--dismiss", "room:agent-update")["items"] == []
        home.service.failure = None
