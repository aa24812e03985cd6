"""Read and write the small JSON files of state. Each has a version, and a newer one is refused."""

import json

from coop_substrate.formats.errors import Refusal
from coop_substrate.system.files import read_note, write_atomic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

NUMBER = (int, float)
_DELETE_IT = "It holds no history, so delete it."


def newer_state(path: str, found: int, known: int) -> Refusal:
    return Refusal(
        "state_newer",
        f"{path} is in format {found}, written by a newer Quartermaster; this one reads up to {known}. "
        "It was not touched. Upgrade Quartermaster.",
    )


def damaged_state(path: str, remedy: str = _DELETE_IT) -> Refusal:
    return Refusal("state_damaged", f"{path} is damaged. {remedy}")


class StateFormat:
    """One kind of state file: a JSON object with a `version`. A file that has none is of version 1."""

    def __init__(
        self,
        *migrations: "Callable[[dict[str, Any]], dict[str, Any]]",
        required: "Mapping[str, type | tuple[type, ...]] | None" = None,
        optional: "Mapping[str, type | tuple[type, ...]] | None" = None,
        unversioned: "Callable[[str], dict[str, Any]] | None" = None,
        remedy: str = _DELETE_IT,
    ) -> None:
        """Declare a format. The first migration takes version 1 to 2, and so on. A released one is never edited.

        `required` and `optional` give the types of today's fields. With either, any other key is passed over.
        `unversioned` turns the text of a file that had another shape before it had a version into version 1's fields.
        `remedy` tells the owner what to do about a damaged file.
        """
        self._migrations = migrations
        self._required = required or {}
        self._types = {**self._required, **(optional or {})}
        self._unversioned = unversioned
        self._remedy = remedy
        self.version = len(migrations) + 1

    def read(self, path: str) -> "dict[str, Any] | None":
        """Return the file's fields as today's version has them. None if it is missing or empty."""
        return self.parse(text, path) if (text := read_note(path)) else None

    def read_unless_damaged(self, path: str) -> "dict[str, Any] | None":
        """Read as `read` does, but take a damaged file for a missing one.

        This is for a file that is written without fsync, which a power cut can tear and its next write repairs.
        """
        try:
            return self.read(path)
        except Refusal as refusal:
            if refusal.code != "state_damaged":
                raise
        return None

    def parse(self, text: str | bytes, path: str) -> "dict[str, Any]":
        """Return the fields in a file's content. Refuse with `state_newer` or `state_damaged`."""
        try:
            if self._unversioned and isinstance(text, str) and not _has_version(text):
                return self.upgrade(self._unversioned(text), path)
            return self.upgrade(json.loads(text), path)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise self.damaged(path) from None

    def upgrade(self, stored: "dict[str, Any]", path: str) -> "dict[str, Any]":
        """Return stored fields as today's version has them, without the `version`."""
        fields = {name: value for name, value in stored.items() if name != "version"}
        if type(version := stored.get("version", 1)) is not int or version < 1:
            raise self.damaged(path)
        if version > self.version:
            raise newer_state(path, version, self.version)
        for migrate in self._migrations[version - 1 :]:
            fields = migrate(fields)
        if not self._types:
            return fields
        known = {name: value for name, value in fields.items() if name in self._types}
        if self._required.keys() - known or not all(isinstance(known[name], self._types[name]) for name in known):
            raise self.damaged(path)
        return known

    def damaged(self, path: str) -> Refusal:
        """Build the refusal for a file of this kind whose content makes no sense."""
        return damaged_state(path, self._remedy)

    def stamp(self, fields: "Mapping[str, object]") -> dict[str, object]:
        """Return the fields with today's `version`, ready to be stored."""
        return {"version": self.version, **fields}

    def write(self, path: str, fields: "Mapping[str, object]", *, durable: bool = True, mode: int = 0o644) -> None:
        write_atomic(path, json.dumps(self.stamp(fields)), durable=durable, mode=mode)


def _has_version(text: str) -> bool:
    try:
        stored = json.loads(text)
    except ValueError:
        return False
    return isinstance(stored, dict) and isinstance(stored.get("version"), int)
