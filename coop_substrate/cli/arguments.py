"""Text given on a command line."""

import sys

from coop_substrate.rooms.stamp import MOST_TEXT_BYTES
from coop_substrate.text import well_formed


def text_argument(text: str, *, keep_line_break: bool = False) -> str:
    """The argument itself or, for `-`, stdin without a BOM or its final line break."""
    if text != "-":
        return well_formed(text)
    data = sys.stdin.buffer.read(MOST_TEXT_BYTES + 8) if sys.stdin else b""
    piped = data.decode(errors="replace").removeprefix("\ufeff")
    return piped if keep_line_break else piped.removesuffix("\r\n" if piped.endswith("\r\n") else "\n")
