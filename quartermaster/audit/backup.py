"""Back up a journal while it is in use, and rebuild its indexes."""

import os
import sqlite3
from collections.abc import Callable
from pathlib import Path

from coop_substrate.formats.errors import Refusal
from coop_substrate.system.files import open_plain, remove, sync_folder
from quartermaster.journal.chain import Anchor
from quartermaster.journal.store import Journal, refusal_for_sqlite


def backup(journal: Journal, target: Path) -> Anchor:
    """Copy one consistent state of the journal to a new file, and return that state's head."""
    if os.path.lexists(target):
        raise Refusal("file_exists", f"{target} exists, and a backup never overwrites. Choose another name.")
    if not target.parent.is_dir():
        raise Refusal("io_error", f"There is no folder {target.parent} to put the backup in.")
    draft = f"{target}.{os.urandom(4).hex()}.tmp"
    os.close(open_plain(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
    try:
        with journal.reading():
            head = journal.head()
            try:
                journal.copy_to(draft)
            except sqlite3.OperationalError as error:
                raise refusal_for_sqlite(target, error) from None
        os.rename(draft, target)
        sync_folder(str(target.parent))
    finally:
        for leftover in (draft, f"{draft}-journal"):
            remove(leftover)
    return head


def reindex(journal: Journal, progress: Callable[[int], None] | None = None) -> int:
    """Rebuild every index, view and guard from the events, which are not touched. Returns their number."""
    with journal.writing():
        journal.restore_guards()
        return journal.rebuild_indexes(progress)
