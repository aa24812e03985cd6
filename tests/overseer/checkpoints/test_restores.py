import shutil

import pytest
from support.checkpoints import add_events, audit, back_up
from support.journal import tamper

from quartermaster.checkpoints.signing import make_checkpoint


@pytest.fixture
def restored(world):
    """A home that signed 2 events and then 6, and is back at a backup of 4. Gives that, and the last checkpoint."""
    make_checkpoint(world.overseer)
    add_events(world, 2)
    backup = back_up(world)
    add_events(world, 2)
    last = make_checkpoint(world.overseer)
    world.restore(backup)
    return backup, last


def quotes(world):
    return [text for (text,) in world.sql("SELECT value FROM events, json_each(data, '$.abandoned') ORDER BY seq")]


@pytest.mark.parametrize("regrown", [0, 2, 5])
def test_after_a_restore_a_new_origin_quotes_the_last_checkpoint(world, restored, regrown):
    add_events(world, regrown)
    assert make_checkpoint(world.overseer).checkpoint.origin != restored[1].checkpoint.origin
    assert quotes(world) == [restored[1].text]


@pytest.mark.parametrize("folder", ["checkpoints", "coop/.state"])
def test_either_copy_of_the_last_checkpoint_shows_a_restore(world, restored, folder):
    shutil.rmtree(world.path / folder)
    make_checkpoint(world.overseer)
    assert quotes(world) == [restored[1].text]


def test_a_restore_that_loses_nothing_signed_keeps_the_origin(world):
    origin, backup = make_checkpoint(world.overseer).checkpoint.origin, back_up(world)
    add_events(world)
    world.restore(backup)
    add_events(world)
    assert make_checkpoint(world.overseer).checkpoint.origin == origin


def test_even_a_plain_verify_reports_the_restore(world, restored):
    make_checkpoint(world.overseer)
    assert "restored or rewritten: it no longer held all of the 6 events" in world.cli("journal", "verify").stdout


def test_the_owner_is_told(world, restored):
    make_checkpoint(world.overseer)
    assert "origin_started" in [notice["about"] for notice in world.qm.tick()["told"]]


def test_the_command_that_begins_a_new_origin_says_so_once(world, restored):
    assert ["new origin" in world.cli("journal", "checkpoint").stderr for _ in range(2)] == [True, False]


def test_an_abandoned_checkpoint_fails_until_the_auditor_accepts_the_loss(world, restored):
    make_checkpoint(world.overseer)
    refusal = audit(world, status=1)
    assert (refusal["code"], refusal["last_good"]["size"], refusal["first_bad"]["size"]) == (
        "checkpoint_abandoned",
        2,
        6,
    )
    checked = audit(world, "--accept-loss", refusal["loss"])["checkpoints"]
    assert (checked["held"], [row["size"] for row in checked["abandoned"]]) == (2, [6])


def test_accepting_the_only_checkpoint_verifies_nothing(world, restored):
    make_checkpoint(world.overseer)
    loss = audit(world, status=1)["loss"]
    assert audit(world, "--accept-loss", loss, against=restored[1].path, status=1)["code"] == "no_checkpoint"


def test_accepting_one_loss_excuses_no_later_rewrite(world, restored):
    make_checkpoint(world.overseer)
    loss = audit(world, status=1)["loss"]
    tamper(world, "UPDATE events SET actor = 'sam' WHERE seq = 3", rechain=True)
    make_checkpoint(world.overseer)
    assert audit(world, "--accept-loss", loss, status=1)["code"] == "checkpoint_abandoned"


def test_a_second_restore_quotes_both_origins(world, restored):
    second = make_checkpoint(world.overseer)
    world.restore(restored[0])
    make_checkpoint(world.overseer)
    assert quotes(world) == [restored[1].text, second.text]
    assert len(audit(world, "--accept-loss", audit(world, status=1)["loss"])["checkpoints"]["abandoned"]) == 2


def test_a_restore_does_not_explain_a_later_checkpoint_than_it_quotes(world, restored, tmp_path):
    shutil.copytree(world.path, tmp_path / "fork")
    make_checkpoint(world.overseer)
    with type(world)(tmp_path / "fork", stopped_clock=True, existing=True) as fork:
        shutil.rmtree(fork.home.checkpoints)
        shutil.rmtree(fork.path / "coop/.state")
        add_events(fork, 9)
        later = make_checkpoint(fork.overseer)
    assert audit(world, against=later.path, status=1)["code"] == "checkpoint_mismatch"


def test_the_auditors_copies_put_the_restore_of_a_whole_home_on_record(world, tmp_path):
    make_checkpoint(world.overseer)
    shutil.copytree(world.path, tmp_path / "restored")
    add_events(world)
    kept = make_checkpoint(world.overseer)
    with type(world)(tmp_path / "restored", stopped_clock=True, existing=True) as home:
        shutil.copy(kept.path, home.home.checkpoints)
        make_checkpoint(home.overseer)
        assert quotes(home) == [kept.text]
