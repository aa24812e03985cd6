"""What does it cost an agent to say something in a very long room?"""

import sys
from pathlib import Path

from benchmarks.measuring import BIN, Figure, median_milliseconds, new_home
from coop_substrate import Room


def run(scratch: Path) -> Figure:
    home = new_home(scratch)
    Room("bee", root=home.coop.path, nick="bee").say("a line of ordinary length, with its stamp")
    log = Path(home.coop.rooms, "bee", "chat-log.md")
    log.write_bytes(log.read_bytes() * 1_000_000)
    commands = [[BIN / "coop", "say", "bee", "hello"], [sys.executable, "-c", "pass"]]
    say, bare = median_milliseconds(commands, 41, COOP_ROOT=home.coop.path, COOP_NICK="bee")
    what = "coop say in a room of 1,000,000 lines, against python -c pass"
    return Figure(what, say / bare, 3.5, f"medians {say:.1f} ms and {bare:.1f} ms")
