"""Keep a job's output that is too long for a message in one file of its agent's run folder, until it expires.

An expired file is replaced by a note, so that whoever follows its path learns what became of it.
"""

import os
import re
from contextlib import suppress
from datetime import datetime, timedelta

from coop_substrate.formats.text import format_size
from coop_substrate.formats.times import iso_seconds
from coop_substrate.protocol.grammar import TAG
from coop_substrate.roster.paths import Root
from coop_substrate.system import clock
from coop_substrate.system.files import write_atomic
from coop_substrate.system.nofollow import Folder

KEEP_OUTPUT = timedelta(days=7)
START_BYTES = 4_000  # Few enough to stand in the room's line itself.
_MOST_NOTE_BYTES = 1_000


def keep(root: Root, nick: str, tag: str, turn_id: str, output: bytes) -> str:
    """Move an agent's `stdout` to a file of its own, and return the start of `output` with that file's path.

    The same text is left as `stdout`, so a turn that is concluded again comes to the same result.
    """
    stdout = root.agent_run_path(nick, "stdout")
    kept = f"{stdout}-{tag}-{turn_id}"
    with suppress(FileExistsError):
        os.link(stdout, kept)
    start = output[:START_BYTES].decode(errors="ignore")
    text = (
        f"{start}\n[The output is over 10 MB and is cut here. Copy the file before it expires. All of it is in {kept}]"
    )
    write_atomic(stdout, text, mode=0o600)
    if not os.path.exists(root.overseer_config):  # An overseer expires them itself, knowing which are still needed.
        with suppress(OSError), Folder.open(root.path, "run", nick.lower()) as folder:
            _expire_old(folder, clock.now(), but=os.path.basename(kept))
    return text


def unexpired(folder: Folder) -> dict[str, str]:
    """Return the names of the large outputs in an agent's run folder, each with the id of its assignment."""
    tags = {name: found[1] for name in folder.names() if (found := re.fullmatch(rf"stdout-({TAG})-[0-9a-f]+", name))}
    return {name: tags[name] for name, status in folder.plain_files(tags).items() if status.st_size > _MOST_NOTE_BYTES}


def expire(folder: Folder, name: str, now: datetime) -> None:
    """Replace a large output by a note that says that it has expired."""
    size = format_size(folder.status(name).st_size)
    folder.remove(name)  # First, since a full disk has no room for the note.
    note = f"[This output has expired. Quartermaster deleted its {size} at {iso_seconds(now)}, to free disk space.]\n"
    folder.write(name, note, mode=0o600)


def _expire_old(folder: Folder, now: datetime, *, but: str) -> None:
    for name in unexpired(folder).keys() - {but}:
        if folder.status(name).st_mtime < (now - KEEP_OUTPUT).timestamp():
            expire(folder, name, now)
