"""The rules of rooms that several agents share. Pure, so that every agent and the overseer come to the same view."""

import hashlib
import re

from coop_substrate.names import NAME
from coop_substrate.rooms.grammar import AGENT_VERBS, mentioned_in

MOST_LOUNGE_MENTIONS = 3
# Stands for a nick in a hint that is for every agent.
ANY_TEAM = ".teams"


def lot(line: int, nick: str) -> bytes:
    """The lowest wins the line. A checksum would not do: with nicks that are much alike it has favourites."""
    return hashlib.sha256(f"{line} {nick.lower()}".encode()).digest()


def after_word(taker: str, declined: frozenset[str], nick: str, verb: str) -> tuple[str, frozenset[str]]:
    """Whose a team's request is (empty: nobody's) and who has declined it, once `nick` has said `verb` of it.

    The first to claim it or give any word on it has it, until that one declines. Nicks are in lower case.
    """
    if verb == "declined":
        return "" if taker == nick else taker, declined | {nick}
    if not taker and nick not in declined and verb in ("claimed", *AGENT_VERBS):
        return nick, declined
    return taker, declined


def _named(text: str) -> list[str]:
    return list(dict.fromkeys(nick.rstrip(".") for nick in mentioned_in(text)))


def mentions_too_many(text: str) -> bool:
    return len(_named(text)) > MOST_LOUNGE_MENTIONS


def fit_for_lounge(text: str) -> str:
    """With the `@` taken off every nick but the first few."""
    surplus = set(_named(text)[MOST_LOUNGE_MENTIONS:])
    return re.sub(rf"@({NAME})", lambda found: found[found[1].lower().rstrip(".") in surplus], text)
