"""Name the generations of an agent (`amber-fox`, `amber-fox-II`, `amber-fox-III`) and record its predecessors."""

import os
from contextlib import suppress

from coop_substrate.formats.names import is_name
from coop_substrate.roster.paths import Root
from coop_substrate.system.nofollow import Folder

_NUMERALS = {"M": 1000, "CM": 900, "D": 500, "CD": 400, "C": 100, "XC": 90, "L": 50, "XL": 40}
_NUMERALS |= {"X": 10, "IX": 9, "V": 5, "IV": 4, "I": 1}
_LONGEST_NICK = 40


def roman(number: int) -> str:
    spelled = ""
    for numeral, worth in _NUMERALS.items():
        count, number = divmod(number, worth)
        spelled += numeral * count
    return spelled


def nick_of(lineage: str, generation: int) -> str:
    """Return the nick of a generation: the lineage's name with a Roman numeral from the second on, cut to fit."""
    suffix = f"-{roman(generation)}" if generation > 1 else ""
    return lineage[: _LONGEST_NICK - len(suffix)] + suffix


def _ancestry_file(root: Root, nick: str) -> str:
    """Return the path of the host's copy of an agent's ancestry. The agent can alter the copy in its home."""
    return os.path.join(root.keys, f".ancestry-{nick.lower()}")


def forebears(root: Root, nick: str) -> list[str]:
    """Return an agent's predecessors, oldest first. In a sandbox, read them from the agent's own file."""
    on_host = os.access(root.keys, os.R_OK | os.X_OK)
    folder, name = (
        os.path.split(_ancestry_file(root, nick)) if on_host else (root.home(nick, "lineage"), "ancestry.txt")
    )
    with suppress(OSError), Folder.open(folder) as opened:
        return list(filter(is_name, opened.read(name).decode(errors="replace").split()))
    return []


def record_forebears(root: Root, nick: str, nicks: list[str]) -> None:
    folder, name = os.path.split(_ancestry_file(root, nick))
    with Folder.open(folder) as keys:
        keys.write(name, "".join(f"{predecessor}\n" for predecessor in nicks), mode=0o600)
