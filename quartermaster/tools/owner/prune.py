"""The owner's action that frees disk space: it lists what a home can do without and, once confirmed, deletes that."""

from typing import Literal

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.text import counted, format_size
from coop_substrate.formats.times import parse_duration
from quartermaster.disk import prunable
from quartermaster.disk.prunable import PrunableFile
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import Text, ToolArguments
from quartermaster.tools.principal import Via


class Arguments(ToolArguments):
    yes: bool = Field(False, description="Free the files. Without it, they are only listed.")
    older_than: Text | None = Field(None, description="Leave the files that were written within this time, such as 2d.")
    only: list[str] | None = Field(None, description="Leave all files but these, as a preview gave their paths.")


class PrunedFile(TypedDict):
    path: str
    kind: str
    bytes: int
    id: str | None


class PruneResult(TypedDict):
    ok: Literal[True]
    freed: bool  # Otherwise this is a preview.
    bytes: int
    files: list[PrunedFile]


def _summary(result: PruneResult) -> str:
    if not result["files"]:
        return "There is nothing to free. `qm doctor` shows what takes space."
    amount = f"{format_size(result['bytes'])} in {counted(len(result['files']), 'file')}"
    return f"Freed {amount}." if result["freed"] else f"This would free {amount}."


def _result(files: list[PrunableFile], *, freed: bool) -> PruneResult:
    rows: list[PrunedFile] = [
        {"path": file.path, "kind": file.kind.value, "bytes": file.status.st_size, "id": file.id} for file in files
    ]
    return {"ok": True, "freed": freed, "bytes": prunable.total_bytes(files), "files": rows}


# It reads no room and records nothing, so that it works on a full disk.
@action(lambda context, arguments, result: _summary(result), via=frozenset({Via.HOST}), destructive=True)
def prune(context: Context, arguments: Arguments) -> PruneResult:
    """List the files that the home can do without and, with `yes`, free them."""
    overseer = context.overseer
    files = prunable.find(overseer)
    if arguments.older_than is not None:
        written_before = overseer.now().timestamp() - parse_duration(arguments.older_than).total_seconds()
        files = [file for file in files if file.status.st_mtime < written_before]
    if arguments.only is not None:
        confirmed = set(arguments.only)
        files = [file for file in files if file.path in confirmed]
    if not arguments.yes:
        return _result(files, freed=False)
    freed, failures = [], []
    for file in files:
        try:
            if prunable.free(overseer, file):
                freed.append(file)
        except OSError as error:
            failures.append(refusal_for(error, f"free {file.path}"))
    result = _result(freed, freed=True)
    if failures:
        outcome = f"{counted(len(failures), 'file')} could not be freed. {_summary(result) if freed else ''}"
        reason = f"{failures[0].reason} {outcome.strip()}"
        raise Refusal(failures[0].code, reason, bytes=result["bytes"], files=result["files"])
    return result
