"""List the files of an assignment's result, and save them in a folder of the owner's."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NotRequired

from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import counted
from coop_substrate.protocol.result_files import ResultFile
from coop_substrate.rooms import result_files
from coop_substrate.roster.paths import Root
from coop_substrate.system.nofollow import Folder
from quartermaster.fold import Assignment


class FileRow(TypedDict):
    name: str
    sha256: str
    bytes: int
    path: NotRequired[str]  # Where it was saved.
    code: NotRequired[str]  # With `reason`, why it was not.
    reason: NotRequired[str]


def list_files(assignment: Assignment) -> list[FileRow]:
    return [{"name": file.name, "sha256": file.sha256, "bytes": file.bytes} for _, file in assignment.files()]


def describe_files(id: str, files: list[FileRow]) -> str:
    """Name a result's files, and say how to fetch them."""
    names = ", ".join(f"{file['name']} ({counted(file['bytes'], 'byte')})" for file in files)
    return f"Files: {names}. To save them: qm result {id} --files DIR"


def save_files(root: Root, assignment: Assignment, target: Path) -> list[FileRow]:
    """Save each file that still has its digest in `target`, making that if need be. The rows say how each went."""
    if not (rows := list_files(assignment)):
        raise Refusal("no_files", f"{assignment.id} has no files. To read its result: qm result {assignment.id}")
    if target.is_symlink():
        real = os.path.realpath(target)
        raise Refusal(
            "bad_file", f"{target} is a link, which is never followed. Nothing was saved. It leads to {real}."
        )
    target.mkdir(parents=True, exist_ok=True)
    with Folder.open(str(target)) as folder:
        for row, (room, file) in zip(rows, assignment.files(), strict=True):
            try:
                _save(folder, file, result_files.load(root, room, file))
                row["path"] = str(target / file.name)
            except Refusal as refusal:
                row["code"], row["reason"] = refusal.code, refusal.reason
    return rows


def _save(folder: Folder, file: ResultFile, content: bytes) -> None:
    """Write a file, unless the same one is there already. Refuse if anything else has its name."""
    if not folder.has(file.name):
        folder.write(file.name, content, replace=False)
        return
    with suppress(OSError):
        if folder.read(file.name, file.bytes) == content:
            return
    raise Refusal("file_exists", f"{os.path.join(folder.path, file.name)} exists and differs, so it was left as it is.")
