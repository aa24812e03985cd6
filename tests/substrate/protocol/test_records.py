"""The overseer's record lines, as text."""

import pytest

from coop_substrate.protocol.grammar import ParsedLine, mentioned_in
from coop_substrate.protocol.records import CloseRecord, OpenWorkRecord, TermsRecord, read_record

RECORDS = [
    TermsRecord("a-7"),
    TermsRecord("a-7", "n1", 'té "sts"\n', "2026-03-02T10:00:00Z", "2h", 0.5, "a-6", "s-1", "a-2", 40, "sam"),
    TermsRecord(
        "a-7", revision=2, state="blocked", latest_change="n2", team=True, declined=("ant",), orders=("desk:1@f",)
    ),
    CloseRecord("a-7"),
    CloseRecord("a-7", "done", "bee:4@f", "sam", checked=True),
    OpenWorkRecord(),
    OpenWorkRecord(12, {"a-7": "bee", "a-8": ""}),
]


@pytest.mark.parametrize("record", RECORDS)
def test_a_record_is_read_back_as_it_was(record):
    assert repr(read_record(record.line())) == repr(record)


@pytest.mark.parametrize("record", RECORDS)
def test_to_the_grammar_it_has_no_verb_no_command_and_no_mention(record):
    said = ParsedLine(record.line())
    assert (said.verb, said.command, mentioned_in(record.line())) == ("", "", [])


@pytest.mark.parametrize(
    ("record", "line"),
    [
        (TermsRecord("a-7", "n1", check="tests"), '/terms a-7 {"request": "n1", "check": "tests"}'),
        (CloseRecord("a-7", "done", checked=True), '[a-7] closed: {"outcome": "done", "checked": true}'),
        (OpenWorkRecord(3, {"a-7": "bee"}), '/open {"read_to": 3, "work": {"a-7": "bee"}}'),
    ],
)
def test_how_it_is_written(record, line):
    assert record.line() == line


@pytest.mark.parametrize(
    ("line", "record"),
    [
        ('/terms a-7 {"check": "tests", "later": [{}]}', TermsRecord("a-7", check="tests")),
        ('/terms a-7 {"id": "a-8"}', TermsRecord("a-7")),
        ('[a-7] closed: {"outcome": "done", "later": null}', CloseRecord("a-7", "done")),
        ('/open {"read_to": 3, "later": 1}', OpenWorkRecord(3)),
    ],
)
def test_unknown_keys_are_ignored(line, record):
    assert read_record(line) == record


def test_a_whole_number_will_do_for_a_normal():
    assert read_record('/terms a-7 {"expect_minutes": 5}').expect_minutes == 5


@pytest.mark.parametrize(
    "line",
    [
        '/terms a-7 {"check": 1}',
        '/terms a-7 {"check": null}',
        '/terms a-7 {"revision": "2"}',
        '/terms a-7 {"revision": 1.5}',
        '/terms a-7 {"team": 1}',
        '/terms a-7 {"declined": "ant"}',
        '/terms a-7 {"declined": [1]}',
        '[a-7] closed: {"checked": "yes"}',
        '/open {"work": ["a-7"]}',
        '/open {"work": {"a-7": null}}',
    ],
)
def test_a_value_of_the_wrong_type_spoils_the_record(line):
    assert read_record(line) is None


@pytest.mark.parametrize(
    "line",
    [
        "",
        "/terms a-7",
        "/terms q-7 {}",
        "/terms a-7 []",
        "/terms a-7 {",
        "/terms a-7 {} and more",
        "@bee /terms a-7 {}",
        "[a-7] closed: for lunch",
        pytest.param('/open {"work": ' + "[" * 100_000, id="nested too deep"),
    ],
)
def test_other_text_is_no_record(line):
    assert read_record(line) is None
