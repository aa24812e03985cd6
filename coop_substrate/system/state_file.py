"""Read and write the small JSON files of state. Each has a version, and a newer one is refused."""

import json
from collections.abc import Callable, Mapping

from coop_substrate.formats.errors import Refusal
from coop_substrate.system.files import read_note, write_atomic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def newer_state(path: str, found: int, known: int) -> Refusal:
    return Refusal(
        "state_newer",
        f"{path} is in format {found}, written by a newer Quartermaster; this one reads up to {known}. "
        "It was not touched. Upgrade Quartermaster.",
    )


class StateFormat:
    """One kind of state file: a JSON object with a `version`. A file that has none is of version 1."""

    def __init__(self, *migrations: "Callable[[dict[str, Any]], dict[str, Any]]") -> None:
        """The first migration takes version 1 to 2, and so on. A released one is never edited."""
        self._migrations = migrations
        self.version = len(migrations) + 1

    def read(self, path: str) -> "dict[str, Any] | None":
        """Return the file's fields as today's version has them. None if it is missing or empty."""
        if not (text := read_note(path)):
            return None
        try:
            return self.upgrade(json.loads(text), path)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise Refusal("state_damaged", f"{path} is damaged. It holds no history, so delete it.") from None

    def upgrade(self, stored: "dict[str, Any]", path: str) -> "dict[str, Any]":
        """Return stored fields as today's version has them, without the `version`."""
        fields = {name: value for name, value in stored.items() if name != "version"}
        if (version := stored.get("version", 1)) > self.version:
            raise newer_state(path, version, self.version)
        for migrate in self._migrations[version - 1 :]:
            fields = migrate(fields)
        return fields

    def stamp(self, fields: Mapping[str, object]) -> dict[str, object]:
        """Return the fields with today's `version`, ready to be stored."""
        return {"version": self.version, **fields}

    def write(self, path: str, fields: Mapping[str, object], *, durable: bool = True) -> None:
        write_atomic(path, json.dumps(self.stamp(fields)), durable=durable)
