"""What the owner is told about far agents and at a remote desk. The service makes no difference to it."""

import json
import re

import pytest
from support.remote_world import join_agent_update, service, unhurried  # noqa: F401
from support.world import eventually

from quartermaster.desk.full_tick import full_tick

pytestmark = pytest.mark.slow

DOWN = (503, {}, {"error": "down"})


@pytest.fixture
def home(live, service):  # noqa: F811
    """The desk and `bee` are on the service, and `ant` is here."""
    join_agent_update(live, service, desk=True)
    live.add("ant")
    live.service, live.room = service, service.make_room("bee", "Bee")
    live.qm.fleet()
    return live


@pytest.fixture
def phone(home, phones):
    home.configure_table("notify", urls=[phones[0].url])
    return phones[0]


def tick(home):
    home.overseer.refresh()
    return full_tick(home.overseer)


def ask(home, **more):
    home.say("ant", "/ask " + json.dumps({"text": "Pay?", "options": ["yes", "no"], "gate": "money", **more}))


def offered(home):
    return re.findall(r'"([^"]+)"', home.texts("desk")[-1].rpartition(" -> ")[2])


def test_whatever_gives_checked_work_to_a_far_agent_says_where_the_check_runs(home):
    home.configure_table("checks", tests="true")
    checked = ("work", "--check", "tests")
    assert "note" not in home.json("delegate", "ant", *checked)
    assert "note" not in home.json("delegate", "bee", "work")
    for command in (
        ("delegate", "bee", *checked),
        ("delegate", "bee", *checked, "--after", "a-1"),
        ("schedule", "add", "0 9 * * *", "bee", *checked),
        ("reassign", "a-1", "bee"),
    ):
        assert "The check tests runs on this host" in home.cli(*command).stderr


def test_a_teams_check_is_warned_of_if_one_of_them_is_far(home):
    home.configure_table("checks", tests="true")
    home.service.make_room("office", "Bee")
    home.cli("remote", "list"), home.cli("room", "invite", "office", "ant")
    assert "files of bee, on" in home.json("delegate", "office", "work", "--check", "tests")["note"]


def test_nobody_is_told_to_attach_a_far_heir(home):
    said = [home.cli("agent", "retire", "bee").stdout, *(notice["text"] for notice in tick(home)["told"])]
    assert len(said) == 2
    assert all("takes over Bee" in text and "attach" not in text for text in said)


@pytest.mark.parametrize(
    ("options", "words", "answer"),
    [(["yes", "no"], "q-1 yes", "yes"), (["pay it all", "pay half"], "q-1 N", "pay half"), ([], "q-1 TEXT", "soon")],
)
def test_the_words_that_a_question_offers_at_a_remote_desk_answer_it(home, options, words, answer):
    home.ask(agent="ant")
    ask(home, options=options)
    tick(home)
    assert offered(home)[0] == words
    assert "qm " not in home.texts("desk")[-1]
    home.service.say(None, words.replace("N", "2").replace("TEXT", "soon"))
    tick(home)
    assert home.sql("SELECT data ->> 'text' FROM events WHERE kind = 'question_answered'") == [(answer,)]


@pytest.mark.parametrize(
    ("lines", "reply"),
    [(["blocked: which?"], "answer: TEXT"), (["stalled: no disk"], "answer: try again"), (["all filed", "idle"], None)],
)
def test_the_words_that_a_notice_offers_at_a_remote_desk_move_the_work_on(home, lines, reply):
    home.ask(agent="ant")
    for line in lines:
        home.say("ant", f"[a-1] {line}")
    tick(home)
    home.service.say(None, *offered(home))
    tick(home)
    assert home.texts("ant")[-1] == f"@ant [a-1] {reply}" if reply else home.row()["outcome"] == "done"


def test_the_phone_hears_while_the_desk_is_down_and_not_again_when_it_is_back(home, phone):
    home.ask(agent="ant"), home.ask(agent="ant")
    home.service.failure = DOWN
    home.say("ant", "[a-1] done: filed")
    ask(home, about="a-2")
    home.sweep()
    tick(home)
    assert sorted(body.split()[0] for body in phone.bodies) == ["Sweep:", "a-1", "q-1"]
    assert all("desk can't be reached" in body for body in phone.bodies)
    assert home.service.posted() == []
    before = home.footprint()
    tick(home)
    assert home.footprint() == before
    home.service.failure = None
    tick(home)
    assert sorted(text.split()[1] for text in home.texts("desk")) == ["Sweep:", "a-1", "q-1"]
    assert len(phone.bodies) == 3
    assert home.verify()["ok"]


def test_the_phone_hears_each_notice_that_the_desk_refuses(home, phone):
    home.ask(agent="ant"), home.ask(agent="ant")
    home.service.post_failure = (403, {}, {"error": "no"})
    home.say("ant", "[a-1] failed: no ink")
    home.say("ant", "[a-2] done: filed")
    tick(home)
    assert sorted(body.split()[0] for body in phone.bodies) == ["a-1", "a-2"]


def test_a_yes_that_waited_at_the_desk_opens_no_gate_that_only_the_phone_has_seen(home, phone):
    home.ask(agent="ant")
    ask(home)
    tick(home)
    home.service.failure = DOWN
    ask(home, text="Pay much more?")
    tick(home)
    home.service.say(None, "yes")
    home.service.failure = None
    tick(home)
    assert len(phone.bodies) == 2
    assert home.sql("SELECT state FROM questions WHERE id = 'q-2'") == [("open",)]


def test_under_qm_up_a_local_result_buzzes_while_the_desk_is_down(home, phone):
    home.add("counter", command="wc -w")
    home.service.failure = DOWN
    home.up("--no-web")
    home.ask("one two", agent="counter")
    assert "said done" in eventually(lambda: phone.bodies)[0]


def test_words_from_before_the_mapping_are_named_as_why_work_stays_open(home):
    def findings():
        return json.dumps(home.json("doctor", "ant", status=None))

    room = home.service.make_room("ant", "Ant", "Wasp")
    home.ask(agent="ant")
    home.service.say(room, "[a-1] done: filed", "Ant")
    home.qm.fleet()
    assert "guest.Ant" in findings()
    assert "remote map agent-update ant ADDRESS" in findings()
    assert home.json("remote", "map", "agent-update", "ant", "Wasp")["note"] is None
    note = home.json("remote", "map", "agent-update", "ant", "Ant")["note"]
    assert all("a-1 stays open" in text and "ant:2, was read before" in text for text in (note, findings()))
    home.service.say(room, "[a-1] progress: as I said", "Ant")
    home.qm.fleet()
    assert "stays open" not in findings()


def test_mapping_a_name_that_the_room_lacks_shows_those_that_it_has(home):
    assert "the room had Bee." in home.json("remote", "map", "agent-update", "bee", "Bea")["note"]
