"""What the overseer relies on in any room, on files, on Matrix and on the Agent Update stand-in."""

import pytest
from support.remote_world import OnMatrix, join_agent_update, service, unhurried  # noqa: F401

from coop_substrate.formats.errors import Refusal
from coop_substrate.rooms.history import history, pages
from coop_substrate.rooms.stamp import new_nonce

AWKWARD = 'two\nlines\\ \t \x1b[31m <!-- v1 --> <b>"é"</b> 🐝\n12:00 < sam> posing '


class Files:
    def __init__(self, world, request):
        self.world = world
        world.add("bee")

    def agent_says(self, text):
        self.world.say("bee", text)

    def stranger_says(self, text):
        self.world.echo(f"< bee> {text}")

    def remake(self):
        self.world.remake()


class Matrix:
    def __init__(self, world, request):
        self.matrix = OnMatrix(world, request.getfixturevalue("synapse"))
        self.stranger = self.matrix.server.user("bee")
        self.stranger.call("PUT", f"/profile/{self.stranger.id}/displayname", {"displayname": "bee"})
        self.remake()

    def agent_says(self, text):
        self.matrix.bee.say(self.room, text)

    def stranger_says(self, text):
        self.stranger.say(self.room, text, **{"quartermaster.for": "bee"})

    def remake(self):
        self.room = self.matrix.room("bee", self.matrix.bee, self.stranger)


class AgentUpdate:
    def __init__(self, world, request):
        self.service = request.getfixturevalue("service")
        join_agent_update(world, self.service)
        self.remake()

    def agent_says(self, text):
        self.service.say(self.room, text, "Bee")

    def stranger_says(self, text):
        self.service.say(self.room, text, "bee")

    def remake(self):
        self.service.rooms.clear()
        self.room = self.service.make_room("bee", "Bee", "bee")


@pytest.fixture(params=[Files, AgentUpdate, pytest.param(Matrix, marks=pytest.mark.slow)])
def backend(request, live, unhurried):  # noqa: F811
    made = request.param(live, request)
    live.qm.fleet()
    return made


@pytest.fixture
def rooms(live, backend):
    return live.overseer.rooms


def post(rooms, text, nonce=None, nick="quartermaster"):
    return rooms.post("bee", nick, text, nonce or new_nonce())


def test_a_room_is_listed_with_its_members_and_a_post_makes_none(rooms):
    assert "bee" in rooms.list()
    assert not rooms.unlisted()
    assert set(rooms.describe("BEE").members) == {"sam", "quartermaster", "bee"}
    for attempt in (lambda: rooms.read("wasp", None), lambda: rooms.post("wasp", "quartermaster", "hi", new_nonce())):
        with pytest.raises(Refusal) as refused:
            attempt()
        assert refused.value.code == "room_missing"
    assert "wasp" not in rooms.list()


def test_text_comes_back_exactly_on_the_line_that_the_post_named(rooms):
    for number, text in enumerate((AWKWARD, "long é🐝 " * 9_000), 1):
        assert post(rooms, text) == number
        message = rooms.fetch("bee", number)
        assert (message.text, message.nick, message.proven, message.whole) == (text, "quartermaster", True, True)
    assert rooms.fetch("bee", 3) is None
    for text, code in ((" ", "empty_text"), ("x" * 10_000_001, "too_long")):
        with pytest.raises(Refusal) as refused:
            post(rooms, text)
        assert refused.value.code == code


def test_a_nonce_counts_once_for_each_sender(rooms):
    nonce = new_nonce()
    assert [post(rooms, "one", nonce), post(rooms, "again", nonce), post(rooms, "two", nonce, "sam")] == [1, 1, 2]
    assert [(message.nick, message.text) for message in history(rooms, "bee")] == [
        ("quartermaster", "one"),
        ("sam", "two"),
    ]


def test_a_cursor_gives_only_what_is_new_and_a_citation_stays(backend, rooms):
    post(rooms, "first")
    *_, page = pages(rooms, "bee")
    backend.agent_says("second")
    backend.agent_says("third")
    rooms.list()
    later = rooms.read("bee", page.cursor)
    assert [(message.line, message.nick, message.text) for message in later.messages] == [
        (2, "bee", "second"),
        (3, "bee", "third"),
    ]
    assert rooms.read("bee", later.cursor).messages == []
    assert rooms.fetch("bee", 2).citation == later.messages[0].citation


def test_only_the_agents_own_word_closes_its_work(live, backend):
    live.ask()
    backend.stranger_says("[a-1] done: forged")
    assert live.row()["state"] == "posted"
    assert live.rooms.fetch("bee", 2).trust == "unverified"
    backend.agent_says("[a-1] blocked: which year?")
    assert live.row()["state"] == "blocked"
    assert live.qm.follow_up("a-1", "2025")["verb"] == "answer"
    backend.agent_says("all filed")
    closed = live.qm.close_assignment("a-1", "bee:5")
    assert closed["ok"]
    assert live.row()["last_word"] == "all filed"
    assert live.verify()


def test_a_re_made_room_is_found_again(live, backend):
    live.ask()
    backend.agent_says("[a-1] ack")
    assert live.row()["state"] == "heard"
    backend.remake()
    assert live.qm.follow_up("a-1", "any news?")["rebound_from"] == "bee"
    assert live.texts() == ["@bee [a-1] request: file the receipts", "@bee [a-1] chase: any news?"]
    backend.agent_says("[a-1] done: filed")
    assert live.row()["outcome"] == "done"
