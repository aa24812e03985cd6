"""Which lines share a turn, when some of an agent's work is in a project."""

import pytest
from support.briefings import inbox_of
from support.project_turns import post_request

from coop_substrate.inbox import TAKEN
from coop_substrate.inbox.project_work import ProjectWork, note_questions
from coop_substrate.runtimes.turn_outcome import choose_batch


@pytest.fixture
def office(world):
    """`cat` and `ant` share a room. `cat` has begun on a-1 and a-2 in a project, and on a-3 outside it."""
    world.add("cat", room="office"), world.add("ant", room="office")
    post_request(world, "a-1", "cat"), post_request(world, "a-2", "cat"), post_request(world, "a-3", "cat", project="")
    return turns(world)


def turns(world):
    """Take all of cat's turns. Return for each its work in a project, the work that it serves, and its lines."""
    taken = []
    with inbox_of(world, "cat") as inbox:
        while (batch := choose_batch(inbox, inbox.ready()))[0]:
            taken.append((ProjectWork(inbox).served_by(batch[0]), batch[1], [line.body for line in batch[0]]))
            inbox.mark(batch[0], TAKEN)
    return taken


def ask_from(world, tag, text):
    """Have cat say something in a turn on this work, and return its place."""
    with inbox_of(world, "cat") as inbox:
        before, place = inbox.last_seq(), world.say("cat", text, "office")
        inbox.catch_up()
        note_questions(inbox, tag, before)
    return place


def test_each_assignment_in_a_project_has_a_turn_to_itself(office):
    assert [turn[:2] for turn in office] == [("a-1", ["a-1"]), ("a-2", ["a-2"]), ("", ["a-3"])]


def test_the_most_urgent_goes_first(world, office):
    post_request(world, "a-4", "cat", project=""), post_request(world, "a-5", "cat", priority="high")
    assert [turn[1] for turn in turns(world)] == [["a-5"], ["a-4"]]


def test_chat_goes_to_the_general_conversation_with_only_its_work(world, office):
    world.say("quartermaster", "@cat [a-1] amend: in euros", "office"), world.say("sam", "@cat hello", "office")
    assert turns(world) == [("a-1", ["a-1"], ["in euros"]), ("", ["a-3"], ["@cat hello"])]


def test_a_message_that_names_the_work_goes_to_it(world, office):
    world.say("sam", "@cat how is a-2 going?", "office")
    assert [turn[:2] for turn in turns(world)] == [("a-2", ["a-2"])]


def test_a_message_starts_no_turn_in_a_workspace_that_is_being_committed(world, office):
    world.say("cat", "@quartermaster [a-2] done: fixed", "office"), world.say("sam", "@cat thanks for a-2", "office")
    assert [turn[0] for turn in turns(world)] == [""]


def test_a_reply_goes_to_the_work_that_asked_that_line(world, office):
    first, _ = ask_from(world, "a-1", "@ant which currency?"), ask_from(world, "a-2", "@ant which colour?")
    world.say("ant", f"@cat re {first}: euros", "office")
    assert [turn[0] for turn in turns(world)] == ["a-1"]


def test_a_peers_message_goes_to_where_it_was_last_asked(world, office):
    ask_from(world, "a-1", "@ant which currency?"), world.say("cat", "@ant lunch?", "office")
    world.say("ant", "@cat yes", "office")
    assert [turn[0] for turn in turns(world)] == [""]


def test_a_cancel_is_told_to_the_general_conversation_only(world, office):
    world.say("quartermaster", "@cat [a-1] cancel: stop", "office")
    world.say("quartermaster", "@cat [a-2] amend: in euros", "office")
    assert [(turn[0], turn[2]) for turn in turns(world)] == [("a-2", ["in euros"]), ("", ["stop"])]


@pytest.mark.parametrize(
    ("settings", "shown"),
    [
        ({}, ["deny", "ask"]),
        ({"project": "shop"}, ["ask", "ask"]),
        ({"project": "shop", "prompts": "deny"}, ["deny"] * 2),
    ],
)
def test_an_agents_details_say_whether_it_asks_in_a_project(world, settings, shown):
    world.add_model("cat", "Hello.", **settings)
    details = world.json("agent", "show", "cat")
    assert [details["prompts"], details["prompts_in_projects"]] == shown
