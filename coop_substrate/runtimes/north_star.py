"""Extract the gates from the owner's north star, the part of it that every agent is told."""

import os
import re

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.paths import Root
from coop_substrate.system.toml_file import read_edited


def _heading_depth(line: str, following: str) -> int:
    """Return the level of a Markdown heading, or 0 if the line is not one."""
    if hashes := re.match(r" {0,3}(#{1,6})\s", line):
        return len(hashes[1])
    if line.strip() and (underline := re.fullmatch(r"(=|-)\1{2,}\s*", following)):
        return 1 if underline[1] == "=" else 2
    return 0


def gates(root: Root) -> str:
    """Return the section with "gates" in its heading, or "" if there is no north star or no such section."""
    path = os.path.join(os.path.dirname(root.path), "northstar.md")
    if not os.path.exists(path):
        return ""
    try:
        lines = read_edited(path).splitlines() or [""]
    except Refusal as refusal:
        return f"The owner's gates could not be read, so ask before anything that is hard to undo. {refusal.reason}"
    level, section, fenced = 0, [], False
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        depth = 0 if fenced else _heading_depth(line, following)
        if level and 0 < depth <= level:
            break
        if level:
            section.append(line)
        elif depth and re.search(r"(?i)\bgates\b", line):
            level = depth
    return re.sub(r"\A[-=]{3,}\s*\n", "", "\n".join(section)).strip()
