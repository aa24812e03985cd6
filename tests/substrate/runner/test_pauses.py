import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.members import Limits, Member
from coop_substrate.roster.paths import Root
from coop_substrate.runner.brakes import FLEET, Brakes, BrakeScope, paused_nicks

DAMAGE = ["", '{"paused": ["be', '{"paused": "bee"}', '{"paused": [7]}', "{}"]


@pytest.fixture
def root(tmp_path):
    return Root(tmp_path)


def pause(root, nick):
    with Brakes.open(root) as brakes:
        brakes.pause(nick)


def resume(root, nick):
    with Brakes.open(root) as brakes:
        brakes.resume(nick)


def brake_on_a_turn(root, nick="bee", **limits):
    with Brakes.open(root) as brakes:
        turn_id = os.urandom(4).hex()
        brake = brakes.admit_mesh_turn(Limits(**limits), Member(nick, nick, "claude"), turn_id, 0, None)
        brakes.end_mesh_turn(turn_id, 1.0)
        return brake


LOSSES = {
    "the database": lambda root: os.unlink(root.run_path(".brakes.db")),
    "run": lambda root: shutil.rmtree(root.run_path()),
    "the file": lambda root: os.unlink(root.pauses),
}


@pytest.mark.parametrize("lost", LOSSES)
@pytest.mark.parametrize("nick", ["Bee", FLEET])
def test_a_pause_survives_the_loss_of(root, lost, nick):
    pause(root, nick)
    LOSSES[lost](root)
    assert paused_nicks(root) == {nick.lower()}


@pytest.mark.parametrize("lost", LOSSES)
def test_a_resume_survives_the_loss_of(root, lost):
    pause(root, "bee"), pause(root, "ant")
    resume(root, "bee")
    LOSSES[lost](root)
    assert paused_nicks(root) == {"ant"}


def test_a_runner_with_no_overseer_starts_nothing_after_run_is_deleted(live):
    live.add_program("bee", "touch ran")
    pause(live.home.coop, "bee")
    live.ask()
    shutil.rmtree(live.home.coop.run_path())
    live.run_once("bee")
    assert not (live.path / "ran").exists()


def test_resuming_the_fleet_resumes_every_agent(root):
    pause(root, "bee"), pause(root, FLEET)
    resume(root, FLEET)
    assert paused_nicks(root) == set()


def test_asking_who_is_paused_creates_nothing(root):
    paused_nicks(root)
    assert os.listdir(root.path) == []


def test_a_pause_that_only_the_database_has_moves_out_of_run(root):
    resume(root, "bee")
    os.unlink(root.pauses)
    with closing(sqlite3.connect(root.run_path(".brakes.db"))) as db, db:
        db.execute("UPDATE switches SET paused = 1")
    paused_nicks(root)
    shutil.rmtree(root.run_path())
    assert paused_nicks(root) == {"bee"}


def test_pauses_made_at_once_are_all_kept(root):
    nicks = {f"bee{number}" for number in range(16)}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda nick: pause(root, nick), nicks))
    shutil.rmtree(root.run_path())
    assert paused_nicks(root) == nicks


@pytest.mark.parametrize("text", DAMAGE)
def test_a_damaged_file_pauses_the_fleet(root, text):
    Path(root.pauses).write_text(text)
    assert paused_nicks(root) == {FLEET}


@pytest.mark.slow
def test_the_owner_is_told_of_a_damaged_file(live):
    live.add_program("bee", "touch ran")
    live.ask()
    Path(live.home.coop.pauses).write_text("{")
    live.run_once("bee")
    live.qm.tick()
    assert not (live.path / "ran").exists()
    assert any("pauses.json is damaged" in text for text in live.texts("desk"))


@pytest.mark.parametrize("change", [pause, resume])
def test_a_word_about_one_agent_does_not_replace_a_damaged_file(root, change):
    Path(root.pauses).write_text("{")
    with pytest.raises(Refusal, match=r"pauses\.json is damaged"):
        change(root, "bee")


def test_resuming_the_fleet_mends_a_damaged_file(root):
    Path(root.pauses).write_text("{")
    resume(root, FLEET)
    assert paused_nicks(root) == set()


@pytest.mark.parametrize("use", [paused_nicks, brake_on_a_turn, lambda root: resume(root, FLEET)])
def test_a_newer_file_is_refused(root, use):
    Path(root.pauses).write_text('{"version": 2}')
    with pytest.raises(Refusal, match="newer Quartermaster"):
        use(root)


@pytest.mark.parametrize(("nick", "scope"), [("bee", BrakeScope.AGENT), (FLEET, BrakeScope.FLEET)])
def test_a_pause_has_its_scope(root, nick, scope):
    pause(root, nick)
    assert brake_on_a_turn(root).scope is scope


@pytest.mark.parametrize("cap", ["turns_per_hour", "spend_per_day"])
@pytest.mark.parametrize("scope", BrakeScope)
def test_a_cap_has_its_scope(root, cap, scope):
    brake_on_a_turn(root)
    assert brake_on_a_turn(root, **{f"{scope}_{cap}": 1}).scope is scope
