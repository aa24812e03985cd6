"""SIGKILL `qm up` and its writers under load, on a real disk, and audit what is left."""

import argparse
import itertools
import multiprocessing
import random
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from support.world import eventually

from coop_substrate import Room
from coop_substrate.membership.enrol import add_member
from quartermaster import Quartermaster
from quartermaster.home.create import create_home
from quartermaster.home.paths import Home
from simulation.receipts import QM, Receipts, audit, events, none_lost, none_twice

KILLS_A_ROUND = 5  # The last is of `qm up`.
PATIENCE_SECONDS = 180
# A fork starts at once, so the kills land in the work and not in imports. This process holds no connection then.
_FORK = multiprocessing.get_context("fork")


def _resume(receipts, name):
    """Numbers from the first that was not acknowledged, which a killed writer may have stored all the same."""
    return itertools.count(1 + max((number for who, number in receipts.of("finished") if who == name), default=0))


def write_for_bee(home, receipts, name):
    """Delegate to an attached agent, and answer as it. Yields after each job."""
    with Quartermaster.open(home) as qm:
        room = Room("bee", root=home / "coop", nick="bee")
        for number in _resume(receipts, name):
            id = _delegate(qm, receipts, "bee", request := f"{name} {number}")
            room.say(f"@quartermaster [{id}] done: {request}", key=id)
            receipts.add("replied", id, request)
            receipts.add("finished", name, number)
            yield


def write_for_ant(home, receipts, name):
    """Delegate to a program that `qm up` runs, a few ahead of it. Yields after each look."""
    with Quartermaster.open(home) as qm:
        for number in _resume(receipts, name):
            while sum(row["state"] != "stalled" for row in qm.assignments(agent="ant")["open"]) > 3:
                yield
            _delegate(qm, receipts, "ant", f"{name} {number}")
            receipts.add("finished", name, number)
            yield


def _delegate(qm, receipts, agent, request):
    result = qm.delegate(agent, request, key=request)
    assert result["ok"], result
    receipts.add("asked", result["id"], request)
    return result["id"]


class Writer:
    def __init__(self, *job):
        self._job = job
        self._process = None

    def start(self):
        # Plain shared bytes: a process killed inside an Event would keep its lock for good.
        self._at_work, self._stopping = _FORK.RawValue("b"), _FORK.RawValue("b")
        self._process = _FORK.Process(target=self._run, daemon=True)
        self._process.start()

    def _run(self):
        write, *arguments = self._job
        with closing(write(*arguments)) as jobs:
            for _ in jobs:
                self._at_work.value = 1
                if self._stopping.value:
                    return

    def wait_until_at_work(self):
        eventually(lambda: self._at_work.value or not self._process.is_alive(), PATIENCE_SECONDS, 0.005)

    def kill(self):
        self._process.kill()
        self._process.join()
        assert self._process.exitcode == -signal.SIGKILL, "a writer had failed by itself"

    def stop(self):
        self._stopping.value = 1
        self._process.join(PATIENCE_SECONDS)
        assert self._process.exitcode == 0, "a writer failed"


def start_up(home, running):
    log = home.parent / "up.log"
    with log.open("w") as file:
        server = subprocess.Popen([*QM, "up", "--home", home], stdin=subprocess.DEVNULL, stdout=file, stderr=file)
    running.callback(lambda: _no_traceback(log))
    running.callback(server.wait)
    running.callback(server.kill)
    eventually(lambda: "is up" in log.read_text() or server.poll() is not None, PATIENCE_SECONDS)
    assert server.poll() is None, log.read_text()
    return server


def _no_traceback(log):
    assert "Traceback" not in log.read_text(), log.read_text()


def _round(home, writers, dice):
    with ExitStack() as running:
        server = start_up(home, running)
        for writer in writers:
            writer.start()
            running.callback(writer.stop)
        for victim in dice.choices(writers, k=KILLS_A_ROUND - 1):
            victim.wait_until_at_work()
            time.sleep(dice.uniform(0, 0.06))
            victim.kill()
            victim.start()
        time.sleep(dice.uniform(0, 0.2))
        server.kill()
        assert server.wait() == -signal.SIGKILL, "qm up had stopped by itself"


def survive(folder, kills, seed=0):
    """What was counted. Raises AssertionError if anything acknowledged is lost or doubled."""
    home, receipts, dice = folder / "home", Receipts(folder / "receipts"), random.Random(seed)
    create_home(Home(home), "sam", "UTC")
    add_member(Home(home).coop, "bee", {})
    # A line and its end in one write: a job cut off between two would join its request to the next one's.
    add_member(Home(home).coop, "ant", {"runtime": "command", "command": 'echo "$(cat)" | tee -a runs', "dir": "."})
    (home / "runs").touch()
    jobs = {"first": write_for_bee, "second": write_for_bee, "third": write_for_ant}
    writers = [Writer(write, home, receipts, name) for name, write in jobs.items()]
    rounds = -(-kills // KILLS_A_ROUND)
    for _ in range(rounds):
        _round(home, writers, dice)
    with ExitStack() as running, Quartermaster.open(home) as qm:
        server = start_up(home, running)
        eventually(lambda: all(row["state"] == "stalled" for row in qm.assignments()["open"]), PATIENCE_SECONDS, 0.2)
        server.terminate()
        assert server.wait(PATIENCE_SECONDS) == 0 and qm.tick()["ok"]
        stalled = qm.assignments()["total_open"]
    runs = [line for line in (home / "runs").read_text().splitlines() if line]
    none_twice("run", runs)
    asked_of_ant = {id: data["request"] for id, data in events(home, "opened") if data["agent"] == "ant"}
    none_lost(
        "the runs of finished jobs", [asked_of_ant[id] for id, _ in events(home, "closed") if id in asked_of_ant], runs
    )
    return audit(home, receipts) | {
        "kills of qm up": rounds,
        "kills of writers": rounds * (KILLS_A_ROUND - 1),
        "jobs run": len(runs),
        "jobs cut off and reported stalled": stalled,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m simulation.kills", description=__doc__)
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0, help="picks the victims and the pauses; timing does the rest")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for what, count in survive(Path(scratch), options.kills, options.seed).items():
            print(f"{count:>10,}  {what}")
