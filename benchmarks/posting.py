"""What do the commands that agents run all day cost?"""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from benchmarks.measuring import BIN, Figure, median_milliseconds, new_home
from coop_substrate import Room
from coop_substrate.membership.enrol import add_member

_EVENT = b'{"session_id": "one", "tool_name": "Bash"}'


def _hcom(scratch: Path) -> list[object]:
    """Its `send`, with 10,000 messages stored."""
    hcom = shutil.which("hcom", path=BIN) or "hcom"
    env = os.environ | {"HOME": str(scratch), "HCOM_DIR": str(scratch / "hcom")}
    send = [hcom, "send", "-b", "--quiet", "@luna", "--", "a line of ordinary length"]
    for argv in ([hcom, "start", "--as", "luna"], send):
        subprocess.run(argv, env=env, check=True, stdout=subprocess.DEVNULL)
    with closing(sqlite3.connect(scratch / "hcom/hcom.db")) as db, db:
        columns = "timestamp, type, instance, data"
        copy = f"INSERT INTO events ({columns}) SELECT {columns} FROM events WHERE id = ?"
        db.executemany(copy, db.execute("SELECT max(id) FROM events WHERE type = 'message'").fetchall() * 9_999)
    return list(send)


def run(scratch: Path) -> list[Figure]:
    home = new_home(scratch)
    add_member(home.coop, "ant", {})
    for room, lines in (("bee", 1_000_000), ("lounge", 10_000)):
        Room(room, root=home.coop.path, nick="bee").say("a line of ordinary length, with its stamp")
        log = Path(home.coop.rooms, room, "chat-log.md")
        log.write_bytes(log.read_bytes() * lines)
    variables = {
        "COOP_ROOT": home.coop.path,
        "COOP_NICK": "ant",
        "HOME": str(scratch),
        "HCOM_DIR": str(scratch / "hcom"),
    }
    (home.path / "coop/rooms/lounge").rename(home.path / "coop/rooms/middling")
    subprocess.run(
        [BIN / "coop", "hook", "session-start"],
        input=_EVENT,
        env=os.environ | variables,
        stdout=subprocess.DEVNULL,
        check=True,
    )
    subprocess.run(
        [BIN / "qm", "room", "invite", "bee", "ant", "--home", home.path], stdout=subprocess.DEVNULL, check=True
    )
    commands = [
        [sys.executable, "-c", "pass"],
        [BIN / "coop", "say", "bee", "hello"],
        [BIN / "coop", "hook", "tool"],
        [BIN / "coop", "say", "middling", "hello"],
        _hcom(scratch),
    ]
    bare, say, hook, ours, theirs = median_milliseconds(commands, 41, stdin=_EVENT, **variables)
    return [
        Figure(
            "coop say in a room of 1,000,000 lines, against python -c pass",
            say / bare,
            2.5,
            f"medians {say:.1f} ms and {bare:.1f} ms",
        ),
        Figure(
            "coop hook, as run after each tool call, against python -c pass",
            hook / bare,
            2.5,
            f"medians {hook:.1f} ms and {bare:.1f} ms",
        ),
        Figure(
            "coop say against hcom send, at 10,000 messages",
            ours / theirs,
            None,
            f"medians {ours:.1f} ms and {theirs:.1f} ms",
        ),
    ]
