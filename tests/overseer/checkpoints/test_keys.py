import json
import stat
from pathlib import Path

import pytest
from support.checkpoints import add_events, audit, back_up, leaves, true_root
from support.journal import tamper

from coop_substrate.isolation import access
from coop_substrate.runtimes.secrets import masker
from quartermaster.checkpoints import keys
from quartermaster.checkpoints.note import Checkpoint, SigningKey
from quartermaster.checkpoints.signing import make_checkpoint, public_key, stored_key
from quartermaster.journal.events import CheckpointKeySet


@pytest.fixture
def first_key(world):
    make_checkpoint(world.overseer)
    return str(public_key(world.overseer))


@pytest.fixture
def key_file(world, first_key):
    return Path(world.home.coop.checkpoint_key)


def rotate(world):
    return world.cli("journal", "key", "--rotate").stdout.strip()


def signed_by(world, signer):
    Path("made.checkpoint").write_text(signer.sign(Checkpoint(signer.name, len(leaves(world)), true_root(world)).body))
    return "made.checkpoint"


def test_the_key_is_printed_alone_and_stays_the_same(world, first_key):
    assert world.cli("journal", "key").stdout == f"{first_key}\n"


def test_only_the_owner_can_read_the_secret(world, key_file):
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    assert str(key_file.parent) in access.secrets(world.home.coop, world.overseer.roster)


def test_the_secret_is_masked(world, key_file):
    secret = json.loads(key_file.read_text())["secret"]
    assert masker(world.home.coop, "bee")(f"see {secret}") == "see [masked: the checkpoint key]"


def test_an_agent_may_not_rotate_the_key(world, first_key):
    assert world.json("journal", "key", "--rotate", status=1, env={"COOP_NICK": "bee"})["code"] == "not_the_owner"


def test_any_of_the_keys_checks_every_checkpoint(world, first_key):
    for key in (first_key, rotate(world), latest := rotate(world)):
        checked = audit(world, key=key)["checkpoints"]
        assert (checked["held"], checked["key"]) == (3, latest)


def test_a_rotation_outlives_a_restore(world, first_key):
    backup = back_up(world)
    latest = rotate(world)
    add_events(world)
    make_checkpoint(world.overseer)
    world.restore(backup)
    assert audit(world, against=make_checkpoint(world.overseer).path, key=first_key)["checkpoints"]["key"] == latest


def test_a_rewrite_is_named_as_one_to_an_auditor_with_only_the_newest_key(world, first_key):
    add_events(world)
    latest = rotate(world)
    tamper(world, "UPDATE events SET actor = 'sam' WHERE seq = 3", rechain=True)
    refusal = audit(world, key=latest, status=1)
    assert (refusal["code"], refusal["last_good"]["size"]) == ("checkpoint_mismatch", 2)


def test_a_checkpoint_by_an_earlier_key_alone_is_not_blamed_on_another_journal(world, first_key):
    earlier = make_checkpoint(world.overseer).path
    assert "may have replaced" in audit(world, against=earlier, key=rotate(world), status=1)["reason"]


def test_accepting_a_loss_lets_no_unknown_key_pass(world, first_key):
    backup = back_up(world)
    add_events(world)
    make_checkpoint(world.overseer)
    world.restore(backup)
    last = make_checkpoint(world.overseer)
    loss, forger = audit(world, status=1)["loss"], SigningKey(public_key(world.overseer).name, bytes(32))
    (world.home.checkpoints / "forged.checkpoint").write_text(forger.sign(last.checkpoint.body))
    assert audit(world, "--accept-loss", loss, status=1)["code"] == "wrong_key"


def test_a_replaced_key_signs_nothing_later(world, first_key):
    old = stored_key(world.overseer).signer
    rotate(world)
    assert "had replaced" in audit(world, against=signed_by(world, old), key=first_key, status=1)["reason"]


def test_a_key_that_endorses_itself_is_not_followed(world, first_key):
    forger = SigningKey(public_key(world.overseer).name, bytes(32))
    entry = CheckpointKeySet(key=str(forger.verifier), endorsement=forger.sign(keys._endorsing(forger.verifier)))
    with world.overseer.ledger.writing():
        world.overseer.ledger.record(None, "sam", entry)
    assert audit(world, against=signed_by(world, forger), key=first_key, status=1)["code"] == "wrong_key"


@pytest.mark.parametrize(
    "lose",
    [
        Path.unlink,
        lambda file: file.write_text(""),
        lambda file: file.write_text(file.read_text()[:50]),
        lambda file: file.write_text(json.dumps(json.loads(file.read_text()) | {"secret": "00" * 32})),
    ],
)
def test_a_lost_key_is_not_replaced_unasked_and_has_a_way_on(world, first_key, key_file, lose):
    lose(key_file)
    assert "qm journal key --rotate" in world.json("journal", "checkpoint", status=1)["reason"]
    assert audit(world, key=rotate(world))["checkpoints"]["held"] == 2
    assert audit(world, key=first_key, status=1)["code"] == "wrong_key"


def test_a_key_file_from_before_a_rotation_is_refused(world, key_file):
    older = key_file.read_text()
    rotate(world)
    key_file.write_text(older)
    assert world.json("journal", "checkpoint", status=1)["code"] == "key_lost"
