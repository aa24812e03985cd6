"""The journal file: opening it, transactions, appending and reading back."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, cast

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.times import iso
from coop_substrate.system.files import (
    BRIEF_WAIT_SECONDS,
    LOCK_TIMEOUT_SECONDS,
    Lock,
    held_too_long,
    remove,
    signature,
    sync_folder,
)
from coop_substrate.system.sqlite_limits import outside_cause
from quartermaster.journal import chain, events, fulltext, projections, schema
from quartermaster.journal.chain import Anchor
from quartermaster.journal.events import Event, P, Payload

COLUMNS = ("seq", "at", "kind", "stream", "actor", "data", "hash")
_WHEN_DAMAGED = "`qm journal verify` says where; `qm journal reindex` repairs indexes; else restore a backup."


class Journal:
    """An open journal file.

    Every query belongs inside `reading()` or `writing()`, which turn SQLite's errors into Refusals.
    """

    def __init__(
        self,
        path: Path,
        *,
        read_only: bool = False,
        exclusive: bool = False,
        before_upgrade: Callable[["Journal", int], None] = lambda journal, old_format: None,
    ) -> None:
        """Open the file, and upgrade it if its format is older.

        `before_upgrade` is called under the lock, just before the file is migrated. If it raises, nothing is migrated.
        `exclusive` keeps all others out until it is closed. That needs no shared-memory file, and so no free space.
        """
        self.path = path
        self._read_only = read_only or not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))
        self._lock = Lock(f"{path}.lock")
        self._lock_wait_seconds = LOCK_TIMEOUT_SECONDS
        self._lock_was_held = False  # Whether the last wait for it failed.
        if not path.is_file():
            raise Refusal(
                "no_journal",
                f"There is no journal at {path}. Restore a backup, or run `qm init` to begin a new one from the rooms.",
            )
        self._inode = path.stat().st_ino
        with self._translating_errors():
            self.db = self._connect(read_only=self._read_only)
            try:
                if exclusive:
                    self.db.execute("PRAGMA locking_mode = EXCLUSIVE")
                is_older = self._format() < schema.FORMAT_VERSION
                if not self._read_only and self.db.execute("PRAGMA journal_mode").fetchone()[0] != "wal":
                    with self._lock:  # New, or restored from a backup.
                        self.db.execute("PRAGMA journal_mode = WAL")
                self.db.execute("PRAGMA synchronous = FULL")
                self.db.execute("PRAGMA fullfsync = ON")  # Without it, macOS leaves writes in the drive's cache.
                if is_older:
                    self._upgrade(before_upgrade)
            except BaseException:
                self.db.close()
                raise

    @staticmethod
    def create(path: Path) -> None:
        """Create the file atomically, if there is none."""
        with Lock(f"{path}.lock"):
            if not path.exists():
                from quartermaster.journal.migrations import migrate

                draft = f"{path}.new"
                for leftover in (draft, f"{draft}-journal", f"{path}-wal", f"{path}-shm"):
                    remove(leftover)
                try:
                    with closing(sqlite3.connect(draft)) as connection:
                        migrate(connection)
                except sqlite3.Error as error:
                    raise refusal_for_sqlite(path, error) from None
                os.replace(draft, path)
                sync_folder(str(path.parent))

    def _connect(self, *, read_only: bool) -> sqlite3.Connection:
        mode = "ro" if read_only else "rw"
        # With no write-ahead log to read, a folder that we can't write to needs no shared-memory file either.
        if not os.access(self.path.parent, os.W_OK) and not os.path.exists(f"{self.path}-wal"):
            mode += "&immutable=1"
        uri = f"{self.path.absolute().as_uri()}?mode={mode}"
        return sqlite3.connect(uri, uri=True, isolation_level=None, timeout=30, check_same_thread=False)

    def _format(self) -> int:
        version = self.db.execute("PRAGMA user_version").fetchone()[0]
        if version > schema.FORMAT_VERSION:
            raise Refusal(
                "journal_newer",
                f"{self.path} is in format {version}, written by a newer Quartermaster; this one reads up to "
                f"{schema.FORMAT_VERSION}. It was not touched. Upgrade Quartermaster.",
            )
        if version < 1 or self.db.execute("PRAGMA application_id").fetchone()[0] != schema.APPLICATION_ID:
            raise Refusal("journal_damaged", f"{self.path} is empty or is not a journal. Restore a backup.")
        return int(version)

    def _upgrade(self, before_upgrade: Callable[["Journal", int], None]) -> None:
        """Migrate the file to the current format, touching no event.

        A read-only file stays as it is, and a scratch copy is upgraded instead.
        """
        from quartermaster.journal.migrations import migrate

        if self._read_only:
            with closing(self.db) as original:
                self.db = sqlite3.connect("", isolation_level=None, check_same_thread=False)
                original.backup(self.db)
        with nullcontext() if self._read_only else self._lock:
            if (old_format := self._format()) == schema.FORMAT_VERSION:  # Another process had the lock first.
                return
            if not self._read_only:
                before_upgrade(self, old_format)
            migrate(self.db)
            self.db.execute("BEGIN IMMEDIATE")
            with self.db:
                if self._format() < schema.FORMAT_VERSION:
                    self.rebuild_indexes()
                    self.db.execute(f"PRAGMA user_version = {schema.FORMAT_VERSION}")

    def rebuild_indexes(self, progress: Callable[[int], None] | None = None) -> int:
        """Rebuild the projections and views, in the caller's transaction. Returns the number of events."""
        count = 0
        for name, select in schema.VIEWS.items():
            self.db.execute(f"DROP VIEW IF EXISTS {name}")
            self.db.execute(f"CREATE VIEW {name} AS{select}")
        projections.reset_tables(self.db)
        searchable = fulltext.indexed_through(self.head().seq)
        for count, event in enumerate(self.select(), 1):
            projections.add(self.db, event)
            if event.seq <= searchable:
                fulltext.add(self.db, [event])
            if progress and count % 2_000 == 0:
                progress(count)
        return count

    def close(self) -> None:
        """Close the file. It waits only briefly for another process's lock."""
        if self._read_only or not self.path.parent.exists():
            self.db.close()
            return
        # The last connection to close makes a checkpoint, which must not overlap another's write.
        try:
            with self.hurried(BRIEF_WAIT_SECONDS), self._locked():
                self.db.close()
        except Refusal:  # So the last is a read-only one, which makes none.
            with suppress(sqlite3.Error), closing(self._connect(read_only=True)) as last:
                last.execute("PRAGMA user_version")
                self.db.close()

    @contextmanager
    def hurried(self, seconds: float) -> Iterator[None]:
        """Within the block, let a write wait only so long for the lock, and not at all if the last wait failed."""
        usual, self._lock_wait_seconds = self._lock_wait_seconds, 0 if self._lock_was_held else seconds
        try:
            yield
        finally:
            self._lock_wait_seconds = usual

    def is_free_within(self, seconds: float) -> bool:
        """Return whether the lock can be had, waiting for it as a `hurried` write does."""
        with suppress(Refusal), self.hurried(seconds), self._locked():
            return True
        return False

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self._lock_was_held = not self._lock.acquire(self._lock_wait_seconds)
        if self._lock_was_held:
            reason = held_too_long(self._lock.path).reason
            raise Refusal("busy", reason, command_hint="`qm doctor` names the process.")
        try:
            yield
        finally:
            self._lock.release()

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise refusal_for_sqlite(self.path, error) from None

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Open a read transaction: one consistent view, which blocks no writer."""
        if self.db.in_transaction:
            yield
            return
        with self._translating_errors():
            self.db.execute("BEGIN")
            try:
                yield
            finally:
                self.db.rollback()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Open a write transaction. When it ends, all of it is on disk or none of it is."""
        if self._read_only:
            raise Refusal("not_permitted", f"Could not write to {self.path}: it is read-only or not yours.")
        with self._locked():
            if (signature(str(self.path)) or (None,))[0] != self._inode:
                raise Refusal("journal_replaced", f"{self.path} was moved or replaced while in use. Start again.")
            try:
                self.db.execute("BEGIN IMMEDIATE")
                with self.db:
                    if self.db.execute("PRAGMA user_version").fetchone()[0] != schema.FORMAT_VERSION:
                        raise Refusal("journal_replaced", f"{self.path} was upgraded while in use. Start again.")
                    yield
            except sqlite3.Error as error:
                raise refusal_for_sqlite(self.path, error) from None

    def append(self, at: datetime, stream: str | None, actor: str, data: Payload) -> Event:
        """Append an event, extend the hash chain and update the projections. Call it inside `writing()`."""
        assert self.db.in_transaction
        head = self.head()
        event = Event(head.seq + 1, iso(at), data.kind, stream, actor, data)
        row = (*event[:5], events.encode(data))
        self.db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", (*row, chain.event_hash(head.hash, *row)))
        projections.add(self.db, event)
        if fulltext.indexed_through(event.seq) == event.seq:
            fulltext.add(self.db, self.select("seq > ?", event.seq - fulltext.BATCH))
        return event

    def head(self) -> Anchor:
        return Anchor(*(self.db.execute("SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1").fetchone() or ()))

    def anchor_at(self, seq: int) -> Anchor:
        return Anchor(*(self.db.execute("SELECT seq, hash FROM events WHERE seq = ?", (seq,)).fetchone() or ()))

    def as_stored(self, seq: int) -> tuple[str, str]:
        """Return an event's data as it was hashed, and its hash."""
        data, digest = self.db.execute("SELECT data, hash FROM events WHERE seq = ?", (seq,)).fetchone()
        return data, digest

    def select(self, condition: str = "1", *values: object, order: str = "seq") -> Iterator[Event]:
        """Yield the events that match `condition`.

        `condition` and `order` must be trusted SQL. Anything from outside goes in `values`.
        """
        query = f"SELECT seq, at, kind, stream, actor, data FROM events WHERE {condition} ORDER BY {order}"
        for seq, at, kind, stream, actor, data in self.db.execute(query, values):
            try:
                payload = events.decode(kind, data)
            except ValueError:
                raise Refusal(
                    "journal_damaged", f"Event {seq} in {self.path} is damaged.", command_hint=_WHEN_DAMAGED
                ) from None
            yield Event(seq, at, kind, stream, actor, payload)

    def stored_rows(self, after_seq: int = 0) -> Iterator[tuple[Any, ...]]:
        """Return every event, or those after one, as it was hashed: the values of `COLUMNS`."""
        later = f"WHERE seq > {after_seq:d}" if after_seq else ""  # A tampered journal may have a seq below 1.
        return self.db.execute(f"SELECT {', '.join(COLUMNS)} FROM events {later} ORDER BY seq")

    def restore_guards(self) -> None:
        """Put back the triggers that keep the events append-only, and rebuild SQLite's own indexes of them."""
        self.db.execute("REINDEX events")
        for name in schema.GUARDS:
            self.db.execute(f"DROP TRIGGER IF EXISTS {name}")
            self.db.execute(schema.guard_sql(name))

    def copy_to(self, path: str) -> None:
        """Write the state that this transaction sees to a new file, which needs no write-ahead log."""
        with closing(sqlite3.connect(path)) as copy:
            self.db.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")

    def event_at(self, seq: int) -> Event:
        return next(self.select("seq = ?", seq))

    def events_after(self, seq: int) -> Iterator[Event]:
        return self.select("seq > ?", seq)

    def events_about(self, id: str) -> Iterator[Event]:
        """Yield the events of a goal or of a question."""
        return self.select("seq IN (SELECT seq FROM events_by_id WHERE id = ?)", id)

    def seq_at(self, moment: datetime) -> int:
        """Return the last seq as of a moment. The clock may have gone back, so any later event ends the search."""
        later = self.db.execute("SELECT seq FROM events WHERE at > ? ORDER BY seq LIMIT 1", (iso(moment),)).fetchone()
        return int(later[0]) - 1 if later else self.head().seq

    def home_events(self, kind: type[P], after_seq: int = 0, *, newest_first: bool = False) -> Iterator[Event[P]]:
        """Yield the events of this kind that belong to no assignment."""
        order = "seq DESC" if newest_first else "seq"
        found = self.select("stream IS NULL AND kind = ? AND seq > ?", kind.kind, after_seq, order=order)
        return cast(Iterator[Event[P]], found)

    def home_events_before(self, kind: type[P], seq: int) -> Iterator[Event[P]]:
        """Yield the earlier events of this kind that belong to no assignment, the newest first."""
        found = self.select("stream IS NULL AND kind = ? AND seq < ?", kind.kind, seq, order="seq DESC")
        return cast(Iterator[Event[P]], found)

    def latest(self, kind: type[P]) -> Event[P] | None:
        """Return the newest event of this kind that belongs to no assignment, if any."""
        return next(self.home_events(kind, newest_first=True), None)

    def mark(self, name: str) -> str | None:
        """Return a stored bookmark, such as the time of the last tick. Marks are not part of the history."""
        row = self.db.execute("SELECT value FROM marks WHERE name = ?", (name,)).fetchone()
        return str(row[0]) if row else None

    def marks_under(self, prefix: str) -> dict[str, str]:
        """Return the marks whose names start with `prefix`, by the rest of the name."""
        rows = self.db.execute(
            "SELECT name, value FROM marks WHERE name BETWEEN ? AND ? ORDER BY name", (prefix, f"{prefix}~")
        )
        return {name.removeprefix(prefix): value for name, value in rows}

    def delete_mark(self, name: str) -> None:
        self.db.execute("DELETE FROM marks WHERE name = ?", (name,))

    def set_mark(self, name: str, value: object) -> None:
        self.db.execute("INSERT OR REPLACE INTO marks VALUES (?, ?)", (name, str(value)))


def refusal_for_sqlite(path: Path, error: sqlite3.Error) -> Refusal:
    if cause := outside_cause(str(path)):
        return cause
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN):
        space = os.statvfs(path.parent)
        if code == sqlite3.SQLITE_FULL or space.f_bavail * space.f_frsize < 1 << 20:
            return Refusal("disk_full", f"Could not write to {path}: the disk is full. Free some space and try again.")
        return Refusal("io_error", f"Could not use {path}: {error}. Check its permissions and the disk's space.")
    if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM):
        return Refusal("not_permitted", f"Could not write to {path}: it is read-only or not yours.")
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return Refusal("busy", f"Another program is holding {path}. Close it and try again.")
    return Refusal("journal_damaged", f"{path} is damaged ({error}).", command_hint=_WHEN_DAMAGED)
