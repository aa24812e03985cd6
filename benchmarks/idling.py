"""What does `qm up` cost while 200 launched agents have nothing to do? It reads /proc, so it needs Linux."""

import os
import subprocess
import time
from pathlib import Path

from benchmarks.measuring import BIN, Figure, new_home
from coop_substrate.runner.nick_lock import runner_holder

AGENTS, TEAM_SIZE, SECONDS = 200, 5, 60


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def run(scratch: Path) -> list[Figure]:
    home, nicks = new_home(scratch / "home"), [f"agent-{number}" for number in range(AGENTS)]
    with open(home.coop.config, "a") as config:
        for number, nick in enumerate(nicks):
            config.write(f'\n[members.{nick}]\ncommand = "cat"\nroom = "team-{number // TEAM_SIZE}"\n')
    started = time.monotonic()
    server = subprocess.Popen([BIN / "qm", "up", "--home", home.path], stderr=subprocess.DEVNULL)
    try:
        while not all(runner_holder(home.coop, nick) for nick in nicks):
            assert server.poll() is None, "qm up stopped"
            time.sleep(0.2)
        ready_after = time.monotonic() - started
        time.sleep(15)
        before = cpu_seconds(server.pid)
        time.sleep(SECONDS)
        percent = (cpu_seconds(server.pid) - before) / SECONDS * 100
        peak_kilobytes = int(Path(f"/proc/{server.pid}/status").read_text().partition("VmHWM:")[2].split()[0])
    finally:
        server.terminate()
        server.wait()
    detail = f"teams of {TEAM_SIZE}, over {SECONDS} s; every agent had its runner {ready_after:.1f} s after the start"
    return [
        Figure(f"qm up with {AGENTS} idle agents: percent of one core", percent, 3, detail),
        Figure(
            f"qm up with {AGENTS} idle agents: peak resident memory, in MB", peak_kilobytes * 1024 / 1e6, 150, detail
        ),
    ]
