import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import psutil
import pytest
from support.world import needs

from coop_substrate.formats.errors import Refusal
from coop_substrate.system.connection_cache import STEADY_USES, ConnectionCache
from coop_substrate.system.state_db import open_state

MIGRATIONS = [["CREATE TABLE numbers (value INTEGER)"]]


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "state.db")


def add(path, value):
    with open_state(path, MIGRATIONS) as db:
        db.execute("INSERT INTO numbers VALUES (?)", (value,))
        return db


def use_steadily(path):
    for _ in range(STEADY_USES):
        stored(path)


def journal_mode(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA journal_mode").fetchone()[0]


def stored(path):
    with open_state(path, MIGRATIONS) as db:
        return [value for (value,) in db.execute("SELECT value FROM numbers")]


def open_databases(folder):
    paths = [file.path for file in psutil.Process().open_files()]
    return sorted(os.path.basename(path) for path in paths if path.startswith(str(folder)) and path.endswith(".db"))


def test_a_cached_connection_is_used_again(path):
    with ConnectionCache():
        assert add(path, 1) is add(path, 2)


def test_a_file_in_steady_use_has_a_log_that_is_synced_at_every_commit(path):
    with ConnectionCache():
        use_steadily(path)
        assert add(path, 1).execute("SELECT * FROM pragma_journal_mode, pragma_synchronous").fetchone() == ("wal", 2)


def test_an_idle_file_is_closed_and_has_no_log(path, tmp_path):
    with ConnectionCache() as cache:
        use_steadily(path), add(path, 1)
        cache.close_idle(0)
        assert open_databases(tmp_path) == []
    assert journal_mode(path) == "delete"
    assert stored(path) == [1]


def test_a_reader_that_has_the_file_open_loses_nothing_by_either_switch(path):
    with open_state(path, MIGRATIONS) as reader:
        with ConnectionCache():
            use_steadily(path), add(path, 1)
            assert reader.execute("SELECT count(*) FROM numbers").fetchone() == (1,)
            add(path, 2)
        assert reader.execute("SELECT count(*) FROM numbers").fetchone() == (2,)
    assert journal_mode(path) == "delete"


def test_a_large_fleet_keeps_only_the_latest_few_files_open(tmp_path):
    with ConnectionCache():
        for number in range(9):
            add(str(tmp_path / f"{number}.db"), number)
        assert set(open_databases(tmp_path)) <= {"5.db", "6.db", "7.db", "8.db"}


def test_a_file_that_is_deleted_while_cached_starts_afresh(path):
    with ConnectionCache():
        add(path, 1), use_steadily(path), add(path, 2)
        os.unlink(path)  # As the message about a damaged one advises. Its log stays behind.
        add(path, 3), use_steadily(path), add(path, 4)
    assert stored(path) == [3, 4]


def test_what_a_killed_process_left_in_the_log_is_read(path, tmp_path_factory):
    copy = tmp_path_factory.mktemp("copy")
    with ConnectionCache():
        add(path, 1), use_steadily(path), add(path, 2)
        for suffix in ("", "-wal"):
            shutil.copy(path + suffix, copy)
    assert stored(str(copy / "state.db")) == [1, 2]
    assert journal_mode(copy / "state.db") == "delete"


def test_a_use_inside_another_has_a_connection_of_its_own(path, tmp_path):
    with ConnectionCache(), open_state(path, MIGRATIONS) as outer:
        assert add(path, 1) is not outer
    assert open_databases(tmp_path) == []


def test_a_newer_file_is_left_as_it_is(path):
    with closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA user_version = 2; PRAGMA journal_mode = WAL")
    with ConnectionCache(), pytest.raises(Refusal, match="newer Quartermaster"):
        add(path, 1)
    assert journal_mode(path) == "wal"


@pytest.mark.slow
def test_a_read_only_copy_of_a_file_that_kept_its_log_is_not_called_damaged(path, tmp_path):
    needs(os.geteuid() == 0 and shutil.which("unshare"), "root and unshare")
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA journal_mode = WAL")
    opening = f"from coop_substrate.system.state_db import open_state; open_state({path!r}, []).__enter__()"
    script = 'mount --bind -o ro "$0" "$0" && exec "$1" -c "$2"'
    ran = subprocess.run(
        ["unshare", "--mount", "sh", "-c", script, tmp_path, sys.executable, opening], capture_output=True
    )
    assert ran.stderr.endswith(b"it or its folder is read-only, or is not yours.\n")
