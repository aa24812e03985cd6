"""Store who is paused, in `pauses.json`.

A pause is the owner's decision, so it is kept outside `run/`, which may be deleted. No sandbox can see the file.
"""

import os

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import Lock
from coop_substrate.system.state_file import StateFormat

_PAUSES = StateFormat(
    required={"paused": list},
    remedy="Every agent counts as paused until `qm resume` or `qm pause` rewrites it, or it is deleted.",
)


def lock(root: Root) -> Lock:
    """Return the lock that is held from reading the file to writing it. A mere reader needs none."""
    return Lock(os.path.join(root.path, ".pauses.lock"))


def read(root: Root) -> set[str]:
    """Return the paused nicks; none if there is no file. Refuse a newer or a damaged file, such as an empty one."""
    if not os.path.lexists(root.pauses):
        return set()
    stored = _PAUSES.read(root.pauses)
    if stored is None or not all(isinstance(nick, str) for nick in stored["paused"]):
        raise _PAUSES.damaged(root.pauses)
    return {nick.lower() for nick in stored["paused"]}


def read_or_damage(root: Root) -> set[str] | Refusal:
    """Read as `read` does, but return the refusal of a damaged file instead of raising it."""
    try:
        return read(root)
    except Refusal as refusal:
        if refusal.code != "state_damaged":
            raise
        return refusal


def write(root: Root, nicks: set[str]) -> None:
    _PAUSES.write(root.pauses, {"paused": sorted(nicks)})
