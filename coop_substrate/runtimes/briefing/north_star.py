"""Find the gates and the hard nos in the owner's north star. They are the parts that must reach a model."""

import os
import re

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.paths import Root
from coop_substrate.system.toml_file import read_edited

MCP_INSTRUCTIONS_BYTES = 2_048  # Claude Code cuts a server's instructions here.
_LIST_ITEM = r"(?:[-*+]|[0-9]+[.)]) "
_HARD_NO = r"(?i)\bhard[ -]no(?:'?s|es)?\b"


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


def hard_nos_first(north_star: str) -> str:
    """Return a north star in an order that survives a cut: its hard nos, its other gates, and then the rest.

    A hard no is a list item or a paragraph that says "hard no", with what is nested in it or listed under it, or a
    section headed so. A north star that fits in `MCP_INSTRUCTIONS_BYTES` is returned as it is.
    """
    if len(north_star.encode()) <= MCP_INSTRUCTIONS_BYTES:
        return north_star
    hard_nos: list[str] = []
    other_gates: list[str] = []
    rest: list[str] = []
    sections, introduced = [(0, rest)], False
    for depth, block in _blocks(north_star):
        says_hard_no = bool(re.search(_HARD_NO, block))
        is_item = bool(re.match(_LIST_ITEM, block))
        if depth:
            sections = [section for section in sections if section[0] < depth]
            is_gates = re.search(r"(?i)\bgates\b", block)
            sections.append((depth, other_gates if is_gates else hard_nos if says_hard_no else sections[-1][1]))
        is_hard_no = not depth and (says_hard_no or (introduced and is_item))
        introduced = introduced if is_item else is_hard_no and block.rstrip("*_ \n").endswith(":")
        (hard_nos if is_hard_no else sections[-1][1]).append(block)
    return "\n\n".join("".join(part).strip() for part in (hard_nos, other_gates, rest) if part) + "\n"


def _blocks(text: str) -> list[tuple[int, str]]:
    """Split Markdown into headings, paragraphs and top-level list items, each with its heading level or 0."""
    lines, fenced = text.splitlines(), False
    blocks: list[tuple[int, str]] = []
    for previous, line, following in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        depth = 0 if fenced else _heading_depth(line, following)
        follows_a_break = not previous.strip() or (blocks[-1][0] and not re.fullmatch(r"[-=]{3,}\s*", line))
        starts = depth or re.match(_LIST_ITEM, line) or (follows_a_break and line[:1].strip())
        if not blocks or (starts and not fenced):
            blocks.append((depth, ""))
        blocks[-1] = blocks[-1][0], f"{blocks[-1][1]}{line}\n"
        fenced ^= line.lstrip().startswith(("```", "~~~"))
    return blocks
