import csv
import hashlib
import io
import json
import shutil
import sqlite3

import pytest

from quartermaster.journal import schema, words


@pytest.fixture
def history(world):
    """Events: 1 owner_named, 2 intended, 3 opened, 4 intended, 5 opened, 6 heard, 7 closed."""
    world.ask("file the amber-fox receipts")
    world.ask("=SUM(A1)")
    world.wait(minutes=10)
    world.say("bee", "[a-2] progress: é")
    world.say("bee", "[a-1] done: 14 filed")
    world.row()
    return world


def tamper(world, statement, rechain=False):
    for name in schema.GUARDS:
        world.sql(f"DROP TRIGGER {name}")
    world.sql(statement)
    previous = ""
    for row in world.sql("SELECT seq, at, kind, coalesce(stream, ''), actor, data FROM events") if rechain else []:
        previous = hashlib.sha256("\n".join(map(str, [previous, *row])).encode()).hexdigest()
        world.sql("UPDATE events SET hash = ? WHERE seq = ?", previous, row[0])
    for name in schema.GUARDS:
        world.sql(schema.guard_sql(name))


def fault(world, *arguments):
    result = world.json("journal", "verify", *arguments, status=1)
    return result["code"], result["seq"]


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE events SET actor = 'x'",
        "DELETE FROM events WHERE seq = 7",
        "INSERT OR REPLACE INTO events SELECT * FROM events WHERE seq = 7",
        "INSERT INTO events VALUES (9, '', '', NULL, '', '', '')",
    ],
)
def test_the_file_itself_refuses_rewrites(history, statement):
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        history.sql(statement)


def test_it_is_strict_wal_and_fully_synced(history):
    assert history.sql("SELECT strict FROM pragma_table_list('events')") == [(1,)]
    assert history.sql("PRAGMA journal_mode") == [("wal",)]
    assert history.overseer.journal.db.execute("PRAGMA synchronous").fetchone() == (2,)


@pytest.mark.parametrize(
    ("statement", "rechain", "expected"),
    [
        ("UPDATE events SET data = replace(data, 'receipts', 'x')", False, ("chain_broken", 2)),
        ("DELETE FROM events WHERE seq = 4", False, ("chain_broken", 4)),
        ("UPDATE events SET data = '{}' WHERE seq = 5", True, ("bad_event", 5)),
        ("UPDATE events SET data = json_set(data, '$.message.nick', 'sam') WHERE seq = 7", True, ("bad_evidence", 7)),
        (
            "UPDATE events SET data = json_set(data, '$.message.trust', 'unverified') WHERE seq = 7",
            True,
            ("bad_evidence", 7),
        ),
        ("UPDATE events SET data = json_set(data, '$.outcome', 'failed') WHERE seq = 7", True, ("bad_evidence", 7)),
        ("UPDATE events SET data = json_set(data, '$.message.line', 1) WHERE seq = 7", True, ("bad_evidence", 7)),
        ("UPDATE events SET data = json_set(data, '$.message.nick', 'bee') WHERE seq = 3", True, ("bad_evidence", 3)),
    ],
)
def test_verify_names_the_first_bad_seq(history, statement, rechain, expected):
    assert history.json("journal", "verify")["events"] == 7
    tamper(history, statement, rechain)
    assert fault(history) == expected


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("UPDATE assignment_index SET closed_seq = 6 WHERE id = 'a-2'", ("index_mismatch", 4)),
        ("DROP TABLE assignment_index", ("index_mismatch", None)),
        ("INSERT INTO search (rowid, text) VALUES (3, 'planted')", ("index_mismatch", 3)),
        ("DROP TRIGGER events_are_never_deleted", ("guard_missing", None)),
    ],
)
def test_verify_checks_the_indexes_and_reindex_mends_them(history, statement, expected):
    head = history.json("journal", "anchor")["anchor"]
    history.sql(statement)
    assert fault(history) == expected
    history.cli("journal", "reindex")
    assert history.json("journal", "verify")["head"] == head and history.qm.assignments()["total_open"] == 1


def test_an_anchor_catches_a_removed_tail_and_a_rewritten_history(history):
    anchor = history.cli("journal", "anchor").stdout.strip()
    history.cli("journal", "verify", "--anchor", anchor)
    tamper(history, "DELETE FROM events WHERE seq > 5")
    history.cli("journal", "reindex")
    history.cli("journal", "verify")
    assert fault(history, "--anchor", anchor) == ("anchor_mismatch", 6)
    history.ask()
    assert fault(history, "--anchor", anchor) == ("anchor_mismatch", 7)


def test_a_cancel_is_checked_against_whoever_was_the_owner_then(live):
    live.add("bee")
    live.ask()
    live.ask()
    live.cli("close", "a-1", "--cancel")
    live.cli("init", "--owner", "kim")
    live.cli("close", "a-2", "--cancel")
    assert live.json("journal", "verify")["closes"] == 2


def test_a_restored_backup_is_caught_by_an_anchor_and_catches_up_from_the_rooms(history):
    history.cli("journal", "backup", "old.db")
    assert history.json("journal", "backup", "old.db", status=1)["code"] == "file_exists"
    history.ask("after the backup", key="k")
    history.say("bee", "[a-3] done")
    history.row()
    anchor = history.json("journal", "anchor")["anchor"]
    history.qm.close()
    shutil.copy("old.db", history.home.journal)
    history.reopen()
    assert fault(history, "--anchor", anchor) == ("anchor_mismatch", 8)
    assert history.ask() == "a-4" and history.ask("after the backup", key="k") == "a-3"
    assert history.row("a-3")["outcome"] == "done" and history.verify()["ok"]


def test_ids_are_not_reused_even_when_journal_and_keys_are_both_lost(history):
    history.qm.close()
    history.home.journal.unlink()
    shutil.rmtree(history.home.coop.keys)
    history.cli("init")
    history.reopen()
    assert history.ask() == "a-3"


def test_a_missing_key_stops_the_reading_so_that_no_word_is_passed_over(history):
    history.say("bee", "[a-2] done")
    (history.path / "coop/keys/bee").unlink()
    assert history.qm.assignments()["unreachable"][0]["code"] == "no_key"
    history.cli("init")
    assert history.row("a-2")["outcome"] == "done"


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
    assert [one["seq"] for one in history.json("search", "--limit", "5", f" {wanted}")["matches"]] == seqs


def test_search_finds_each_message_once_whether_or_not_its_batch_is_indexed(history):
    def found():
        return [one["text"] for one in history.json("search", "boxes", "--limit", "999")["matches"]]

    said = []
    for count in (words.BATCH - 8, 1, 1, words.BATCH):  # Up to a batch's end, onto it, past it, and past the next.
        for _ in range(count):
            said.insert(0, f"box {len(said)}")
            history.say("bee", f"[a-2] progress: {said[0]}")
        assert found() == said and history.verify()["ok"]
    history.sql("INSERT INTO search (search) VALUES ('delete-all')")
    assert fault(history) == ("index_mismatch", 3) and found() == said[:1]
    history.cli("journal", "reindex")
    assert found() == said and history.verify()["ok"]


def test_an_export_holds_what_was_hashed_and_no_formula(history):
    rows = [json.loads(line) for line in history.cli("journal", "export").stdout.splitlines()]
    table = list(csv.DictReader(io.StringIO(history.cli("journal", "export", "--format", "csv").stdout)))
    assert [tuple(row.values()) for row in rows] == history.sql("SELECT * FROM events")
    assert [row["data"] for row in table] == [row["data"] for row in rows]
    tamper(history, "UPDATE events SET actor = '=cmd()' WHERE seq = 2")
    assert ",'=cmd()," in history.cli("journal", "export", "--format", "csv").stdout


def test_the_views_answer_an_auditors_questions(history):
    assert history.sql("SELECT id, outcome, closed_on_word_of, closing_words FROM assignments") == [
        ("a-1", "done", "bee", "[a-1] done: 14 filed"),
        ("a-2", None, None, None),
    ]
    assert history.sql("SELECT id, request, heard_at FROM open_assignments") == [
        ("a-2", "=SUM(A1)", "2026-03-02T09:10:00.000Z")
    ]
    assert history.sql("SELECT seq, nick FROM messages WHERE assignment = 'a-1'") == [(3, "quartermaster"), (7, "bee")]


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


def test_unknown_kinds_are_reported_not_fatal(history):
    tamper(history, "INSERT INTO events VALUES (8, '2026-03-02T09:10:00.000Z', 'blessed', 'a-2', 'x', '{}', '')", True)
    bound = history.qm.assignments()["bound"]
    assert (bound["unknown_kinds"], bound["complete"]) == (["blessed"], False)
    assert history.json("journal", "verify")["unknown_kinds"] == ["blessed"]


def test_no_secret_reaches_the_journal_or_a_room(history):
    history.qm.tick()
    public = history.cli("journal", "export").stdout + "".join(map(bytes.decode, history.footprint()[0].values()))
    secrets = [path.read_text().strip() for path in history.path.glob("coop/keys/[!.]*")]
    assert len(secrets) == 4 and not any(secret in public for secret in secrets)


def test_a_judged_cancel_that_a_restored_backup_lost_is_put_to_the_owner(live):
    live.add("bee")
    live.cli("journal", "backup", "old.db")
    live.qm.close_assignment(live.ask(), live.say("sam", "drop a-1", "bee"), "cancelled")
    live.qm.close()
    shutil.copy("old.db", live.home.journal)
    live.reopen()
    assert (live.row()["turn"], live.row()["next_step"]) == ("owner", "qm close a-1 --cancel")
