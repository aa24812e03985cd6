"""Parse and render a transcript's text. No I/O.

Any body is read back exactly as written, and is never mistaken for structure, by us or by agent-chat.
"""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from coop_substrate.formats.text import one_line, well_formed
from coop_substrate.mesh.topology import NAME

SEPARATOR = "\n\n---\n\n"
_FENCES = ("```", "~~~")
_HEADING = re.compile(r"##\s+([A-Za-z0-9_-]+)\s+—(.*)\(UTC (\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?Z)\)\s*")
_ARROW = re.compile(rf"→\s*({NAME})\s*")
_STRUCTURE = r"(?:##(?:\s|$)|→|```|~~~)"


@dataclass(frozen=True)
class Section:
    """One message in a transcript: a heading, a body, and an arrow to whoever is next."""

    raw: str  # As it stands in the file, without the separator after it.
    author: str  # "unknown" if the heading is not in the usual form. Then there is no `at` either.
    topic: str
    at: str
    body: str
    arrow: str  # Empty if it ends without one.

    @property
    def digest(self) -> str:
        return hashlib.sha256(well_formed(self.raw).encode()).hexdigest()[:16]

    def is_by(self, name: str) -> bool:
        return self.author.lower() == name.lower()

    def as_result(self) -> dict[str, object]:
        return {
            "author": self.author,
            "topic": self.topic,
            "at": self.at or None,
            "body": self.body,
            "next": self.arrow or None,
        }


@dataclass(frozen=True)
class Transcript:
    header: str
    sections: list[Section]

    @property
    def last(self) -> Section | None:
        return self.sections[-1] if self.sections else None


def header(first: str, second: str) -> str:
    return (
        f"# CONVO — {first} ↔ {second}\n\nProtocol: agent-chat\nParticipants: {first}, {second}\n\n"
        "Write here only while CONVO.md.turn names you, and end with an arrow to whoever is next.\n"
        "When nothing more needs saying, point the arrow at parked.\n"
    )


def _escaped(body: str) -> str:
    """Put a backslash before a heading, an arrow, an unclosed fence, and any line that looks escaped already."""
    lines = body.split("\n")
    fences = [number for number, line in enumerate(lines) if line.startswith(_FENCES)]
    paired = set(fences[: len(fences) // 2 * 2])
    return "\n".join(
        "\\" + line if number not in paired and re.match(rf"\\*{_STRUCTURE}", line) else line
        for number, line in enumerate(lines)
    )


def render(author: str, topic: str, at: str, body: str, arrow: str) -> str:
    """Return the text that appending one section adds to the file."""
    topic = one_line(topic, 2_000).replace("(UTC", "( UTC")
    return f"\n---\n\n## {author} — {topic} (UTC {at})\n\n{_escaped(well_formed(body))}\n\n→ {arrow}\n"


def closed(text: str) -> str:
    """Make `text` safe to append to: end its last line, and close any fence that another writer left open."""
    text += "" if text.endswith("\n") else "\n"
    return text + "```\n" * (sum(line.startswith(_FENCES) for line in text.split("\n")) % 2)


def joined(sections: Iterable[Section]) -> str:
    return SEPARATOR.join(section.raw for section in sections) + "\n"


def _trimmed(lines: list[str]) -> list[str]:
    end = len(lines)
    while end and lines[end - 1].strip() in ("", "---"):
        end -= 1
    return lines[:end]


def _section(lines: list[str]) -> Section:
    raw = "\n".join(lines)
    if lines[0].endswith("\r"):
        lines = [line.removesuffix("\r") for line in lines]
    heading, arrow = _HEADING.fullmatch(lines[0]), _ARROW.fullmatch(lines[-1])
    body = "\n".join(lines[1 : -1 if arrow else None]).removeprefix("\n").removesuffix("\n")
    body = re.sub(rf"(?m)^\\(?=\\*{_STRUCTURE})", "", body)
    author, topic, at = heading.groups() if heading else ("unknown", lines[0][3:], "")
    return Section(raw, author, topic.strip(), at, body, arrow[1] if arrow else "")


def parse(text: str) -> Transcript:
    blocks: list[list[str]] = [[]]
    fenced = False
    for line in text.split("\n"):
        fenced ^= line.startswith(_FENCES)
        if not fenced and re.match(r"## \S", line):
            # agent-chat escapes nothing, so a plain heading before the arrow is still part of its author's text.
            above = next((earlier for earlier in reversed(blocks[-1]) if earlier.strip() not in ("", "---")), "")
            if len(blocks) == 1 or _HEADING.fullmatch(line) or _ARROW.fullmatch(above):
                blocks.append([])
        blocks[-1].append(line)
    return Transcript("\n".join(_trimmed(blocks[0])) + "\n", [_section(_trimmed(block)) for block in blocks[1:]])
