"""Checkpoints as files: reading one, finding those in a folder, and the names that a home gives its own."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.names import listed
from coop_substrate.formats.text import one_line
from coop_substrate.system.files import decode, write_atomic
from quartermaster.checkpoints.note import MOST_KEY_BYTES, MOST_NOTE_BYTES, Checkpoint, Note, VerifierKey

SUFFIX = ".checkpoint"
_OWN_NAME = re.compile(r"([0-9]{6,12})-[0-9]+-[0-9a-f]{8}\.checkpoint")
# The line of an origin of ours, or the start of a signature. Either is enough, since the other may be what is damaged.
_SIGN_OF_A_CHECKPOINT = re.compile(r"quartermaster/[0-9a-f][0-9a-f/]*|\S{1,3} quartermaster/[0-9a-f]{16} \S*")


class Signed(NamedTuple):
    """A checkpoint, its signed note and its file."""

    checkpoint: Checkpoint
    note: Note
    path: Path

    @property
    def text(self) -> str:
        return str(self.note)

    @classmethod
    def parse(cls, content: str | bytes, path: Path) -> "Signed":
        """Parse the content of the file at `path`, without checking who signed it."""
        note = Note.parse(content, f"the checkpoint {one_line(str(path), 300)}")
        return cls(Checkpoint.of(note), note, path)


def _start_of(path: Path, most_bytes: int) -> bytes:
    """Read a file or a pipe up to one byte past a limit, so that its parser can tell that it is too large."""
    try:
        with path.open("rb") as file:
            return file.read(most_bytes + 1)
    except OSError as error:
        raise refusal_for(error, f"read {path}") from None


def read(path: Path) -> Signed:
    return Signed.parse(_start_of(path, MOST_NOTE_BYTES), path)


def _is_checkpoint(path: Path) -> bool:
    try:
        read(path)
    except Refusal:
        return False
    return True


def write_copy(text: str, path: Path) -> None:
    """Write a checkpoint to a file of the owner's choice. Refuse to overwrite anything but another checkpoint."""
    try:
        if os.path.lexists(path) and not (path.is_file() and (not path.stat().st_size or _is_checkpoint(path))):
            raise Refusal("file_exists", f"{path} exists and is not a checkpoint, so it was left. Choose another name.")
        write_atomic(str(path.resolve()), text)
    except OSError as error:
        raise refusal_for(error, f"write {path}") from None


def read_key(given: str) -> VerifierKey:
    """Parse a public key that is given as its text, or as the path of a file that holds it."""
    if os.path.exists(given):
        return VerifierKey.parse(decode(_start_of(Path(given), 4 * MOST_KEY_BYTES)))
    if given.strip() and "+" not in given:
        hint = "`qm journal key` prints the public key, as NAME+HEXID+BASE64."
        raise Refusal("bad_key", "What was given as the key is neither a key nor a file.", command_hint=hint)
    return VerifierKey.parse(given)


def find(path: Path) -> tuple[list[Signed], list[str]]:
    """Read a checkpoint, or those under a folder. Return them, and the names of the files that were passed over.

    A file counts if it is named or looks like a checkpoint, and is refused if it then can't be read as one.
    """
    if not path.is_dir():
        return [read(path)], []
    found, others = [], []
    for file in _files_under(path):
        is_named_so = file.name.lower().endswith(SUFFIX)
        if is_named_so and not file.is_file():
            raise Refusal("bad_checkpoint", f"{file} is named as a checkpoint, but is not a file. Get a fresh copy.")
        if is_named_so or (file.is_file() and _looks_like_one(file)):
            found.append(read(file))
        else:
            others.append(one_line(str(file.relative_to(path)), 200))
    if not found:
        what = f"{path} holds no checkpoint{f', only {listed(others)}' if others else ''}, so nothing was verified."
        raise Refusal("no_checkpoint", what, command_hint="`qm journal checkpoint --out FILE` writes one.")
    return found, others


def _looks_like_one(file: Path) -> bool:
    lines = decode(_start_of(file, MOST_NOTE_BYTES)).splitlines()
    return any(_SIGN_OF_A_CHECKPOINT.fullmatch(line.strip()) for line in lines)


def _files_under(folder: Path) -> Iterator[Path]:
    """Yield all that is under a folder, but what is hidden. A link to a folder is yielded, not followed."""
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    except OSError as error:
        raise refusal_for(error, f"read {folder}") from None
    for entry in entries:
        yield from _files_under(entry) if entry.is_dir() and not entry.is_symlink() else [entry]


def own_name(number: int, checkpoint: Checkpoint) -> str:
    """Name a home's `number`th checkpoint. The root is in it, so that no copy overwrites one that contradicts it."""
    return f"{number:06}-{checkpoint.size}-{checkpoint.root[:4].hex()}{SUFFIX}"


def number_of(name: str) -> int:
    """Return the number in the name of a home's checkpoint, or 0 for any other name."""
    return int(match[1]) if (match := _OWN_NAME.fullmatch(name)) else 0


def own_names(folder: Path) -> list[str]:
    """List the checkpoints in a home's folder, in the order that they were signed."""
    try:
        return sorted(filter(number_of, os.listdir(folder)), key=number_of)
    except FileNotFoundError:
        return []
