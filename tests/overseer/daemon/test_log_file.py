import os
import subprocess

import pytest
from support.world import eventually

from quartermaster.daemon import log_file
from quartermaster.daemon.log_file import MOST_BYTES, LogFile


@pytest.fixture
def stderr(tmp_path, monkeypatch):
    """A descriptor that appends to up.log, and stands for this process's stderr."""
    fd = os.open(tmp_path / "up.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    monkeypatch.setattr(log_file, "_STDERR", fd), monkeypatch.setattr(log_file, "MOST_BYTES", 4)
    yield fd
    os.close(fd)


def logs(folder):
    return {path.name: path.read_text() for path in folder.glob("*.log*")}


def test_a_full_log_is_rotated_and_two_older_ones_are_kept(tmp_path, stderr):
    log = LogFile(tmp_path / "up.log")
    for text in (b"first", b"second", b"third", b"a", b"b"):
        os.write(stderr, text), log.rotate_if_full()
    assert logs(tmp_path) == {"up.log": "ab", "up.log.1": "third", "up.log.2": "second"}


def test_a_log_that_was_deleted_is_begun_again(tmp_path, stderr):
    log = LogFile(tmp_path / "up.log")
    (tmp_path / "up.log").unlink(), log.rotate_if_full(), os.write(stderr, b"on")
    assert logs(tmp_path) == {"up.log": "on"}


def test_output_that_goes_elsewhere_is_left_alone(tmp_path, stderr):
    (tmp_path / "up.log").rename(tmp_path / "mine.log"), (tmp_path / "up.log").write_text("another's")
    os.write(stderr, b"first"), LogFile(tmp_path / "up.log").rotate_if_full(), os.write(stderr, b", second")
    assert logs(tmp_path) == {"mine.log": "first, second", "up.log": "another's"}


@pytest.mark.slow
def test_a_detached_daemon_keeps_the_last_runs_log_and_rotates_its_own(live):
    live.configure('tick_every = "0.2s"')
    live.home.run.mkdir(exist_ok=True), live.home.up_log.write_text("why it crashed")
    try:
        live.run("qm", "up", "--detach", "--no-web")
        os.truncate(live.home.up_log, MOST_BYTES), eventually((live.home.run / "up.log.2").exists)
    finally:
        live.cli("down")
    assert (live.home.run / "up.log.2").read_text() == "why it crashed"
    assert live.home.up_log.read_text().endswith("Stopped.\n")


@pytest.mark.slow
def test_a_service_that_cannot_start_still_rotates_its_log(live):
    live.configure("mistake = 1"), live.home.run.mkdir(exist_ok=True)
    with live.home.up_log.open("a") as as_launchd_opens_it:
        as_launchd_opens_it.truncate(MOST_BYTES)
        subprocess.run(["qm", "up"], env=live.env(), stderr=as_launchd_opens_it, timeout=60)
    assert live.home.up_log.stat().st_size < 1_000
    assert "mistake" in live.home.up_log.read_text()
