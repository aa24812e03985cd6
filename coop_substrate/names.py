"""What agents and rooms may be called."""

import re
from collections.abc import Iterable

from coop_substrate.errors import Refusal

OVERSEER = "quartermaster"
DESK = "desk"
POSTMAN = "postman"
LOUNGE = "lounge"
ELDERS = "elders"
# The last two are folders that stand beside the agents' own under mail/.
RESERVED = frozenset({DESK, LOUNGE, ELDERS, OVERSEER, POSTMAN, "mailroom", "sessions"})
NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,39}"


def same(one: str, other: str) -> bool:
    return one.lower() == other.lower()


def is_the_hosts(nick: str) -> bool:
    """Whether the host itself speaks under this nick. It is in every room, and has no home."""
    return nick.lower() in (OVERSEER, POSTMAN)


def is_team_room(room: str) -> bool:
    """In the other rooms only a mention wakes an agent."""
    return room.lower() not in (DESK, LOUNGE, ELDERS)


def is_name(text: str) -> bool:
    return re.fullmatch(NAME, text) is not None


def check_name(text: str, what: str) -> str:
    if not is_name(text):
        raise Refusal(
            "bad_name",
            f'"{text[:60]}" cannot be the name of {what}. Use up to 40 letters, digits, ".", "_" or "-", '
            "starting with a letter or digit.",
        )
    return text


def check_new_name(text: str, what: str) -> str:
    if text.lower() in RESERVED:
        raise Refusal("reserved_name", f'"{text}" is reserved. Choose another name for {what}.')
    return check_name(text, what)


def nearest(text: str, known: Iterable[str]) -> str:
    """A sentence offering the closest spelling, with a leading space. Empty if nothing is close."""
    import difflib

    spellings = {name.lower(): name for name in known}
    close = difflib.get_close_matches(text.lower()[:80], spellings, n=1, cutoff=0.6)
    return f' Did you mean "{spellings[close[0]]}"?' if close else ""


def listed(names: Iterable[str], most: int = 20) -> str:
    ordered = sorted(names, key=str.lower)
    more = f" and {len(ordered) - most} more" if len(ordered) > most else ""
    return ", ".join(ordered[:most]) + more
