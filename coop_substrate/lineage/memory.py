"""`homes/NICK/lineage/`: an agent's memory, its diary and who it is. None of it is ever posted in a room."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import one_line, well_formed
from coop_substrate.roster.paths import Root
from coop_substrate.system import clock
from coop_substrate.system.files import decode
from coop_substrate.system.front_matter import Document, slug
from coop_substrate.system.nofollow import Folder

INDEX = "MEMORY.md"
LETTER = "HANDOFF.md"  # From `coop retire` until the heir is made.
MOST_NOTE_CHARACTERS = 100_000
MOST_FILE_BYTES = 10_000_000


class Note(NamedTuple):
    path: str  # From COOP_ROOT.
    text: str
    links: list[str]


def identity_text(lineage: str, generation: int, nick: str) -> str:
    return f"lineage: {lineage}\ngeneration: {generation}\nnick: {nick}\n"


@contextmanager
def open_lineage(root: Root, nick: str) -> Iterator[Folder]:
    """Open and lock the agent's lineage folder, creating whatever is missing from it."""
    with Folder.open(root.home(nick), "lineage", make=True, mode=0o700) as lineage:
        lineage.lock()
        founding = f"# {nick}\n\nThe first of its line, since {clock.now():%Y-%m-%d}.\n"
        for name, text in {
            "identity.txt": identity_text(nick, 1, nick),
            "ancestry.txt": "",
            "LINEAGE.md": founding,
        }.items():
            if not lineage.has(name):
                lineage.write(name, text, durable=False)
        with lineage.below("journal", make=True), lineage.below("memory", make=True) as memory:
            if not memory.has(INDEX):
                memory.write(INDEX, "", durable=False)
        yield lineage


def read_text(folder: Folder, name: str) -> str:
    """Read a text file in `folder`. Empty if there is no such file."""
    with suppress(FileNotFoundError):
        return decode(folder.read(name, MOST_FILE_BYTES)).replace("\r\n", "\n")
    return ""


def check_note(text: str, what: str) -> None:
    if not text.strip():
        raise Refusal("empty_text", f"The {what} is empty. Nothing was written.")
    if len(text) > MOST_NOTE_CHARACTERS:
        raise Refusal("too_long", f"The {what} is over {MOST_NOTE_CHARACTERS:,} characters. Nothing was written.")


def remember(root: Root, nick: str, summary: str, detail: str, name: str | None) -> str:
    """Write a memory, add it to the index, and return its path.

    With a `name`, it replaces that memory. Without one, it overwrites none.
    """
    check_note(summary, "summary")
    check_note(summary + detail, "memory")
    line = one_line(summary, 200)
    with open_lineage(root, nick) as lineage, lineage.below("memory") as memory:
        stem = slug(name or summary, "note")
        file_name = "memory-note.md" if stem == "memory" else f"{stem}.md"  # Some disks would take it for the index.
        file_name = file_name if name else memory.free_name(file_name)
        document = Document()
        document.body = "\n\n".join(filter(None, [summary.strip(), detail.strip()]))
        for key, value in {
            "name": file_name[:-3],
            "description": line,
            "written": f"{clock.now():%Y-%m-%d}",
            "by": nick,
        }.items():
            document.set(key, value)
        memory.write(file_name, str(document))
        entry = f"- [[{file_name[:-3]}]]"
        kept = [old for old in read_text(memory, INDEX).splitlines() if not old.startswith(entry)]
        memory.write(INDEX, "".join(f"{index_line}\n" for index_line in [*kept, f"{entry} {line}"]))
    return f"homes/{nick.lower()}/lineage/memory/{file_name}"


def write_diary(root: Root, nick: str, text: str, heading: str = "") -> str:
    check_note(text, "entry")
    now = clock.now()
    with open_lineage(root, nick) as lineage, lineage.below("journal") as journal:
        earlier = read_text(journal, name := f"{now:%Y-%m-%d}.md") or f"# {now:%Y-%m-%d}\n"
        journal.write(name, f"{earlier.rstrip()}\n\n## {now:%H:%M} UTC, {nick}{heading}\n\n{text.strip()}\n")
    return f"homes/{nick.lower()}/lineage/journal/{name}"


def index(root: Root, nick: str) -> list[str]:
    """Return a line for each memory, oldest first. Empty if there are none, or they can't be read."""
    with suppress(OSError), Folder.open(root.home(nick), "lineage", "memory") as memory:
        return [one_line(line, 300) for line in read_text(memory, INDEX).splitlines() if line.strip()]
    return []


def notes(root: Root, nick: str) -> Iterator[Note]:
    """Yield every memory, and then every day of the diary."""
    for kind in ("memory", "journal"):
        with suppress(FileNotFoundError), Folder.open(root.home(nick), "lineage", kind) as folder:
            for name in (name for name in folder.names(".md") if name != INDEX):
                try:
                    text = Document.decode(folder.read(name, MOST_FILE_BYTES)).body
                except OSError as error:
                    text = f"(This can't be read: {error.strerror}.)"
                path = well_formed(os.path.join("homes", nick.lower(), "lineage", kind, name))
                yield Note(path, text, list(dict.fromkeys(re.findall(r"\[\[([^\[\]\n]{1,80})\]\]", text))))
