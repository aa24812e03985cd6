"""Closes that no line in a room shows, kept as ids in `run/NICK/closed`.

An overseer of journal format 3 or earlier reported each judged close this way, directly or through Matrix. Today's
posts a line, and writes a hint only to cover the time between a team's last decline and the next tick.
"""

import os
from contextlib import suppress

from coop_substrate.rooms.stamp import MOST_TEXT_BYTES
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import open_plain, read_plain


def add(root: Root, nick: str, tag: str) -> None:
    with suppress(OSError):
        root.make_agent_run_dir(nick)
        path = root.agent_run_path(nick, "closed")
        with open(open_plain(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), "w") as file:
            file.write(tag + "\n")


def read(root: Root, nick: str) -> set[str]:
    """Return the ids in an agent's file. Empty if it can't be read."""
    try:
        return set(read_plain(root.agent_run_path(nick, "closed"), MOST_TEXT_BYTES).decode(errors="replace").split())
    except OSError:
        return set()
