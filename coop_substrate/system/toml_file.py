"""Read, validate and edit TOML files that people also edit by hand."""

import os
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.names import check_name, listed, nearest
from coop_substrate.formats.times import parse_duration
from coop_substrate.system.files import Lock, decode, write_atomic
from coop_substrate.system.state_file import newer_state

if TYPE_CHECKING:
    from tomlkit import TOMLDocument

# A reader turns a TOML value into a setting, or raises ValueError or Refusal saying what it wanted.
Reader = Callable[[Any], Any]


def read_edited(path: str) -> str:
    """Read a hand-edited text file. Raise a Refusal that says where, if it is missing or is not text."""
    try:
        with open(path, "rb") as file:
            return decode(file.read(), "strict")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise Refusal("bad_config", f"{path}, line {line}, is not UTF-8. Save the file as UTF-8.") from None
    except FileNotFoundError:
        raise Refusal("bad_config", f"{path} is missing.", command_hint="Restore it, or run `qm init`.") from None
    except OSError as error:
        raise refusal_for(error, f"read {path}") from None


def parse_toml(path: str, source: str) -> dict[str, Any]:
    try:
        return tomllib.loads(source)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Refusal("bad_config", f"{path} is not valid TOML: {error}.") from None


def parse_versioned(path: str, source: str, known: int = 1) -> dict[str, Any]:
    """Parse a settings file, and return its top table without the optional `version`, which is 1 by default.

    A version above `known` is refused before any other key is looked at, since that file may have new ones.
    """
    table = parse_toml(path, source)
    try:
        version = count(table.pop("version", 1))
    except ValueError as error:
        raise Refusal("bad_config", f"{path}: version: {error}") from None
    if version > known:
        raise newer_state(path, version, known)
    return table


def read_table(path: str, where: str, table: object, readers: Mapping[str, Reader]) -> dict[str, Any]:
    """Validate a table and convert each value with its reader.

    A refusal names the file, the key and the nearest valid spelling.
    """
    if not isinstance(table, dict):
        raise Refusal("bad_config", f"{path}: {where} should be a table, headed [{where}].")
    settings = {}
    for key, value in table.items():
        full_key = f"{where}.{key}" if where else key
        if key not in readers:
            hint = nearest(key, readers) or f" Settings here: {listed(readers)}."
            raise Refusal("bad_config", f'{path}: there is no setting "{full_key}".{hint}')
        try:
            settings[key] = readers[key](value)
        except (ValueError, Refusal) as error:
            if isinstance(error, Refusal) and error.code == "bad_config":
                raise
            raise Refusal("bad_config", f"{path}: {full_key}: {error}") from None
    return settings


@contextmanager
def editing(
    path: str, check: Callable[[str, str], object], finish: Callable[[str], str] = str
) -> "Iterator[TOMLDocument]":
    """Yield a TOML document to change, then save it with its comments kept.

    It is saved only if `check(path, new_text)` does not refuse. `finish` may rewrite the text before that.
    """
    import tomlkit

    folder, file_name = os.path.split(path)
    with Lock(os.path.join(folder, f".{file_name}.lock")):
        source = read_edited(path)
        parse_toml(path, source)
        document = tomlkit.parse(source.replace("\r\n", "\n"))
        yield document
        changed = finish(document.as_string()).replace("\n", "\r\n" if "\r\n" in source else "\n")
        check(path, changed)
        if changed != source:
            write_atomic(os.path.realpath(path), changed, mode=os.stat(path).st_mode & 0o777)


def text(value: object) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise ValueError(f"{value!r} should be text in quotes.")
    return value


def name(value: object) -> str:
    return check_name(text(value), "a member or a room")


def flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"{value!r} should be true or false, without quotes.")
    return value


def count(value: object) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or value < 1:
        raise ValueError(f"{value!r} should be a whole number from 1 up, without quotes.")
    return value


def amount(value: object) -> float:
    if not isinstance(value, int | float) or isinstance(value, bool) or not value > 0:
        raise ValueError(f"{value!r} should be a number above 0, without quotes.")
    return value


def duration(value: object) -> timedelta:
    return parse_duration(str(value))


def terms(value: object) -> tuple[str, ...]:
    """Read a list of strings, or one comma-separated string."""
    parts = value if isinstance(value, list) else text(value).split(",")
    return tuple(filter(None, (text(part).strip() for part in parts)))


def texts(value: object) -> tuple[str, ...]:
    """Read a list of strings, or a single string, which is not split at commas."""
    return terms(value if isinstance(value, list) else [value])


def one_of(*choices: str) -> Reader:
    """Make a reader that accepts any of `choices`, ignoring case."""

    def read(value: object) -> str:
        if text(value).lower() not in choices:
            raise ValueError(f'"{value}" is not one of: {", ".join(choices)}.{nearest(text(value), choices)}')
        return text(value).lower()

    return read


def as_is(value: object) -> object:
    """Return a value unchecked. For a nested table, which its own `read_table` call checks."""
    return value
