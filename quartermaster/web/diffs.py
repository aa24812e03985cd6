"""Turn git's patch of one file into numbered, highlighted lines, a page at a time."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import Literal

from typing_extensions import TypedDict

from coop_substrate.formats.text import excerpt, spelled_out
from quartermaster.web.highlight import Tree, highlight

PAGE_LINES = 250
MAX_LINE_CHARACTERS = 5_000

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_SAYS_NOTHING_NEW = ("index ", "--- ", "+++ ", "similarity index ", "rename from ", "rename to ")
_MODES = {"100644": "file", "100755": "executable file", "120000": "symbolic link", "160000": "submodule"}


class Line(TypedDict):
    kind: Literal["added", "removed", "same", "note"]  # A note is git's own, such as the head of a hunk.
    old: int | None
    new: int | None
    text: str
    tree: Tree
    ends_in_cr: bool


class DiffPage(TypedDict):
    lines: list[Line]
    next: int | None  # Where the next page starts.
    has_hidden_characters: bool


def visible(text: str) -> str:
    """Spell out whatever a reviewer could not see, or that would move other text. Tabs stay."""
    return "\t".join(map(spelled_out, text.split("\t"))).replace("\n", "<U+000A>")


def page_of(patch: Iterable[bytes], path: str, start: int = 0) -> DiffPage:
    """Return the lines of `patch` from `start`, highlighted as `path` suggests."""
    lines = list(islice(_parse(patch), start, start + PAGE_LINES + 1))
    page, has_hidden = lines[:PAGE_LINES], False
    for line in page:
        text = excerpt(line["text"], MAX_LINE_CHARACTERS)
        line["text"] = visible(text)
        line["tree"] = [line["text"]]
        has_hidden |= line["text"] != text
    language = re.split("[./]", path)[-1]
    for is_note, run in groupby(page, lambda line: line["kind"] == "note"):
        if not is_note:
            _highlight(list(run), language)
    return {
        "lines": page,
        "next": start + PAGE_LINES if lines[PAGE_LINES:] else None,
        "has_hidden_characters": has_hidden,
    }


def _line(kind: Literal["added", "removed", "same", "note"], old: int | None, new: int | None, text: str) -> Line:
    return {
        "kind": kind,
        "old": old,
        "new": new,
        "text": text.removesuffix("\r"),
        "tree": [],
        "ends_in_cr": text.endswith("\r"),
    }


def _parse(patch: Iterable[bytes]) -> Iterator[Line]:
    old = new = 0
    in_hunk = False
    for number, raw in enumerate(patch):  # Only a line feed ends a line, as for git.
        text = raw.decode(errors="replace").removesuffix("\n")
        if hunk := text.startswith("@@") and _HUNK.match(text):
            old, new, in_hunk = int(hunk[1]), int(hunk[2]), True
            yield _line("note", None, None, text)
        elif text.startswith("diff --git "):
            in_hunk = False
            if number:  # A file has become a link or a folder, so there is a second patch.
                yield _line("note", None, None, text)
        elif not in_hunk or text.startswith("\\"):
            if text and not text.startswith(_SAYS_NOTHING_NEW):
                yield _line("note", None, None, _reworded(text))
        elif text.startswith("+"):
            yield _line("added", None, new, text[1:])
            new += 1
        elif text.startswith("-"):
            yield _line("removed", old, None, text[1:])
            old += 1
        else:
            yield _line("same", old, new, text[1:])
            old, new = old + 1, new + 1


def _reworded(header: str) -> str:
    """Put one of git's headers in plain words. Few readers know what "new file mode 120000" means."""
    if header.startswith("Binary files "):
        return "A binary file, which is not shown"
    found = re.fullmatch(r"(new file|deleted file|old|new) mode (\d+)", header)
    if not (found and found[2] in _MODES):
        return header.removeprefix("\\ ")
    verb = {"new file": "New", "deleted file": "Deleted", "old": "Was:", "new": "Now:"}[found[1]]
    return f"{verb} {_MODES[found[2]]}"


def _highlight(hunk: list[Line], language: str) -> None:
    """Set the lines' trees. Each side is highlighted as one text, so that a string may span lines."""
    has_removed = any(line["kind"] == "removed" for line in hunk)
    for left_out in ("added", "removed") if has_removed else ("removed",):
        side = [line for line in hunk if line["kind"] != left_out]
        trees = _split_lines(highlight("".join(f"{line['text']}\n" for line in side), language))
        for line, tree in zip(side, trees, strict=False):
            line["tree"] = tree


def _split_lines(tree: Tree) -> list[Tree]:
    lines: list[Tree] = [[]]
    for node in tree:
        for number, text in enumerate(str(node if isinstance(node, str) else node["children"][0]).split("\n")):
            if number:
                lines.append([])
            if text:
                lines[-1].append(text if isinstance(node, str) else {**node, "children": [text]})
    return lines
