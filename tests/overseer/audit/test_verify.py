import pytest
from support.journal import fault, tamper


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


@pytest.mark.slow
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
    assert history.json("journal", "verify")["head"] == head
    assert history.qm.assignments()["total_open"] == 1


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
