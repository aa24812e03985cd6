"""Make and read the nonce by which a runner says which turn a word is the outcome of.

A nonce is stamped with its line, and every release stores it, so this takes no further line. It holds no secret:
whoever has the agent's key can make one.
"""

import re

from coop_substrate.rooms.stamp import new_nonce

_FORM = r"([0-9a-f]{20})([0-9a-f]{12})([0-9a-f]{8})"


def turn_nonce(turn: str, key: str) -> str:
    """Return the nonce for one of a turn's posts, which `key` tells from its others."""
    plain = new_nonce(f"{turn} {key}")
    marked = turn + plain[:12] + _check_digits(turn + plain[:12])
    return marked if turn_of(marked) else plain


def turn_of(nonce: str) -> str | None:
    """Return the id of the turn that a nonce names, or None for any other nonce."""
    parts = re.fullmatch(_FORM, nonce)
    return parts[1] if parts and parts[3] == _check_digits(parts[1] + parts[2]) else None


def _check_digits(start: str) -> str:
    return new_nonce(f"runner {start}")[:8]
