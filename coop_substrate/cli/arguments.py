"""Text given on a command line."""

import sys

from coop_substrate.rooms.stamp import MOST_TEXT_BYTES
from coop_substrate.text import well_formed


def text_argument(text: str) -> str:
    """The argument itself or, for `-`, stdin without a BOM or its final line break."""
    if text != "-":
        return well_formed(text)
    piped = sys.stdin.buffer.read(MOST_TEXT_BYTES + 8).decode(errors="replace").removeprefix("\ufeff")
    return piped[:-2] if piped.endswith("\r\n") else piped.removesuffix("\n")
