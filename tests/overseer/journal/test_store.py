import sqlite3

import pytest
from support.journal import tamper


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


def test_the_views_answer_an_auditors_questions(history):
    assert history.sql("SELECT id, outcome, closed_on_word_of, closing_words FROM assignments") == [
        ("a-1", "done", "bee", "[a-1] done: 14 filed"),
        ("a-2", None, None, None),
    ]
    assert history.sql("SELECT id, request, heard_at FROM open_assignments") == [
        ("a-2", "=SUM(A1)", "2026-03-02T09:10:00.000Z")
    ]
    assert history.sql("SELECT seq, nick FROM messages WHERE assignment = 'a-1'") == [(3, "quartermaster"), (7, "bee")]


def test_unknown_kinds_are_reported_not_fatal(history):
    tamper(history, "INSERT INTO events VALUES (8, '2026-03-02T09:10:00.000Z', 'blessed', 'a-2', 'x', '{}', '')", True)
    bound = history.qm.assignments()["bound"]
    assert (bound["unknown_kinds"], bound["complete"]) == (["blessed"], False)
    assert history.json("journal", "verify")["unknown_kinds"] == ["blessed"]


def test_no_secret_reaches_the_journal_or_a_room(history):
    history.qm.tick()
    public = history.cli("journal", "export").stdout + "".join(map(bytes.decode, history.footprint()[0].values()))
    secrets = [path.read_text().strip() for path in history.path.glob("coop/keys/[!.]*")]
    assert len(secrets) == 4
    assert not any(secret in public for secret in secrets)
