"""A machine with few file descriptors, an old SQLite or no /proc."""

import os
import resource
import shutil
import sqlite3
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

import pytest
from support.world import eventually, needs

from coop_substrate.formats.errors import Refusal
from coop_substrate.mesh.processes import ProcessId
from coop_substrate.runner.nick_lock import Terminal
from coop_substrate.system import process_table
from coop_substrate.system.state_db import open_state


@contextmanager
def no_more_files():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def open_some_state(world, statement="CREATE TABLE notes (text TEXT) STRICT"):
    with open_state(str(world.path / "state.db"), [[statement]]):
        pass


class TestFewFiles:
    @pytest.mark.parametrize(
        "use", [open_some_state, lambda world: world.home.open_journal()], ids=["state", "journal"]
    )
    def test_the_limit_is_named_as_the_cause(self, world, use):
        with pytest.raises(Refusal, match="too many files are open"), no_more_files():
            use(world)

    @pytest.mark.slow
    def test_qm_up_refuses_a_fleet_that_does_not_fit(self, live):
        live.add_program("bee", "cat")
        limit = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (64, 64))
        assert "the limit is 64" in live.run("qm", "up", "--no-web", status=1, preexec_fn=limit).stderr


class TestAnOldSqlite:
    """Its error is stood in for by a keyword that no SQLite knows, as that one does not know STRICT."""

    @pytest.fixture(autouse=True)
    def old(self, world, monkeypatch):
        monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 36, 0))
        monkeypatch.setattr(sqlite3, "sqlite_version", "3.36.0")

    def test_it_is_named_for_a_state_file(self, world):
        with pytest.raises(Refusal, match=r"SQLite 3\.36\.0, and 3\.37 or later is needed"):
            open_some_state(world, "CREATE TABLE notes (text TEXT) STRICTER")

    def test_it_is_named_for_the_journal(self, world):
        with pytest.raises(Refusal, match=r"SQLite 3\.36\.0"), world.overseer.journal.reading():
            world.overseer.journal.db.execute("CREATE TABLE notes (text TEXT) STRICTER")


class TestWithoutProc:
    @pytest.fixture(autouse=True)
    def hidden(self, monkeypatch):
        needs(shutil.which("ps"), "ps")
        monkeypatch.setattr(process_table, "has_proc", lambda: False)

    def test_a_terminal_keeps_its_nick_in_any_time_zone(self, monkeypatch):
        born = process_table.process_start_time(os.getpid())
        monkeypatch.setenv("TZ", "Asia/Tokyo")
        assert born.isdecimal()
        assert Terminal("s1", os.getpid(), born).is_alive()

    def test_a_reused_pid_holds_no_nick(self):
        assert not Terminal("s1", os.getpid(), "1000").is_alive()

    def test_a_terminal_that_an_earlier_release_noted_with_no_start_time_keeps_its_nick(self):
        assert Terminal("s1", os.getpid(), "").is_alive()

    def test_a_process_that_has_exited_is_gone_before_it_is_waited_for(self):
        with subprocess.Popen([sys.executable, "-S", "-c", "input()"], stdin=subprocess.PIPE) as child:
            process = ProcessId.of(child.pid)
            child.kill()
            assert eventually(process.is_gone)

    def test_a_process_has_its_program_and_parent(self):
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
            assert process_table.program_and_parent(child.pid) == ("cat", os.getpid())
