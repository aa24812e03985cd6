"""The priorities of work, and their order. Pure."""

from typing import Literal, get_args

Priority = Literal["urgent", "high", "normal", "low"]
PRIORITIES: tuple[str, ...] = get_args(Priority)
URGENT, NORMAL = "urgent", "normal"


def rank(priority: str | None) -> int:
    """Return a priority's place in the order, 0 for the most urgent. None, or one of a later release, is normal."""
    return PRIORITIES.index(priority if priority in PRIORITIES else NORMAL)
