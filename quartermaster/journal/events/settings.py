"""The events about a home's settings files."""

from typing import Any

from quartermaster.journal.events.base import Payload, Record

WITHHELD = "(not recorded)"


class SettingChange(Record):
    """One key of a settings file, from what to what. None is unset, and what may be a secret is left out."""

    file: str  # From the home.
    key: str  # Dotted, as in TOML.
    old: Any = None
    new: Any = None


class WithChanges(Payload):
    changes: tuple[SettingChange, ...] = ()  # Formats before 6 lack them.

    def searchable(self) -> str:
        return " ".join(change.key for change in self.changes)


class SettingsChanged(WithChanges, kind="settings_changed"):
    """The settings were found to differ from those on record. Who changed them is not known."""

    first: bool = False  # There was nothing to compare with, so it lists every setting as it was found.
