"""Parse the directives, such as `<scratch>`, in an agent's message. Quoted text is ignored. No I/O."""

import re
from dataclasses import dataclass

KINDS = ("scratch", "archive", "role", "lesson", "dispatch", "dot")
_ATTRIBUTE = r"""([\w-]+)\s*=\s*(?:"([^"]*)"|'([^']*)')"""
_OPENING = re.compile(rf"""(?i)<({"|".join(KINDS)})((?:\s+[\w-]+\s*=\s*(?:"[^"]*"|'[^']*'))*)\s*(/?)>""")
_HIDDEN = "\0"


@dataclass(frozen=True)
class Directive:
    """One tag in an agent's message that asks the mesh to do something."""

    kind: str
    attributes: dict[str, str]
    text: str
    source: str  # As it was written.


def _mask_quoted(text: str) -> str:
    """Return `text` at the same length, with code fences, code spans and quoted lines masked out."""
    lines, fence = [], ""
    for line in text.split("\n"):
        mark = re.match(r"\s*(?:(?:[-*+]|\d+[.)])\s+)?(`{3,}(?=[^`]*$)|~{3,})(.*)", line)
        if fence and mark and mark[1].startswith(fence) and re.match(r"\s*(?:$|</)", mark[2]):
            # A directive's closing tag may follow the fence that ends its text.
            fence, line = "", _HIDDEN * mark.end(1) + mark[2]
        elif fence or mark or re.match(r"\s*(?:(?:[-*+]|\d+[.)])\s+)?>", line):
            fence, line = fence or (mark[1] if mark else ""), _HIDDEN * len(line)
        else:
            line = re.sub(r"(?<!`)(`{1,8})(?!`).{1,2000}?(?<!`)\1(?!`)", lambda span: _HIDDEN * len(span[0]), line)
        lines.append(line)
    return "\n".join(lines)


def split(text: str) -> tuple[str, list[Directive]]:
    """Return the text without its directives, and the directives.

    A directive inside another counts only as the outer one's text.
    """
    visible, found, kept = _mask_quoted(text), [], []
    unclosed: set[str] = set()
    done = position = 0
    while opening := _OPENING.search(visible, position):
        kind, position = opening[1].lower(), opening.end()
        inner = ""
        if not opening[3]:
            closing = None if kind in unclosed else re.compile(rf"(?i)</{kind}\s*>").search(visible, position)
            if closing:
                inner, position = text[position : closing.start()], closing.end()
            else:
                unclosed.add(kind)
                if kind != "dot" or not opening[2]:
                    continue
        pairs = re.findall(_ATTRIBUTE, text[opening.start(2) : opening.end(2)])
        attributes = {name.lower(): double or single for name, double, single in pairs}
        found.append(Directive(kind, attributes, inner.strip(), text[opening.start() : position]))
        before = text[done : opening.start()]
        alone = text[opening.start() - 1 : opening.start()] in ("", "\n") and text.startswith("\n", position)
        kept.append(before)
        done = position + alone
    return ("".join(kept) + text[done:]).strip() if found else text, found


def closing_arrow(text: str) -> tuple[str, str]:
    """Split off a final `→ NAME` line, returning the text above it and the name.

    A quoted or fenced arrow does not count.
    """
    text = text.rstrip()
    last = _mask_quoted(text).rpartition("\n")[2]
    if arrow := re.fullmatch(r"\s*\**(?:→|->)\s*([\w-]+)\.?\**", last):
        return text[: -len(last)].rstrip(), arrow[1]
    return text, ""
