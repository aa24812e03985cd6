"""Back up a journal while it is in use, and before it is upgraded."""

import os
import sqlite3
from pathlib import Path

from coop_substrate.formats.errors import Refusal, refusal_for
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


def backup_before_upgrade(journal: Journal, old_format: int) -> Path:
    """Copy a journal that is about to be migrated to a file beside it, and return that file.

    The caller holds the journal's lock. The file is named by the journal's head, so a retry after a crash keeps the
    first copy, and a copy of another history is never replaced.
    """
    path = journal.path
    target = path.with_name(f"{path.name}.format-{old_format}-{journal.head().hash[:8]}")
    try:
        for draft in path.parent.glob(f"{path.name}.format-*.tmp*"):  # Left by a crash.
            remove(str(draft))
        if not target.is_file():
            backup(journal, target)
    except (Refusal, OSError) as error:
        cause = refusal_for(error)
        raise Refusal(
            cause.code, f"The journal was not upgraded, because it could not be backed up first. {cause.reason}"
        ) from None
    return target
