"""What the web desk's search, journal and chat views return, without a browser."""

import json

import pytest
from support.owner import does

from coop_substrate.formats.errors import Refusal
from quartermaster.journal import fulltext
from quartermaster.journal.events import PaneTyped
from quartermaster.web import audit, find, rooms


def search(world, words, **given):
    return find.find(world.overseer, find.FindArguments(words=words, **given))


def work(world, words, **given):
    return [row["id"] for row in search(world, words, **given)["work"]]


def record(world, payload):
    with world.overseer.ledger.writing():
        world.overseer.ledger.record(None, "sam", payload)


def age(world):
    """Add events until all before them are in the full-text index."""
    for _ in range(fulltext.BATCH):
        record(world, PaneTyped(agent="bee", target="work", text="ls"))


@pytest.mark.parametrize("is_old", [False, True])
def test_the_words_may_be_spread_over_a_request_its_amendment_and_its_result(world, is_old):
    world.ask("file the receipts"), world.ask("file the letters")
    world.qm.follow_up("a-1", "March too", amend=True)
    world.say("bee", "[a-1] done: in the blue folder")
    world.qm.fleet()
    is_old and age(world)
    assert work(world, "receipt - march folders") == ["a-1"]


def test_the_end_of_a_long_request_is_found_and_shown(world):
    world.ask("sort these. " * 5_000 + "Mind the zebras.")
    assert search(world, "zebra")["work"][0]["passage"][-2:] == [{"tag": "mark", "children": ["zebras"]}, "."]


@pytest.mark.parametrize(("among", "ids"), [("all", "4321"), ("open", "32"), ("finished", "41"), ("rooms", "")])
def test_open_work_includes_what_waits_and_finished_work_what_was_withdrawn(world, among, ids):
    world.say("bee", f"[{world.ask()}] done")
    world.ask(), world.ask(after="a-2"), world.ask(after="a-2")
    does(world.overseer, "cancel", id="a-4")
    age(world)
    assert work(world, "receipts", among=among) == [f"a-{number}" for number in ids]


def test_a_line_of_some_work_is_listed_under_rooms_only_when_work_is_left_out(world):
    world.ask()
    assert [search(world, "receipts", among=among)["total_rooms"] for among in ("all", "rooms")] == [0, 1]


def test_many_lines_do_not_crowd_out_a_letter_and_all_are_counted(world):
    world.add("ant")
    for _ in range(3):
        world.say("bee", "zebra")
    world.coop("ant", "mail", "send", "bee", "Stripes", "zebra")
    found = search(world, "zebra", most=2)
    assert (len(found["rooms"]), found["total_rooms"], len(found["mail"])) == (2, 3, 1)


@pytest.mark.parametrize("words", ['" OR "', "(((", "\\", "*", "\0x"], ids=ascii)
def test_no_words_are_query_syntax(world, words):
    world.ask()
    assert work(world, words) == []


def test_blank_words_are_refused(world):
    with pytest.raises(Refusal, match="nothing to search for"):
        search(world, " ")


@pytest.mark.parametrize(
    ("typed", "words", "row"),
    [
        ("make deploy", "deploy", ("typed into bee's pane", "make deploy")),
        ("\x1b", "escape", ("pressed Escape in bee's pane", "")),
    ],
)
def test_input_to_a_pane_is_searched_and_a_key_is_named(world, typed, words, row):
    record(world, PaneTyped(agent="bee", target="work", text=typed))
    age(world)
    found = audit.events(world.overseer, audit.EventFilter(words=words))["events"]
    assert [(event["what"], event["text"]) for event in found] == [row]


def test_as_of_counts_the_rows_that_it_leaves_out(world, monkeypatch):
    monkeypatch.setattr(audit, "MAX_ROWS_AS_OF", 2)
    for _ in range(3):
        world.say("bee", f"[{world.ask()}] done")
    world.ask()
    then = audit.ledger_as_of(world.overseer, audit.AsOfArguments(time="2999-01-01"))
    assert (then["total_open"], then["total_closed"], len(then["closed"])) == (1, 3, 1)


def chat(world):
    return rooms.lines(world.overseer, rooms.LinesArguments(room="desk"))


def test_a_question_has_no_buttons_in_chat_once_its_work_has_changed(world):
    world.ask()
    world.say("bee", "/ask " + json.dumps({"text": "Pay?", "options": ["yes", "no"], "about": "a-1"}))
    world.qm.tick()
    assert [choice["id"] for choice in chat(world)["choices"]] == ["q-1"]
    world.qm.follow_up("a-1", "only March", amend=True)
    assert chat(world)["choices"] == []


def test_a_line_about_a_permission_request_is_not_formatted(world):
    world.say("quartermaster", "@sam p-1: bee wants to run: rm *a* [b](https://example.com)", "desk")
    assert chat(world)["messages"][-1]["formatted"] is None
