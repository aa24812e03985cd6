"""The rules of rooms that several agents share. Pure functions, so that every agent and the overseer agree."""

import hashlib
import re

from coop_substrate.formats.names import NAME
from coop_substrate.protocol.grammar import mentioned_in

MOST_LOUNGE_MENTIONS = 3
# Used in place of a nick in a hint that is for every agent.
ANY_TEAM = ".teams"


def race_draw(line: int, nick: str) -> bytes:
    """Return an agent's draw in the race for a line. The lowest wins.

    A checksum would not do: it is biased between nicks that are much alike.
    """
    return hashlib.sha256(f"{line} {nick.lower()}".encode()).digest()


def _named(text: str) -> list[str]:
    return list(dict.fromkeys(nick.rstrip(".") for nick in mentioned_in(text)))


def mentions_too_many(text: str) -> bool:
    return len(_named(text)) > MOST_LOUNGE_MENTIONS


def fit_for_lounge(text: str) -> str:
    """Remove the `@` from every mention beyond the number that the lounge allows."""
    surplus = set(_named(text)[MOST_LOUNGE_MENTIONS:])

    def without_the_at(found: re.Match[str]) -> str:
        # Spaces keep `@ann/@bob` from becoming `@ann/bob`, which looks like one name.
        return f"{' / ' * bool(found[1])}{found[2]}" if found[2].lower().rstrip(".") in surplus else found[0]

    return re.sub(rf"((?<=\w)/)?@({NAME})", without_the_at, text)
