"""Edit the named tables of coop.toml, such as [members.NICK], and keep the owner's comments."""

import re
from collections.abc import Mapping
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.members import parse_roster
from coop_substrate.roster.paths import Root
from coop_substrate.system import toml_file


def change_table(table: Any, changes: Mapping[str, object], readers: Mapping[str, toml_file.Reader]) -> None:
    """Validate `changes` and write them to a table. An empty value removes its setting."""
    for key, value in changes.items():
        if value is False or value in ("", []):
            table.pop(key, None)
            continue
        try:
            readers[key](value)
        except ValueError as error:
            raise Refusal("bad_setting", f"{key}: {error} Nothing was changed.") from None
        table[key] = value


def add_table(document: Any, section: str, name: str) -> Any:
    """Add the empty table [section.name] to a document, in the style of its neighbours, and return it."""
    import tomlkit

    tables = document.setdefault(section, tomlkit.table(is_super_table=True))
    tables[name] = tomlkit.inline_table() if isinstance(tables, tomlkit.items.InlineTable) else tomlkit.table()
    return tables[name]


def remove_table(root: Root, section: str, name: str) -> None:
    """Remove [section.name] from coop.toml, if it is there."""
    # tomlkit counts a comment above the next table as part of this one. So the table is emptied, not deleted.
    heading = rf"""(?im)^[ \t]*\[\s*{section}\s*\.\s*["']?{re.escape(name)}["']?\s*\].*\n?"""
    with toml_file.editing(root.config, parse_roster, lambda text: re.sub(heading, "", text)) as document:
        tables: Any = document.get(section, {})
        if re.search(heading, document.as_string()):
            for key in list(tables[name]):
                del tables[name][key]
        else:
            tables.pop(name, None)
