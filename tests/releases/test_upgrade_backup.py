"""A journal is backed up before it is migrated."""

import resource
import sqlite3
import subprocess
from contextlib import closing
from unittest.mock import patch

import pytest
from support.manual_examples import example
from support.world import REPO

from coop_substrate.system.files import Lock
from quartermaster.home.paths import Home
from quartermaster.journal.schema import FORMAT_VERSION
from quartermaster.journal.store import Journal


def unpack(folder, version=5):
    subprocess.run(["tar", "-xzf", REPO / f"tests/homes/format-{version}.tar.gz", "-C", folder], check=True)
    return Home(folder / "home")


@pytest.fixture
def home(tmp_path):
    return unpack(tmp_path)


def contents(path):
    """The file's format, and all its tables and rows."""
    with closing(sqlite3.connect(path)) as db:
        schema = db.execute("SELECT type, name, sql FROM sqlite_master ORDER BY name").fetchall()
        rows = {name: db.execute(f"SELECT * FROM {name}").fetchall() for kind, name, _ in schema if kind == "table"}
        return db.execute("PRAGMA user_version").fetchone()[0], schema, rows


def backups(home):
    return sorted(home.path.glob("journal.db.format-*"))


def upgrade(home):
    home.open_journal().close()


def crash_while_upgrading(home):
    """Stop once the migration's steps are committed, and before the format is raised."""
    with patch.object(Journal, "rebuild_indexes", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        upgrade(home)


@pytest.mark.parametrize("version", [1, 2, 3, 4, 5])
def test_the_backup_is_the_journal_as_it_was(tmp_path, version):
    home = unpack(tmp_path, version)
    before = contents(home.journal)
    upgrade(home)
    assert [contents(backup) for backup in backups(home)] == [before]
    assert contents(home.journal)[0] == FORMAT_VERSION


def test_only_the_owner_can_read_the_backup(home):
    upgrade(home)
    assert backups(home)[0].stat().st_mode & 0o777 == 0o600


def test_a_new_home_has_no_backup(world):
    assert backups(world.home) == []


def test_a_journal_that_is_opened_read_only_is_not_backed_up(home):
    Journal(home.journal, read_only=True).close()
    assert backups(home) == []


def test_a_retry_after_a_crash_keeps_the_first_backup(tmp_path):
    home = unpack(tmp_path, 3)
    before = contents(home.journal)
    crash_while_upgrading(home)
    assert contents(home.journal) != before
    upgrade(home)
    assert [contents(backup) for backup in backups(home)] == [before]


def test_half_a_backup_from_a_crash_is_removed(home):
    (draft := home.path / "journal.db.format-5-0a1b2c3d.00ff00ff.tmp").write_text("half")
    upgrade(home)
    assert not draft.exists()


def test_a_backup_of_another_history_is_not_replaced(home):
    crash_while_upgrading(home)
    first = contents(home.journal)
    with closing(sqlite3.connect(home.journal)) as db, db:  # The older release goes on.
        db.execute("INSERT INTO events SELECT max(seq) + 1, at, 'unknown', NULL, actor, '{}', 'f00d' FROM events")
    second = contents(home.journal)
    upgrade(home)
    assert [contents(backup) for backup in backups(home)] in ([first, second], [second, first])


def test_a_process_that_gets_the_lock_second_makes_no_backup(home):
    take_lock, rivals = Lock.__enter__, [home]

    def after_a_rival(lock):
        if rivals:
            upgrade(rivals.pop())
        return take_lock(lock)

    with patch.object(Lock, "__enter__", after_a_rival):
        upgrade(home)
    assert [contents(backup)[0] for backup in backups(home)] == [5]


def qm_status(home, **options):
    return subprocess.run(["qm", "status", "--home", home.path], capture_output=True, text=True, **options)


@pytest.mark.slow
def test_the_owner_is_told_once_where_the_backup_is(home):
    told = [qm_status(home, check=True).stderr for _ in range(2)]
    shown = example("upgrading", "Upgrading the journal").partition("/srv/")[0]
    assert told == [f"{shown}{backups(home)[0]}\n", ""]


@pytest.mark.slow
def test_a_journal_is_not_migrated_if_the_backup_cannot_be_written(home):
    before, most_bytes = contents(home.journal), home.journal.stat().st_size // 2
    ran = qm_status(home, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes)))
    assert ran.returncode == 1
    assert "was not upgraded, because it could not be backed up" in ran.stderr
    assert contents(home.journal) == before
    assert backups(home) == []
