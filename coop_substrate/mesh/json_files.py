"""Read and write the mesh's small JSON files.

`read_record` and `write_record` are for agent-chat's formats, which have no version. Our own files have a StateFormat.
"""

import json
import os
from collections.abc import Mapping
from typing import Any

from coop_substrate.formats.times import iso_seconds
from coop_substrate.system import clock
from coop_substrate.system.files import read_note, write_atomic
from coop_substrate.system.state_file import StateFormat


def timestamp() -> str:
    return iso_seconds(clock.now())


def read_record(path: str) -> dict[str, Any]:
    """Read a JSON object from a file. Empty if the file is missing or contains no object."""
    try:
        record = json.loads(read_note(os.path.realpath(path)))
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}


def write_private(path: str, text: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    write_atomic(path, text, mode=0o600)


def write_state(kind: StateFormat, path: str, fields: Mapping[str, object]) -> None:
    """Write one of our own files, with its version."""
    write_record(path, kind.stamp(fields))


def write_record(path: str, record: Mapping[str, object]) -> None:
    write_private(path, json.dumps(record, indent=2) + "\n")
