"""Validate, compare and list the names of agents and rooms."""

import re
from collections.abc import Iterable

from coop_substrate.formats.errors import Refusal

OVERSEER = "quartermaster"
DESK = "desk"
POSTMAN = "postman"
LOUNGE = "lounge"
ELDERS = "elders"
# The last two are folders that lie beside the agents' own under mail/.
RESERVED = frozenset({DESK, LOUNGE, ELDERS, OVERSEER, POSTMAN, "mailroom", "sessions"})
NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,39}"


def same(name: str, other: str) -> bool:
    """Compare two names, ignoring case."""
    return name.lower() == other.lower()


def is_host_nick(nick: str) -> bool:
    """Return whether this is one of the host's own nicks. Those are in every room, and have no home."""
    return nick.lower() in (OVERSEER, POSTMAN)


def is_team_room(room: str) -> bool:
    """Return whether a room is a team's. In the other rooms only a mention wakes an agent."""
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
    """Return `text` if it is a valid name that is not reserved, or raise Refusal."""
    if text.lower() in RESERVED:
        raise Refusal("reserved_name", f'"{text}" is reserved. Choose another name for {what}.')
    return check_name(text, what)


def nearest(text: str, known: Iterable[str]) -> str:
    """Return a sentence suggesting the closest spelling, with a leading space, or "" if nothing is close."""
    import difflib

    spellings = {name.lower(): name for name in known}
    close = difflib.get_close_matches(text.lower()[:80], spellings, n=1, cutoff=0.6)
    return f' Did you mean "{spellings[close[0]]}"?' if close else ""


def listed(names: Iterable[str], most: int = 20) -> str:
    """Join up to `most` names in alphabetical order, and count the rest."""
    ordered = sorted(names, key=str.lower)
    more = f" and {len(ordered) - most} more" if len(ordered) > most else ""
    return ", ".join(ordered[:most]) + more
