"""Edit one of a CLI's settings files, in JSON or TOML, so that no other setting in it changes.

Each edit is made on plain data, which says what the file must come to mean. A text is written only if it reads back
as that, since tomlkit can put a new table's header in among dotted keys, and so move the keys that follow.
"""

import codecs
import json
import os
import re
import tomllib
from collections.abc import Callable, MutableMapping, Sequence
from contextlib import suppress
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.system.files import read_plain
from coop_substrate.system.toml_file import read_edited

_BOM = "\ufeff"
NewTable = Callable[[], Any]


class SettingsFile:
    """A settings file, being edited in memory. Its text is None where there is no such file."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.before = read_edited(path) if os.path.exists(path) else None
        opening = b"" if self.before is None else read_plain(os.path.realpath(path), 3)
        if opening.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise Refusal("bad_config", f"{path} is in UTF-16. Save it as UTF-8 first; nothing was changed.")
        if opening == codecs.BOM_UTF8:
            self.before = f"{_BOM}{self.before}"
        self._is_toml = path.endswith(".toml")
        self._start = self._original = self.before
        self._edits: list[Callable[[Any, NewTable], object]] = []
        try:
            self._settings = self._parse(self.before)
        except (ValueError, RecursionError) as error:
            raise Refusal("bad_config", f"{path} can't be read: {error}. Fix it first; nothing was changed.") from None

    def recall(self, original: str | None, added: Sequence[Sequence[Any]]) -> None:
        """Note the text that the file had before an earlier attachment, and the arguments of that one's `add` calls.

        If the file is just as an earlier release wrote it, with settings moved by mistake, they are put back.
        """
        self._original = original
        replay = [self._adding(*addition) for addition in added]
        with suppress(Refusal):
            if self._is_toml and self._write(original, replay, dict) == self.before:
                self._start, self._settings, self._edits = original, self._parse(original), [*replay]
                for edit in replay:
                    edit(self._settings, dict)

    def add(self, keys: list[str], how: str, value: object) -> bool:
        """Set or append a value. Returns False if it was there already, and so is the owner's to keep."""
        self._edits.append(edit := self._adding(keys, how, value))
        return edit(self._settings, dict)

    def _adding(self, keys: list[str], how: str, value: object) -> Callable[[Any, NewTable], bool]:
        def edit(table: Any, new_table: NewTable) -> bool:
            for key in keys[:-1]:
                if isinstance(table, MutableMapping):
                    table.setdefault(key, new_table())
                    table = table[key]
            present = table.get(keys[-1]) if isinstance(table, MutableMapping) else False
            if present is None:
                table[keys[-1]] = [value] if how == "append" else value
            elif how == "append" and isinstance(present, list):
                if value in present:
                    return False
                present.append(value)
            elif present != value:
                other = " Another agent is attached there; detach it, or use another --dir."
                reason = f"{self.path}: {'.'.join(keys)} is in the way. Nothing was changed."
                raise Refusal("bad_config", reason + (other if keys[-1].startswith("COOP_") else ""))
            return bool(present != value)

        return edit

    def remove(self, keys: list[str], how: str, value: object) -> None:
        """Undo an `add`. A list or a table that this leaves empty goes too, unless the owner had it before."""
        original = self._parse(self._original)

        def edit(tree: Any, new_table: NewTable) -> None:
            with suppress(KeyError, TypeError, ValueError, AttributeError):  # The owner has taken it out by hand.
                tables, theirs = [tree], [original]
                for key in keys[:-1]:
                    tables.append(tables[-1][key])
                    theirs.append(theirs[-1].get(key) or {})
                if how == "append":
                    tables[-1][keys[-1]].remove(value)
                elif tables[-1][keys[-1]] == value:
                    del tables[-1][keys[-1]]
                for table, had, key in reversed(list(zip(tables, theirs, keys, strict=True))):
                    if key in table and table[key] in ({}, []) and key not in had:
                        del table[key]

        self._edits.append(edit)
        edit(self._settings, dict)

    def after(self) -> str | None:
        """Return the file's text after the edits. Raises Refusal if they can't be written without changing more.

        A file whose settings are back to what they were before we attached gets its exact bytes back, or is removed
        if it did not exist then, unless the owner has since written a comment in it.
        """
        if self._means_the_settings(self.before):
            return self.before
        if self._means_the_settings(self._original) and self._comments(self.before) <= self._comments(self._original):
            return self._original
        from tomlkit import inline_table

        for new_table in (dict, inline_table):
            if self._means_the_settings(text := self._write(self._start, self._edits, new_table)):
                return text
        raise Refusal(
            "bad_config",
            f"{self.path} can't be edited without changing another setting in it. Nothing was changed. "
            "Write its tables under [headers], each in one place, and try again.",
        )

    def _parse(self, text: str | None) -> Any:
        text = (text or "").lstrip(_BOM)
        return tomllib.loads(text) if self._is_toml else json.loads(text.strip() or "{}")

    def _means_the_settings(self, text: str | None) -> bool:
        try:
            found, wanted = (
                json.dumps(tree, default=str, sort_keys=True) for tree in (self._parse(text), self._settings)
            )
        except ValueError:
            return False
        return found == wanted

    def _comments(self, text: str | None) -> set[str]:
        """Return a TOML text's comments. A `#` in a string counts too, unless a quote follows it on its line."""
        found = re.findall(r'(?m)^[ \t]*#.*$|#[^"\n]*$', text or "") if self._is_toml else ()
        return {comment.strip() for comment in found}

    def _write(self, text: str | None, edits: Sequence[Callable[[Any, NewTable], object]], new_table: NewTable) -> str:
        """Return the text with these edits made. It is empty if tomlkit can't make them."""
        import tomlkit
        from tomlkit.exceptions import TOMLKitError

        if self._is_toml:
            try:
                document = tomlkit.parse((text or "").lstrip(_BOM).replace("\r\n", "\n"))
                for edit in edits:
                    edit(document, new_table)
            except (TOMLKitError, ValueError):
                return ""
            edited = document.as_string()
        else:
            edited = json.dumps(self._settings, indent=2, ensure_ascii=False) + "\n"
        edited = edited.encode(errors="backslashreplace").decode()  # Half a surrogate pair goes back to an escape.
        return edited.replace("\n", "\r\n") if "\r\n" in (text or "") else edited
