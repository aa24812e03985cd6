"""Text given on a command line."""

import sys
from collections.abc import Iterator

from coop_substrate.errors import Refusal
from coop_substrate.rooms.stamp import MOST_TEXT_BYTES
from coop_substrate.text import well_formed

_MOST_PIPED_BYTES = MOST_TEXT_BYTES + len("\ufeff\r\n".encode())


def _whole(data: bytes, what: str) -> str:
    """Reading stops just past the limit, and what was cut off there must not pass for the text."""
    if len(data) > _MOST_PIPED_BYTES:
        raise Refusal("too_long", f"{what} is over 10 MB, so it was not used. Put it in a file and name that.")
    return data.decode(errors="replace").removeprefix("\ufeff")


def text_argument(text: str, *, keep_line_break: bool = False) -> str:
    """The argument itself or, for `-`, stdin without a BOM or its final line break. Raises Refusal."""
    if text != "-":
        return well_formed(text)
    piped = _whole(sys.stdin.buffer.read(_MOST_PIPED_BYTES + 1) if sys.stdin else b"", "The text on stdin")
    return piped if keep_line_break else piped.removesuffix("\r\n" if piped.endswith("\r\n") else "\n")


def piped_lines() -> Iterator[str]:
    """Stdin, a line at a time and trimmed. Raises Refusal at a line that is too long, since it may never end."""
    while raw := sys.stdin.buffer.readline(_MOST_PIPED_BYTES + 1):
        yield _whole(raw, "A line on stdin").strip()
