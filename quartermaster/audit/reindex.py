"""Rebuild a journal's indexes."""

from collections.abc import Callable

from quartermaster.journal.store import Journal


def reindex(journal: Journal, progress: Callable[[int], None] | None = None) -> int:
    """Rebuild every index, view and guard from the events, which are not touched. Returns their number."""
    with journal.writing():
        journal.restore_guards()
        return journal.rebuild_indexes(progress)
