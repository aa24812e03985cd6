"""Read text arguments from the command line or from stdin."""

import sys
from collections.abc import Iterator

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import well_formed
from coop_substrate.rooms.stamp import MOST_TEXT_BYTES

_MOST_PIPED_BYTES = MOST_TEXT_BYTES + len("\ufeff\r\n".encode())


def _decode_within_limit(data: bytes, what: str) -> str:
    """Decode piped bytes, or refuse them if they are over the size limit.

    Reading stops just past the limit, and truncated input must not pass for the whole text.
    """
    if len(data) > _MOST_PIPED_BYTES:
        raise Refusal("too_long", f"{what} is over 10 MB, so it was not used. Put it in a file and name that.")
    return data.decode(errors="replace").removeprefix("\ufeff")


def text_argument(text: str, *, keep_line_break: bool = False) -> str:
    """Return the argument or, for `-`, stdin without a BOM or its final line break. Raises Refusal."""
    if text != "-":
        return well_formed(text)
    piped = _decode_within_limit(
        sys.stdin.buffer.read(_MOST_PIPED_BYTES + 1) if sys.stdin else b"", "The text on stdin"
    )
    return piped if keep_line_break else piped.removesuffix("\r\n" if piped.endswith("\r\n") else "\n")


def piped_lines() -> Iterator[str]:
    """Yield each line of stdin, trimmed. Raises Refusal at a line that is too long, since it may never end."""
    while raw := sys.stdin.buffer.readline(_MOST_PIPED_BYTES + 1):
        yield _decode_within_limit(raw, "A line on stdin").strip()
