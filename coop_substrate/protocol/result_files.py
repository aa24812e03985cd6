"""Format and parse the list of files that ends an agent's reply, where the line's stamp covers it. Pure.

[a-7] done: the report is attached
/files [{"name": "report.pdf", "sha256": "9f86...", "bytes": 48213}]
"""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

MOST_FILES = 20
MOST_BYTES = 50_000_000  # Of all the files of one reply.
FILES_MARK = "\n/files ["


class ResultFile(NamedTuple):
    name: str
    sha256: str
    bytes: int


def is_file_name(name: str) -> bool:
    """Return whether `name` is one printable part of a path, which can name nothing outside its folder."""
    return name.isprintable() and name not in ("", ".", "..") and "/" not in name and len(name.encode()) <= 255


def with_files(body: str, files: Sequence[ResultFile] = ()) -> str:
    """Add the list of files to a reply's text. A text that only looks as if it ended in one gets an empty list."""
    if not files and split_files(body)[0] == body:
        return body
    return f"{body}\n/files {json.dumps([file._asdict() for file in files], ensure_ascii=False)}"


def split_files(body: str) -> tuple[str, list[ResultFile]]:
    """Split a reply's text from its list of files. A malformed list is just text."""
    text, mark, rest = body.rpartition(FILES_MARK)
    try:
        files = [ResultFile(*map(entry.get, ResultFile._fields)) for entry in json.loads(f"[{rest}" if mark else "")]
    except (ValueError, AttributeError, RecursionError):
        return body, []
    return (text, files) if len(files) <= MOST_FILES and all(map(_is_well_formed, files)) else (body, [])


def _is_well_formed(file: ResultFile) -> bool:
    if tuple(map(type, file)) != (str, str, int):
        return False
    return is_file_name(file.name) and bool(re.fullmatch("[0-9a-f]{64}", file.sha256)) and 0 <= file.bytes <= MOST_BYTES
