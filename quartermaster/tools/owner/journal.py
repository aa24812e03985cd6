"""The actions on the journal file: back it up, and rebuild its indexes.

Neither changes an event, and an agent that can run `qm` can read the file already, so it may ask for them too.
"""

import os
from pathlib import Path
from typing import Literal

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.text import counted
from quartermaster.audit.reindex import reindex
from quartermaster.journal.backup import backup
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import FilePath, ToolArguments
from quartermaster.tools.principal import ON_HOST, Role

_OWNER_AND_AGENTS = frozenset({Role.OWNER, Role.AGENT})


class BackupArguments(ToolArguments):
    file: FilePath = Field(description="A file that does not exist yet.")


class ReindexResult(TypedDict):
    ok: Literal[True]
    events: int


class BackupResult(ReindexResult):
    file: str
    head: str


def _describe_backup(context: Context, arguments: BackupArguments, result: BackupResult) -> str:
    return f"Copied {counted(result['events'], 'event')} to {arguments.file}.\nHead {result['head']}"


@action(_describe_backup, who=_OWNER_AND_AGENTS, via=ON_HOST, journal_only=True)  # It writes a file at any path.
def journal_backup(context: Context, arguments: BackupArguments) -> BackupResult:
    """Copy the journal. It is safe while `qm up` runs."""
    target = Path(context.folder, os.path.expanduser(arguments.file)).absolute()
    head = backup(context.journal, target)
    return {"ok": True, "file": str(target), "head": str(head), "events": head.seq}


def _describe_reindex(context: Context, arguments: ToolArguments, result: ReindexResult) -> str:
    return f"Rebuilt the indexes from {counted(result['events'], 'event')}."


@action(_describe_reindex, who=_OWNER_AND_AGENTS, journal_only=True)
def journal_reindex(context: Context, arguments: ToolArguments) -> ReindexResult:
    """Rebuild the indexes from the events, which are not touched."""
    journal = context.journal
    with journal.reading():
        total = journal.head().seq
    with context.progress_bar("Reindexing", total) as update:
        return {"ok": True, "events": reindex(journal, update)}
