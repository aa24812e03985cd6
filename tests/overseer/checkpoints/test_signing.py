import shutil
import sqlite3
import subprocess
import sys
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
from support.checkpoints import add_events, audit, back_up, leaves, true_root
from support.journal import tamper
from support.merkle_nodes import nodes_of
from support.world import World, needs

from coop_substrate.formats.errors import Refusal
from quartermaster.checkpoints import index, merkle, signing
from quartermaster.checkpoints.signing import inclusion_paths, make_checkpoint


def state(world, name):
    return Path(world.home.coop.state_path("checkpoints", name))


def doctors_finding(world):
    findings = world.json("doctor", status=None)["findings"]
    return next((found["level"], found["text"]) for found in findings if found["check"] == "checkpoint")


def test_a_checkpoint_is_the_root_of_every_event(world):
    world.ask()
    assert make_checkpoint(world.overseer).checkpoint[1:] == (len(leaves(world)), true_root(world))


def test_with_nothing_new_the_same_checkpoint_is_printed_and_nothing_is_appended(world):
    world.ask()
    first, before = world.cli("journal", "checkpoint").stdout, world.footprint()
    assert world.cli("journal", "checkpoint").stdout == first
    assert world.footprint() == before
    assert [path.read_text() for path in world.home.checkpoints.iterdir()] == [first]


def test_out_overwrites_a_checkpoint_and_nothing_else(world):
    world.cli("journal", "checkpoint", "--out", "kept.txt")
    world.ask()
    assert world.json("journal", "checkpoint", "--out", "kept.txt")["checkpoint"] == Path("kept.txt").read_text()
    assert world.json("journal", "checkpoint", "--out", str(world.home.config), status=1)["code"] == "file_exists"


def test_openssl_verifies_the_signature(world):
    needs(shutil.which("openssl"), "openssl")
    key, note = world.cli("journal", "key").stdout, world.cli("journal", "checkpoint").stdout
    body, signature = note.split("\n\n")
    Path("key.der").write_bytes(bytes.fromhex("302a300506032b6570032100") + b64decode(key.split("+", 2)[2])[1:])
    Path("signature").write_bytes(b64decode(signature.split()[2])[4:])
    command = "openssl pkeyutl -verify -rawin -pubin -keyform DER -inkey key.der -sigfile signature -in body"
    statuses = []
    for text in (body + "\n", body + "x\n"):
        Path("body").write_text(text)
        statuses.append(subprocess.run(command.split(), capture_output=True).returncode)
    assert statuses == [0, 1]


def test_roots_and_paths_are_right_across_the_levels_of_the_index_with_no_rebuild(world, monkeypatch):
    monkeypatch.setattr(index, "_STEP", 2)  # So that a few dozen events fill three of its levels.
    make_checkpoint(world.overseer)
    monkeypatch.setattr(index.JournalTree, "rebuild", None)
    for more in (1, 1, 11, 1, 1, 46, 1, 1, 9):
        add_events(world, more)
        checkpoint, all_leaves = make_checkpoint(world.overseer).checkpoint, leaves(world)
        assert checkpoint.root == merkle.root(all_leaves)
    seqs, nodes = range(1, checkpoint.size + 1), nodes_of(all_leaves)
    expected = {seq: merkle.inclusion_path(seq - 1, checkpoint.size, nodes) for seq in seqs}
    assert inclusion_paths(world.overseer, checkpoint, seqs) == expected


def in_index(statement):
    def damage(path):
        with closing(sqlite3.connect(path)) as db, db:
            assert db.execute(statement).rowcount

    return damage


DAMAGES = {
    "wrong hash": in_index("UPDATE nodes SET hash = randomblob(32) WHERE position = 0"),
    "no hash": in_index("UPDATE nodes SET hash = NULL"),
    "missing row": in_index("DELETE FROM nodes WHERE position = 0"),
    "no table": in_index("DROP TABLE nodes"),
    "no database": lambda path: path.write_bytes(b"x" * 5000),
    "no file": Path.unlink,
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_index_is_rebuilt_and_causes_no_wrong_signature(world, damage):
    add_events(world, 520)
    first = make_checkpoint(world.overseer).checkpoint
    DAMAGES[damage](state(world, "tree.db"))
    add_events(world)
    assert make_checkpoint(world.overseer).checkpoint == (first.origin, first.size + 1, true_root(world))
    DAMAGES[damage](state(world, "tree.db"))
    assert merkle.is_included(
        leaves(world)[300], 300, first.size, inclusion_paths(world.overseer, first, [301])[301], first.root
    )


def test_a_broken_chain_is_never_signed(world):
    make_checkpoint(world.overseer)
    add_events(world, 2)
    tamper(world, "UPDATE events SET actor = 'sam' WHERE seq = 3")
    assert world.json("journal", "checkpoint", status=1)["code"] == "chain_broken"
    assert len(list(world.home.checkpoints.iterdir())) == 1


def test_signers_at_the_same_time_sign_one_history(world):
    def sign(number):
        with World(world.path, stopped_clock=True, existing=True) as other:
            for _ in range(3):
                add_events(other)
                make_checkpoint(other.overseer)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(sign, range(3)))
    assert audit(world)["checkpoints"]["later_events"] == 0
    assert world.kinds(None).count("checkpoint_key_set") == 1


CRASHING = """
import os, sys
from quartermaster.checkpoints import signing
from quartermaster.home.paths import Home
from quartermaster.overseer import Overseer
from quartermaster.journal.store import Journal

overseer, steps_left = Overseer(Home(sys.argv[1])), int(sys.argv[2])

def dying(function):
    def step(*arguments, **options):
        global steps_left
        if (steps_left := steps_left - 1) == 0:
            os._exit(9)
        return function(*arguments, **options)
    return step

os.fsync, Journal.append = dying(os.fsync), dying(Journal.append)
signing.rotate_key(overseer, "sam")
"""


@pytest.mark.slow
@pytest.mark.lengthy
def test_a_crash_at_any_step_of_a_rotation_after_a_restore_loses_nothing(world, tmp_path):
    key, backup = signing.public_key(world.overseer), back_up(world)
    world.ask()
    make_checkpoint(world.overseer)
    world.restore(backup)
    world.row()
    for step in count(1):
        shutil.copytree(world.path, copy := tmp_path / f"crash-{step}")
        status = subprocess.run([sys.executable, "-c", CRASHING, copy, str(step)]).returncode
        with World(copy, stopped_clock=True, existing=True) as after:
            checked = audit(after, against=make_checkpoint(after.overseer).path, key=key)
            assert len(checked["restores"]) == 1
            assert checked["checkpoints"]["key"] == str(signing.public_key(after.overseer))
        if status != 9:
            break
    assert (status, step > 8) == (0, True)


@pytest.mark.parametrize(
    "lose",
    [
        lambda world: shutil.rmtree(world.home.checkpoints),
        lambda world: next(world.home.checkpoints.iterdir()).write_text("torn"),
        lambda world: shutil.rmtree(state(world, "")),
        lambda world: state(world, "last.json").write_text("{"),
        lambda world: (last := state(world, "last.json")).write_text(last.read_text().replace("u2014 q", "u2014 x")),
        lambda world: (last := state(world, "last.json")).write_text(last.read_text().replace("\\n2\\n", "\\n3\\n")),
    ],
)
def test_either_copy_of_the_last_checkpoint_restores_the_other(world, lose):
    first = make_checkpoint(world.overseer)
    lose(world)
    assert make_checkpoint(world.overseer) == first
    assert first.path.read_text() == first.text


def test_only_a_sweep_with_news_signs(world):
    world.sweep()
    assert not world.home.checkpoints.exists()
    world.say("bee", f"[{world.ask()}] done: filed")
    head = world.sweep()["head"]
    assert audit(world)["checkpoints"]["last_good"]["size"] == int(head.split(":")[0])


def test_a_sweep_that_cannot_sign_goes_on_tells_the_doctor_and_tries_again(world):
    world.home.checkpoints.mkdir()
    state(world, "").parent.mkdir(exist_ok=True)
    state(world, "").write_text("in the way")
    world.say("bee", f"[{world.ask()}] done: filed")
    assert world.sweep()["news"]
    assert doctors_finding(world)[0] == "problem"
    state(world, "").unlink()
    assert not world.sweep()["news"]
    assert doctors_finding(world)[0] == "ok"


def test_an_unforeseen_failure_to_sign_does_not_stop_a_sweep(world, monkeypatch):
    monkeypatch.setitem(sys.modules, "cryptography.hazmat.primitives.asymmetric.ed25519", None)
    world.say("bee", f"[{world.ask()}] done: filed")
    assert world.sweep()["news"]
    assert "cryptography" in doctors_finding(world)[1]


def test_a_journal_without_its_coop_signs_nothing(world):
    shutil.rmtree(world.home.coop.path)
    world.overseer.refresh()
    with pytest.raises(Refusal, match="no coop"):
        make_checkpoint(world.overseer)


def test_a_checkpoint_covers_a_setting_that_was_edited_by_hand(world):
    world.home.config.write_text(f'gap_after = "3h"\n{world.home.config.read_text()}')
    size = world.json("journal", "checkpoint")["size"]
    assert world.sql(f"SELECT kind FROM events WHERE data LIKE '%gap_after%' AND seq <= {size}") == [
        ("settings_changed",)
    ]
