import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.checkpoints import add_events, audit, back_up
from support.journal import tamper
from support.manual_examples import example

from coop_substrate.formats.errors import Refusal
from quartermaster.checkpoints import merkle
from quartermaster.checkpoints.checking import Against, check
from quartermaster.checkpoints.signing import make_checkpoint, public_key, stored_key
from quartermaster.journal import schema
from quartermaster.journal.chain import event_hash
from quartermaster.journal.store import Journal


@pytest.fixture
def signed(world):
    """Checkpoints of 4, 8 and 12 events, which one more event follows."""
    add_events(world, 2)
    made = []
    for more in (4, 4, 1):
        made.append(make_checkpoint(world.overseer))
        add_events(world, more)
    return made


@pytest.fixture
def copy(world, signed):
    return Path(back_up(world))


def sizes(refusal):
    return tuple(refusal[name] and refusal[name]["size"] for name in ("last_good", "first_bad"))


def test_a_folder_of_checkpoints_holds(world, signed):
    checked = audit(world)["checkpoints"]
    assert (checked["held"], checked["last_good"]["size"], checked["later_events"]) == (3, 12, 1)


@pytest.mark.parametrize(
    ("statement", "rechain", "code", "expected"),
    [
        ("UPDATE events SET actor = 'sam' WHERE seq = 6", True, "checkpoint_mismatch", (4, 8)),
        ("UPDATE events SET actor = 'x' WHERE seq = 1", True, "checkpoint_mismatch", (None, 4)),
        ("DELETE FROM events WHERE seq > 9", False, "checkpoint_mismatch", (8, 12)),
        ("UPDATE events SET actor = 'sam' WHERE seq = 6", False, "chain_broken", (4, 8)),
        ("UPDATE events SET actor = 'sam' WHERE seq = 13", False, "chain_broken", (12, None)),
    ],
)
def test_the_last_that_holds_and_the_first_that_does_not_are_named(world, signed, statement, rechain, code, expected):
    tamper(world, statement, rechain)
    refusal = audit(world, status=1)
    assert (refusal["code"], sizes(refusal)) == (code, expected)
    assert all(one.path.name in refusal["reason"] for one in signed if one.checkpoint.size in expected)


@st.composite
def spoiled(draw, rows):
    """The rows with one edit, removal, insertion, swap or cut among the first 12, and the first seq that it changes."""
    rows, at = [list(row) for row in rows], draw(st.integers(0, 11))
    match draw(st.sampled_from(["edit", "remove", "insert", "swap", "cut"])):
        case "edit":
            column = draw(st.integers(1, 5))
            rows[at][column] = (rows[at][column] or "") + draw(st.text(st.characters(codec="utf-8"), min_size=1))
        case "remove":
            del rows[at]
        case "insert":
            rows.insert(at, [0, rows[at][1], "planted", None, "sam", "{}", ""])
        case "swap":
            other = draw(st.integers(at + 1, 12))
            rows[at], rows[other] = rows[other], rows[at]
        case "cut":
            del rows[at:]
    rechain, previous = draw(st.booleans()), ""
    for seq, row in enumerate(rows, 1):
        row[0] = seq
        row[6] = previous = event_hash(previous, *row[:6]) if rechain else row[6]
    return rows, at + 1


@pytest.mark.slow
@settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_any_change_before_a_checkpoint_is_caught_at_the_first_that_covers_it(world, signed, copy, data):
    rows, first_changed = data.draw(spoiled(world.sql("SELECT * FROM events ORDER BY seq")))
    with closing(sqlite3.connect(copy)) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        for name in schema.GUARDS:
            db.execute(f"DROP TRIGGER IF EXISTS {name}")
        db.execute("DELETE FROM events")
        db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
    with closing(Journal(copy, read_only=True)) as journal, journal.reading(), pytest.raises(Refusal) as refused:
        check(journal, Against(signed, public_key(world.overseer)))
    assert refused.value.details["first_bad"]["size"] == next(size for size in (4, 8, 12) if size >= first_changed)


@pytest.mark.parametrize("file", ["backup.db", "export.jsonl"])
def test_an_auditor_needs_only_a_copy_or_an_export(world, signed, file):
    key = public_key(world.overseer)
    back_up(world)
    Path("export.jsonl").write_text(world.cli("journal", "export").stdout)
    shutil.move(world.home.checkpoints, "kept")
    shutil.rmtree(world.path)
    checked = audit(world, "--journal", file, against="kept", key=key)["checkpoints"]
    assert (checked["held"], checked["rooms"]) == (3, None)


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda lines: lines[:5] + lines[6:], "chain_broken"),
        (lambda lines: lines[:9], "checkpoint_mismatch"),
        (lambda lines: [line.replace("since", "other") for line in lines], "chain_broken"),
        (lambda lines: lines[::-1], "bad_file"),
        (lambda lines: [*lines, lines[-1][:30]], "bad_file"),
        (lambda lines: [json.dumps(json.loads(lines[0]) | {"data": {}})], "bad_file"),
        (lambda lines: [], "bad_file"),
    ],
)
def test_a_spoiled_export_is_refused(world, signed, spoil, code):
    Path("export.jsonl").write_text("\n".join(spoil(world.cli("journal", "export").stdout.splitlines())))
    assert audit(world, "--journal", "export.jsonl", status=1)["code"] == code


def test_other_files_in_the_folder_are_passed_over_and_named(world, signed):
    folder = world.home.checkpoints
    (folder / ".git").mkdir()
    (folder / ".git/HEAD.checkpoint").write_text("x")
    (folder / "a.checkpoint.tsr").write_bytes(bytes(range(256)))
    (folder / "key.txt").write_text(world.cli("journal", "key").stdout)
    assert audit(world)["checkpoints"]["passed_over"] == ["a.checkpoint.tsr", "key.txt"]


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("a.checkpoint", lambda text: b""),
        ("a.checkpoint", lambda text: bytes(200)),
        ("friday.txt", lambda text: text[:20].encode()),
        ("friday.txt", lambda text: text[20:].encode()),
        ("friday.txt", lambda text: text.encode("utf-16")),
        ("2026/friday", lambda text: text.replace("\n4\n", "\n5\n").encode()),
    ],
)
def test_a_damaged_checkpoint_in_the_folder_is_not_skipped(world, signed, name, spoil):
    (path := world.home.checkpoints / name).parent.mkdir(exist_ok=True)
    path.write_bytes(spoil(signed[0].text))
    assert name in audit(world, status=1)["reason"]


@pytest.mark.parametrize(
    ("claim", "code"),
    [({"origin": "example.org/other"}, "wrong_origin"), ({"size": 0, "root": merkle.root([])}, "bad_checkpoint")],
)
def test_a_true_root_does_not_hold_under_another_origin_or_for_no_events(world, signed, claim, code):
    signed[0].path.write_text(stored_key(world.overseer).signer.sign(signed[0].checkpoint._replace(**claim).body))
    assert audit(world, against=signed[0].path, status=1)["code"] == code


def test_an_empty_folder_is_no_success(world):
    world.home.checkpoints.mkdir()
    assert audit(world, status=1)["code"] == "no_checkpoint"


@pytest.mark.parametrize(
    "half", [("--checkpoint", "x"), ("--key", "x"), ("--accept-loss", "x"), ("--checkpoint", "", "--key", "x")]
)
def test_half_of_a_check_is_refused(world, half):
    assert world.json("journal", "verify", *half, status=1)["code"] == "bad_argument"


@pytest.mark.slow
def test_the_manuals_first_check(live):
    live.add("bee")
    live.ask()
    live.run("sh", "-ec", example("auditing", "qm journal key"))
    assert "It holds 1 checkpoint" in live.run("sh", "-ec", example("auditing", "qm journal verify")).stdout
