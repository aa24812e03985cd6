"""Does `qm up` start in step with the number of agents, and does a line in the lounge cost the same in any fleet?"""

import time
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import psutil

from benchmarks.measuring import Figure, await_rest, cpu_seconds, new_home, serving
from coop_substrate import Room
from coop_substrate.membership.enrol import provision_new_members
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.rooms.presence import observe
from coop_substrate.roster.members import load_roster
from quartermaster.daemon.loop import TICK_SPACING_SECONDS
from quartermaster.home.paths import Home

LARGE, SMALL, LINES = 500, 50, 40


def fleet(path: Path, agents: int) -> Home:
    """Make a home whose `command` agents each have a room, and share the lounge."""
    home = new_home(path, command="cat")
    with open(home.coop.config, "a") as config:
        config.writelines(f'\n[members.w{number}]\ncommand = "cat"\n' for number in range(1, agents))
    with patch("os.fsync"):
        provision_new_members(home.coop, load_roster(home.coop))
    return home


def _start_seconds(home: Home, server: psutil.Popen) -> float:
    """Return the CPU time that `qm up` has used once every agent has read its rooms, and all is quiet."""
    lounge = RoomFolder(home.coop, "lounge")
    for nick in load_roster(home.coop).agents:
        while not observe(lounge, nick):
            assert server.poll() is None, "qm up stopped"
            time.sleep(0.1)
    await_rest(server)
    return cpu_seconds(server)


def _await_answer(home: Home, nick: str) -> None:
    deadline, log = time.monotonic() + 120, Path(RoomFolder(home.coop, "lounge").log)
    while f"{nick} is a program" not in log.read_text():
        assert time.monotonic() < deadline, f"{nick} did not answer"
        time.sleep(0.02)


def run(scratch: Path) -> list[Figure]:
    homes = [fleet(scratch / str(agents), agents) for agents in (LARGE, SMALL)]
    with ExitStack() as stack:
        servers, starts = [], []
        for home in homes:
            servers.append(stack.enter_context(serving(home)))
            starts.append(_start_seconds(home, servers[-1]))
        lounges = [Room("lounge", root=home.coop.path, nick="owner") for home in homes]
        before, began = [cpu_seconds(server) for server in servers], time.monotonic()
        for number in range(1, LINES + 1):
            for home, lounge in zip(homes, lounges, strict=True):
                lounge.say(f"@w{number} hello")
                _await_answer(home, f"w{number}")
                time.sleep(TICK_SPACING_SECONDS * 0.6)
        after = [cpu_seconds(server) for server in servers]
        time.sleep(time.monotonic() - began)  # What it uses in as long again is the cost of idling, not of the lines.
        idle = [cpu_seconds(server) - end for server, end in zip(servers, after, strict=True)]
    large, small = ((end - start - rest) / LINES for start, end, rest in zip(before, after, idle, strict=True))
    return [
        Figure(
            f"Starting `qm up` with {LARGE} agents, in times with {SMALL}",
            starts[0] / starts[1],
            10,
            f"{starts[0]:.1f} s of CPU time against {starts[1]:.1f} s",
        ),
        Figure(
            f"A lounge line that mentions one of {LARGE} agents, in times one of {SMALL}",
            large / small,
            2,
            f"{large * 1000:.1f} ms of CPU time against {small * 1000:.1f} ms, "
            f"without the {idle[0] / LINES * 1000:.1f} and {idle[1] / LINES * 1000:.1f} ms of idling between lines",
        ),
    ]
