import csv
import io
import json
import shutil

import pytest
from support.journal import fault, tamper

from quartermaster.journal import fulltext


def test_the_ledger_as_of_a_time(history):
    tamper(history, "UPDATE events SET at = '2026-03-02T08:00:00.000Z' WHERE seq = 1", rechain=True)
    then = history.json("assignments", "--as-of", "2026-03-02T09:07")
    assert [(row["id"], row["silent_for_minutes"], row["observed"]) for row in then["open"]] == [
        ("a-1", 7, False),
        ("a-2", 7, False),
    ]
    assert history.json("assignments", "--as-of", "2026-03-02T09:10", "--all")["closed"][0]["id"] == "a-1"
    assert "Nothing had been delegated" in history.cli("assignments", "--as-of", "2026-03-01").stdout


@pytest.mark.parametrize(
    ("wanted", "seqs"),
    [
        ("amber-fox", [3]),
        ("filing", [7, 3]),
        ("14 filed", [7]),
        ('receipts OR "', []),
        ("rec*", []),
        ("text:NEAR(a b)", []),
        ("-", []),
    ],
)
def test_search_takes_words_not_syntax(history, wanted, seqs):
    assert [match["seq"] for match in history.json("search", "--limit", "5", f" {wanted}")["matches"]] == seqs


@pytest.mark.slow
def test_search_finds_each_message_once_whether_or_not_its_batch_is_indexed(history):
    def found():
        return [match["text"] for match in history.json("search", "boxes", "--limit", "999")["matches"]]

    said = []
    for count in (
        fulltext.BATCH - 8,
        1,
        1,
        fulltext.BATCH,
    ):  # Up to a batch's end, onto it, past it, and past the next.
        for _ in range(count):
            said.insert(0, f"box {len(said)}")
            history.say("bee", f"[a-2] progress: {said[0]}")
        assert found() == said
        assert history.verify()["ok"]
    history.sql("INSERT INTO search (search) VALUES ('delete-all')")
    assert fault(history) == ("index_mismatch", 1)
    assert found() == said[:1]
    history.cli("journal", "reindex")
    assert found() == said
    assert history.verify()["ok"]


def test_an_export_holds_what_was_hashed_and_no_formula(history):
    rows = [json.loads(line) for line in history.cli("journal", "export").stdout.splitlines()]
    table = list(csv.DictReader(io.StringIO(history.cli("journal", "export", "--format", "csv").stdout)))
    assert [tuple(row.values()) for row in rows] == history.sql("SELECT * FROM events")
    assert [row["data"] for row in table] == [row["data"] for row in rows]
    tamper(history, "UPDATE events SET actor = '=cmd()' WHERE seq = 2")
    assert ",'=cmd()," in history.cli("journal", "export", "--format", "csv").stdout


@pytest.mark.slow
def test_reading_needs_no_rooms_and_no_keys(history):
    history.cli("journal", "backup", "copy.db")
    shutil.rmtree(history.home.coop.path)
    for arguments in (
        ["journal", "verify"],
        ["journal", "log"],
        ["search", "filed"],
        ["show", "a-1"],
        ["result", "a-1"],
    ):
        assert history.json(*arguments)["ok"]
    assert history.json("assignments")["unreachable"][0]["code"] == "no_coop"
    history.home.config.unlink()
    assert history.json("journal", "verify", "--journal", "copy.db")["events"] == 7
