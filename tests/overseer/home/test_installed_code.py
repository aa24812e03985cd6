"""`qm up` notices that another version has been installed, and `qm status` and `qm doctor` say so."""

import logging
import shutil
from unittest.mock import patch

import pytest
from support.manual_examples import example
from support.world import REPO, eventually

from quartermaster.home import installed_code
from quartermaster.home.installed_code import RunningCode

RESTART = "qm down && qm up --detach"


def install(file, text):
    file.unlink()
    file.write_text(text)


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A folder that is taken for the installed `quartermaster`."""
    (folder := tmp_path / "installed").mkdir()
    for name in ("__init__.py", "fold.py"):
        (folder / name).write_text("first")
    monkeypatch.setattr(installed_code, "_PACKAGES", [folder])
    monkeypatch.setattr(installed_code, "_WATCHED_FILE", str(folder / "__init__.py"))
    return folder


@pytest.fixture
def running(world, package):
    """This process, in the place of `qm up`."""
    lock = world.home.lock("up")
    assert lock.acquire(holder="qm up")
    yield RunningCode(world.home)
    lock.release()


def warnings_in_two_ticks(running):
    with patch.object(logging.getLogger("coop"), "warning") as warn:
        running.warn_if_replaced()
        running.warn_if_replaced()
    return warn.call_count


def test_another_version_is_logged_once(running, package):
    install(package / "fold.py", "second")
    install(package / "__init__.py", "first")
    assert warnings_in_two_ticks(running) == 1


def test_installing_the_same_version_again_is_no_news(world, running, package):
    install(package / "__init__.py", "first")
    assert warnings_in_two_ticks(running) == 0
    assert world.json("status")["needs_restart"] is False


def test_a_tick_reads_no_source_while_nothing_is_installed(running):
    with patch.object(installed_code, "_source_digest") as read:
        running.warn_if_replaced()
    assert not read.called


def test_status_gives_the_command_to_restart(world, running, package):
    install(package / "fold.py", "second")
    assert example("upgrading", "Another version") in world.cli("status").stdout


def test_the_doctor_gives_the_command_to_restart(world, running, package):
    install(package / "fold.py", "second")
    (finding,) = (one for one in world.json("doctor", status=1)["findings"] if one["check"] == "up")
    assert finding["level"] == "problem"
    assert finding["fix"].replace(f" --home {world.path}", "") == RESTART


def test_what_an_earlier_qm_up_ran_says_nothing_of_this_one(world, running):
    (world.home.run / "up.code").write_text("1 other")
    assert world.json("status")["needs_restart"] is False


@pytest.mark.slow
def test_a_real_qm_up_logs_that_its_installation_was_replaced(world, tmp_path):
    shutil.copytree(REPO / "quartermaster", package := tmp_path / "site/quartermaster")
    server = world.up("--no-web", env={"PYTHONPATH": str(package.parent)})
    assert world.json("status")["needs_restart"] is False
    for file in list(package.rglob("*.py")):
        install(file, file.read_text() + "# The next version.\n")
    world.ask()  # Which brings on a tick.
    world.say("bee", "[a-1] done: filed")
    eventually(lambda: RESTART in server.log.read_text())
