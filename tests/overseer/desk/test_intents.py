"""The owner's everyday sentences: how each is read, and that none is delegated wrongly."""

import csv
import time
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.world import START

from coop_substrate.formats.times import parse_moment
from quartermaster.desk.brains import clauses, grammar, phrases, time_clauses
from quartermaster.desk.brains.intents import asks_to_cancel, is_an_order, parse_intent
from quartermaster.desk.conversation import say

OWNS = {
    "librarian": ["receipts", "invoices", "filing"],
    "coder": ["checkout", "tests", "bugs"],
    "scout": ["vendors", "research"],
}
LINES = Path(__file__).with_name("owner_sentences.tsv").read_text(encoding="utf-8").splitlines()
ROWS = list(
    csv.DictReader(
        (line for line in LINES if not line.startswith("#")), delimiter="\t", quoting=csv.QUOTE_NONE, restval=""
    )
)
WORDS = sorted({word for row in ROWS for word in row["sentence"].split()})
KINDS = {row["kind"] for row in ROWS}

each_sentence = pytest.mark.parametrize("row", ROWS, ids=lambda row: row["sentence"])


def moment(due):
    return due and parse_moment(due, START, START.tzinfo, ahead=True)


@each_sentence
def test_a_sentence_is_read_as_it_was_meant(row):
    intent = parse_intent(row["sentence"], OWNS)
    assert (intent.kind, intent.agent, intent.id) == (row["kind"], row["agent"], row["id"])
    assert moment(intent.due) == moment(row["due"])
    if row["text"] or row["kind"] in ("work", "remark", "reply"):
        assert intent.text == (row["text"] or row["sentence"])


@each_sentence
def test_capitals_and_stray_spaces_do_not_change_the_kind(row):
    for typed in (row["sentence"].upper(), row["sentence"].lower(), f"  {row['sentence']} \n"):
        assert parse_intent(typed, OWNS).kind == row["kind"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", sorted(KINDS))
def test_an_assignment_opens_for_the_agent_meant_or_not_at_all(world, kind):
    """Each kind has its own home, so that no reply answers a question that an earlier remark raised."""
    for nick, owns in OWNS.items():
        world.add(nick, owns=owns)
    world.overseer.refresh()
    for row in (row for row in ROWS if row["kind"] == kind):
        reply = say(world.overseer, row["sentence"]).reply
        opened = world.qm.assignments()["open"]
        meant = [(row["goes_to"], row["text"] or row["sentence"], bool(row["due"]))] if row["goes_to"] else []
        assert reply, row["sentence"]
        assert [
            (assignment["agent"], assignment["request"], bool(assignment["due_at"])) for assignment in opened
        ] == meant, (row, reply)
        for assignment in opened:
            say(world.overseer, f"cancel {assignment['id']}")


@pytest.mark.slow
@settings(max_examples=500)
@given(st.text() | st.lists(st.sampled_from(WORDS) | st.text(max_size=2), max_size=8).map(" ".join))
@example("@coder ship it by 5:75")
@example("@coder ship it by 99pm")
@example("@coder ship it within 0h")
def test_any_text_has_a_reading_and_any_deadline_is_one_the_ledger_takes(text):
    intent = parse_intent(text, OWNS)
    is_an_order(text)
    asks_to_cancel(text)
    assert intent.kind in {*KINDS, *phrases.TOPICS, *dict(grammar.FORMS)}
    if intent.kind == "work":
        assert intent.text.strip()
        assert intent.text in text
    if intent.due:
        assert moment(intent.due)


@pytest.mark.parametrize("opening", ["", "@coder ", "ask coder to ", "amend a-1", "thanks,"])
@pytest.mark.parametrize("filler", [" ", "a", "ok ", "no, ", "please ", "within 1", "is the ", ", @coder x"])
def test_a_long_paste_is_read_at_once(opening, filler):
    text = opening + filler * 100_000 + "x"
    began = time.process_time()
    parse_intent(text, OWNS)
    asks_to_cancel("stop " + text)
    for read in (clauses.forerunners, clauses.has_a_condition, time_clauses.repetition, time_clauses.later_start):
        read(text)
    clauses.split_steps(text, OWNS)
    assert time.process_time() - began < 2


@pytest.mark.parametrize(
    "clause", ["cancel a-7", "Never mind a-7.", "can you drop a-7?", "a-7: stop", "cancel a-7, it's not needed"]
)
def test_a_plain_request_to_stop_asks_to_cancel(clause):
    assert asks_to_cancel(clause)


@pytest.mark.parametrize(
    "clause",
    [
        "don\u2019t cancel a-7",
        "you shouldn't stop a-7",
        "should I cancel a-7?",
        "a-7 is in Dropbox",
        "a-7 stopped",
        "cancel a-7, we don't need it like a-8",
    ],
)
def test_a_negation_a_question_or_a_lookalike_does_not_ask_to_cancel(clause):
    assert not asks_to_cancel(clause)


def test_an_order_is_told_from_an_answer():
    assert all(map(is_an_order, ["file receipts", "please frobnicate the logs"]))
    assert not any(map(is_an_order, ["the blue folder", "2025", "test results are fine", "found the folder"]))
