"""What `qm prune` and expiry free, and all that they leave alone."""

import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pexpect
import pytest
from support.changes import Shop
from support.checkpoints import audit
from support.children import delegate
from support.outputs import LARGE, finished_with_large_output, has_expired, large_output, run_file, sized
from support.proofs import proved
from support.repositories import write
from support.world import eventually, needs

from coop_substrate.runner import checked_folders
from coop_substrate.system import clock
from coop_substrate.system.files import Lock
from coop_substrate.system.nofollow import Folder
from quartermaster.disk import prunable

DRAFT = ".notes.json.0a1b2c3d.tmp"


@pytest.fixture
def world(world):
    """The usual world, with its clock set to that of the files and of the command line."""
    world.time = clock.now()
    return world


def listed(world, *options):
    return [Path(file["path"]) for file in world.json("prune", *options)["files"]]


def aged(world, path, days):
    os.utime(path, (world.now().timestamp() - days * 86_400,) * 2)
    return path


def last_output(world, nick="bee"):
    run_file(world, "job.lock", nick).parent.mkdir(parents=True, exist_ok=True)
    run_file(world, "job.lock", nick).touch()
    return sized(run_file(world, "stderr", nick))


class TestConfirming:
    def test_a_preview_lists_a_file_and_leaves_it(self, world):
        path = finished_with_large_output(world)
        file = {"path": str(path), "kind": "large_output", "bytes": LARGE, "id": "a-1"}
        assert world.json("prune") == {"ok": True, "freed": False, "bytes": LARGE, "files": [file]}
        assert path.stat().st_size == LARGE

    def test_with_nobody_to_ask_nothing_is_freed(self, world):
        path = finished_with_large_output(world)
        assert "add --yes" in world.cli("prune", input="y\n").stderr
        assert not has_expired(path)

    @pytest.mark.slow
    @pytest.mark.parametrize("answer", ["y", pytest.param("", marks=pytest.mark.lengthy)])
    def test_a_yes_on_a_terminal_frees_only_what_was_shown(self, world, answer):
        shown = finished_with_large_output(world)
        with closing(pexpect.spawn("qm", ["prune"], env=world.env(), encoding="utf-8", timeout=60)) as terminal:
            terminal.expect(r"Free it\?")
            later = finished_with_large_output(world)
            terminal.sendline(answer)
            terminal.expect(pexpect.EOF)
        assert (has_expired(shown), has_expired(later)) == (answer == "y", False)

    def test_an_agent_may_not_prune(self, world):
        assert world.json("prune", "--yes", env={"COOP_NICK": "bee"}, status=1)["code"] == "not_the_owner"

    def test_older_than_leaves_newer_files(self, world):
        old = aged(world, finished_with_large_output(world), days=3)
        aged(world, finished_with_large_output(world), days=1)
        assert listed(world, "--older-than", "2d") == [old]

    def test_a_file_that_cannot_be_freed_is_named_and_the_others_go(self, world, monkeypatch):
        stuck, log = finished_with_large_output(world), sized(world.home.run / "up.log.1", 10)
        remove = Folder.remove

        def remove_all_but_stuck(folder, name):
            if name == stuck.name:
                raise PermissionError(13, "Permission denied")
            remove(folder, name)

        monkeypatch.setattr(Folder, "remove", remove_all_but_stuck)
        assert f"Could not free {stuck}" in world.json("prune", "--yes", status=1)["reason"]
        assert not log.exists()


class TestALargeOutput:
    def test_its_path_says_that_it_has_expired(self, world):
        path = finished_with_large_output(world)
        world.cli("prune", "--yes")
        assert "has expired. Quartermaster deleted its 50 MB at " in path.read_text()

    def test_its_note_is_not_pruned_in_turn(self, world):
        finished_with_large_output(world), world.cli("prune", "--yes")
        assert listed(world) == []

    def test_a_hard_link_to_it_keeps_the_content(self, world):
        (copy := world.path / "kept").hardlink_to(finished_with_large_output(world))
        world.cli("prune", "--yes")
        assert copy.stat().st_size == LARGE

    def test_the_two_names_that_an_earlier_release_gave_it_count_once(self, world):
        run_file(world, "stdout").hardlink_to(finished_with_large_output(world))
        run_file(world, "job.lock").touch()
        assert world.json("prune", "--yes")["bytes"] == LARGE
        assert not run_file(world, "stdout").exists()

    @pytest.mark.parametrize(("setting", "days"), [("", 7), ('keep_output = "30d"', 30)])
    def test_a_sweep_expires_it_so_long_after_its_work_closed(self, world, setting, days):
        world.configure(setting)
        path = aged(world, finished_with_large_output(world), days=100)
        world.wait(days=days, minutes=-1), world.sweep()
        assert not has_expired(path)
        world.wait(minutes=2), world.sweep()
        assert has_expired(path)

    def test_a_sweep_does_not_expire_it_while_later_work_is_open(self, world):
        path = finished_with_large_output(world)
        world.ask(after="a-1"), world.wait(days=8), world.sweep()
        assert not has_expired(path)

    @pytest.mark.parametrize("how", ["open", "in review", "a later step waits", "named in a request", "unknown"])
    def test_it_stays_while_it_may_be_needed(self, world, how):
        world.add("rev")
        world.ask(reviewer="rev" if how == "in review" else None)
        path = large_output(world, "a-99" if how == "unknown" else "a-1")
        if how == "a later step waits":
            world.cli("delegate", "rev", "join them", "--after", "a-1", "--after", world.ask())
        if how == "named in a request":
            world.ask(f"Count the lines of {path}")
        if how != "open":
            world.say("bee", "[a-1] done: the start of it"), world.qm.tick()
        assert listed(world) == []

    def test_a_childs_stays_until_its_parent_closes(self, world):
        world.add("ant"), world.ask(agent="ant"), delegate(world, "ant", to="bee")
        world.say("bee", "[a-2] done: the start of it"), world.qm.tick()
        path = large_output(world, "a-2")
        assert listed(world) == []
        world.say("ant", "[a-1] done: used it"), world.qm.tick()
        assert listed(world) == [path]


class TestTheLastOutput:
    def test_a_long_one_is_freed_and_a_short_one_stays(self, world):
        last_output(world), sized(run_file(world, "stdout"), 9_000_000), world.cli("prune", "--yes")
        assert [path.name for path in run_file(world, "").glob("std*")] == ["stdout"]

    def test_it_stays_while_its_turn_is_on_record(self, world, turn_of):
        turn_of(), last_output(world, "ann")
        assert listed(world) == []

    def test_it_stays_while_its_work_is_open(self, world, turn_of):
        turn_of(world.ask(agent="ann")).end(), last_output(world, "ann")
        os.remove(world.home.coop.state_path("started", "ann"))
        assert listed(world) == []
        world.cli("close", "a-1", "--cancel")
        assert listed(world) == [run_file(world, "stderr", "ann")]

    def test_a_checks_stays_until_the_check_is_over(self, world):
        root = world.home.coop
        path = sized(Path(checked_folders.check_files(root, "/src/shop"), "stdout"))
        with checked_folders.check_lock(root, "/src/shop"):
            assert listed(world) == []
        assert listed(world) == [path]

    def test_it_stays_if_a_job_starts_after_it_was_found(self, world):
        last_output(world)
        (file,) = prunable.find(world.overseer)
        with Lock(str(run_file(world, "job.lock"))):
            assert not prunable.free(world.overseer, file)

    def test_a_later_jobs_output_of_the_same_name_stays(self, world):
        path = last_output(world)
        (file,) = prunable.find(world.overseer)
        path.rename(path.with_name("earlier")), sized(path)
        assert not prunable.free(world.overseer, file)


@pytest.mark.parametrize(
    ("name", "days", "is_freed"),
    [
        ("run/up.log.2", 0, True),
        ("run/up.log", 9, False),
        ("coop/.state/search/bee.db", 0, True),
        (f"coop/rooms/bee/files/{DRAFT}", 2, True),
        (f"coop/rooms/bee/files/{DRAFT}", 0, False),
        (f"coop/.state/goals/{DRAFT}", 2, True),
        (f"coop/homes/bee/{DRAFT}", 2, False),
        (f"workspaces/shop/a-1/{DRAFT}", 2, False),
        ("coop/rooms/bee/files/0a1b2c3d4e5f-.notes.0a1b2c3d.tmp", 2, False),
        ("journal.db.format-5-1239cb0c", 400, False),
    ],
)
def test_which_other_files_are_freed(world, name, days, is_freed):
    path = aged(world, sized(world.path / name, 100), days)
    world.cli("prune", "--yes")
    assert path.exists() != is_freed


class TestLinks:
    @pytest.mark.parametrize("name", ["coop/run/bee/stdout-a-1-0123", "coop/run/bee/stderr", "run/up.log.1"])
    def test_a_link_to_a_file_is_not_listed(self, world, tmp_path, name):
        finished_with_large_output(world).unlink()
        (world.path / name).symlink_to(sized(tmp_path / "precious"))
        assert listed(world) == []

    @pytest.mark.parametrize("folder", ["coop/run", "coop/run/bee", "coop/.state/search", "coop/rooms/bee/files"])
    def test_a_folder_that_becomes_a_link_is_not_entered(self, world, tmp_path, folder):
        finished_with_large_output(world), sized(world.path / "coop/.state/search/bee.db", 100)
        aged(world, sized(world.path / "coop/rooms/bee/files" / DRAFT, 100), days=2)
        (file,) = [file for file in prunable.find(world.overseer) if f"/{folder}/" in file.path]
        (world.path / folder).symlink_to(shutil.move(world.path / folder, tmp_path / "elsewhere"))
        assert Path(file.path) not in listed(world)
        with pytest.raises(OSError, match="it is a link"):
            prunable.free(world.overseer, file)


@pytest.mark.slow
def test_the_record_the_evidence_and_unsaved_work_outlive_a_prune(world):
    shop = Shop(world, land="auto")
    (report := world.path.parent / "report.pdf").write_text("the report")
    world.coop("bee", "reply", world.ask(), "progress", "long " * 5_000, "--file", str(report))
    shop.done("a-1", {"one": "1"}), write(shop.folder(world.ask()), {"unsaved": "2", DRAFT: "3"})
    world.sweep(), world.wait(days=400)
    output, why = large_output(world), world.json("why", "main")

    def contents():
        files = (path for path in world.path.rglob("*") if path.is_file() and path.name != "journal.db-shm")
        return {path: path.read_bytes() for path in files if path != output}

    before = contents()
    world.cli("prune", "--yes")
    assert has_expired(output)
    assert contents() == before
    assert audit(world)["ok"]
    assert world.json("why", "main") == why
    assert proved(world)["ok"]


@pytest.mark.slow
def test_a_running_job_keeps_its_output_through_a_prune(live):
    live.add_program(
        "bee", "head -c 11000000 /dev/zero | tr '\\0' x; touch printed; until [ -e go ]; do sleep .05; done"
    )
    live.ask(), live.up("--no-web"), eventually((live.path / "printed").exists)
    assert live.json("prune", "--yes")["files"] == []
    (live.path / "go").touch(), eventually(lambda: live.row()["state"] == "closed")
    assert [file["bytes"] for file in live.json("prune")["files"]] == [11_000_000]


ON_A_FULL_DISK = """
mount -t tmpfs -o size=8m none disk && cp -a "$QM_HOME" disk/home && export QM_HOME=disk/home
head -c 1000000 /dev/zero >disk/home/coop/run/bee/stdout-a-1-0123
cat /dev/zero >disk/filler
qm status; qm doctor; qm prune --yes && qm journal verify
"""


@pytest.mark.slow
def test_the_doctor_and_prune_work_on_a_disk_too_full_to_share_the_journal(world, tmp_path):
    finished_with_large_output(world).unlink(), world.qm.close(), (tmp_path / "disk").mkdir()
    probe = ["unshare", "-rm", "mount", "-t", "tmpfs", "none", tmp_path / "disk"]
    needs(shutil.which("unshare") and subprocess.run(probe).returncode == 0, "a private tmpfs")
    ran = world.run("unshare", "-rm", "sh", "-c", ON_A_FULL_DISK, cwd=tmp_path)
    world.reopen()
    assert "the disk is full" in ran.stderr
    assert "problem  The disk is full" in ran.stdout
    assert "Freed 1 MB in 1 file." in ran.stdout
