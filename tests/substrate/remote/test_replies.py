"""Matrix replies, threads and notices, against a real Synapse."""

import json
import os

import pytest
from support.permissions import played_runner
from support.remote_world import OnMatrix, tick, unhurried  # noqa: F401

from coop_substrate.protocol.grammar import replies_to
from coop_substrate.remote.status import link_file

pytestmark = pytest.mark.slow


@pytest.fixture
def matrix(live, synapse, unhurried):  # noqa: F811
    return OnMatrix(live, synapse)


def replying(event):
    return {"m.relates_to": {"m.in_reply_to": {"event_id": event}}}


def in_thread(root, latest=None, **relation):
    reply = {"m.in_reply_to": {"event_id": latest}} if latest else {}
    return {"m.relates_to": {"rel_type": "m.thread", "event_id": root, **reply, **relation}}


def copied(live, room):
    live.qm.fleet()
    return live.lines(room)


def test_a_reply_or_a_message_in_a_thread_names_the_line_of_its_target(live, matrix):
    desk, phone = matrix.room("desk"), matrix.owner
    first, second = phone.say(desk, "one"), phone.say(desk, "two")
    phone.say(desk, "a reply", **replying(first))
    inside = phone.say(desk, "opens a thread", **in_thread(second, second, is_falling_back=True))
    phone.say(desk, "goes on", **in_thread(second, inside, is_falling_back=True))
    phone.say(desk, "no fallback", **in_thread(second))
    phone.say(desk, "a reply within it", **in_thread(second, inside, is_falling_back=False))
    phone.say(desk, "as some apps send that", **in_thread(second, inside))
    assert copied(live, "desk")[2:] == [
        "re desk:1: a reply",
        "re desk:2: opens a thread",
        "re desk:2: goes on",
        "re desk:2: no fallback",
        "re desk:4: a reply within it",
        "re desk:4: as some apps send that",
    ]


def test_a_target_that_is_no_line_of_the_room_is_line_0(live, matrix):
    desk, phone = matrix.room("desk"), matrix.owner
    elsewhere, no_line = phone.say(matrix.room("bee"), "one"), phone.say(desk, "hidden", kind="org.example.other")
    for target in ("$unknown", elsewhere, no_line, 7):
        phone.say(desk, "yes", **replying(target))
    assert copied(live, "desk") == ["re desk:0: yes"] * 4


def test_the_target_follows_the_mentions_and_replaces_the_apps_quotation(live, matrix):
    room, phone = matrix.room("bee", matrix.bee), matrix.owner
    asked = matrix.bee.say(room, "Which?\nSay soon.")
    phone.say(room, f"> <{matrix.bee.id}> Which?\n> Say soon.\n\nthe red", **replying(asked))
    phone.say(room, "the red", **replying(asked), **{"m.mentions": {"user_ids": [matrix.bee.id]}})
    phone.say(room, " @bee,\nthe red", **replying(asked))
    phone.say(room, "> soon\n\nhow soon?", **replying(asked))
    lines = copied(live, "bee")[1:]
    assert lines == [
        "re bee:1: the red",
        "@bee re bee:1: the red",
        "@bee, re bee:1: the red",
        "re bee:1: > soon\n\nhow soon?",
    ]
    assert set(map(replies_to, lines)) == {"bee:1"}


def test_a_slash_line_in_a_reply_is_still_a_command(live, matrix):
    matrix.room("bee", matrix.bee)
    desk = matrix.room("desk")
    live.ask()
    said = matrix.owner.say(desk, "hello")
    matrix.owner.say(desk, f"> <{matrix.owner.id}> hello\n\n/cancel a-1", **replying(said))
    tick(live)
    assert live.row()["outcome"] == "cancelled"


def test_a_reply_to_a_permission_notice_answers_that_request(live, matrix):
    desk = matrix.room("desk")
    with played_runner(live) as cody:
        cody.ask("make deploy"), cody.ask("make clean"), tick(live)
        notices = [event for event in matrix.owner.events(desk) if "asks to use" in event["content"].get("body", "")]
        assert 'say "allow p-1", or "always p-1"' in notices[0]["content"]["body"]
        matrix.owner.say(desk, "always", **replying(notices[0]["event_id"]))
        matrix.owner.say(desk, "no, keep the build", **replying(notices[1]["event_id"]))
        tick(live)
        assert cody.answers() == [("make deploy", True), ("make clean", False)]
    assert live.json("agent", "show", "cody")["allowed_tools"] == ["Bash(make deploy)"]


def test_what_an_agent_says_in_reply_to_its_request_is_a_word_on_the_work(live, matrix):
    room, bee = matrix.room("bee", matrix.bee), matrix.bee
    live.ask()
    request = bee.events(room)[-1]["event_id"]
    bee.say(room, "half way", **in_thread(request))
    chat = matrix.owner.say(room, "nice weather")
    bee.say(room, "it is", **replying(chat))
    assert live.row()["last_word"] == "half way"
    bee.say(room, "[a-1] done: filed", **replying(chat))
    assert live.row()["outcome"] == "done"


@pytest.mark.parametrize("lost", ["nothing", "the spool"])
def test_a_reply_to_the_overseer_finds_its_line_after_a_restart(live, matrix, lost):
    live.say("sam", "said while the desk was local", "desk")
    desk = matrix.room("desk")
    place = live.say("quartermaster", "@sam a notice", "desk")
    notice = matrix.owner.events(desk)[-1]["event_id"]
    live.cli("remote", "list")
    if lost == "the spool":
        os.unlink(link_file(live.home.coop, "matrix", "db"))
    matrix.owner.say(desk, "thanks", **replying(notice))
    live.run("qm", "remote", "list")
    assert place == "desk:2"
    assert live.lines("desk")[2:] == ["re desk:2: thanks"]


def test_a_notice_from_the_owners_account_is_never_answered(live, matrix):
    room, desk = matrix.room("bee", matrix.bee), matrix.room("desk")
    live.ask()
    matrix.bee.say(room, '/ask {"text": "Pay $90?", "options": ["yes", "no"], "gate": "money", "about": "a-1"}')
    tick(live)
    before = {id: len(matrix.owner.texts(id)) for id in (desk, room)}
    notices = ["yes", "q-1 yes", "@bee file more", "/cancel a-1", "I am away"]
    for id in before:
        for text in notices:
            matrix.owner.say(id, text, msgtype="m.notice")
    tick(live)
    assert [matrix.owner.texts(id)[count:] for id, count in before.items()] == [notices, notices]
    assert live.sql("SELECT state FROM questions") == [("open",)]
    assert live.qm.assignments()["total_open"] == 1


def test_an_agents_notice_is_its_word(live, matrix):
    room = matrix.room("bee", matrix.bee)
    live.ask()
    matrix.bee.say(room, "[a-1] done: filed", msgtype="m.notice")
    assert live.row()["outcome"] == "done"


@pytest.fixture
def gates(live, matrix):
    """Open a $9 gate and then a far graver one. Returns the desk, and the event that showed the first."""
    users, desk = {"bee": matrix.bee, "ant": matrix.agent("ant")}, matrix.room("desk")
    for nick, gate, text in (("bee", "money", "Pay $9?"), ("ant", "customers", "Email 40,000 customers?")):
        room = matrix.room(nick, users[nick])
        asked = {"text": text, "options": ["yes", "no"], "gate": gate, "about": live.ask(agent=nick)}
        users[nick].say(room, f"/ask {json.dumps(asked)}")
        tick(live)
    return desk, next(event["event_id"] for event in matrix.owner.events(desk) if "$9" in event["content"]["body"])


def states(live):
    tick(live)
    return dict(live.sql("SELECT id, state FROM questions"))


@pytest.mark.parametrize("how", ["a reply", "an older app's reply", "in its thread", "later in its thread"])
def test_a_yes_to_the_first_of_two_gates_approves_that_one_only(live, matrix, gates, how):
    (desk, first), phone = gates, matrix.owner
    text = f"> <{matrix.overseer.id}> Pay $9?\n\nyes" if how == "an older app's reply" else "yes"
    latest = phone.say(desk, "what's open?", **in_thread(first)) if how == "later in its thread" else first
    assert states(live) == {"q-1": "open", "q-2": "open"}
    relation = in_thread(first, latest, is_falling_back=True) if "thread" in how else replying(first)
    phone.say(desk, text, **relation, **{"m.mentions": {"user_ids": [matrix.overseer.id]}})
    assert states(live) == {"q-1": "answered", "q-2": "open"}
    assert "yes\n(the owner's answer to q-1" in live.texts("bee")[-1]
    assert not any("answer" in line for line in live.texts("ant"))


def test_a_yes_in_reply_to_an_unknown_event_answers_nothing(live, matrix, gates):
    desk, _ = gates
    matrix.owner.say(desk, "yes", **replying("$unknown"))
    assert states(live) == {"q-1": "open", "q-2": "open"}
    assert matrix.owner.events(desk)[-1]["sender"] == matrix.overseer.id


def test_a_second_yes_to_a_gate_that_is_answered_does_not_go_to_the_other(live, matrix, gates):
    desk, first = gates
    for _ in range(2):
        matrix.owner.say(desk, "yes", **replying(first))
        assert states(live) == {"q-1": "answered", "q-2": "open"}
