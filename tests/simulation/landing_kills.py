"""SIGKILL `qm up` at random while agents make changes and it lands them, and audit the repository afterwards."""

import argparse
import os
import random
import shutil
import signal
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from support.landing_audit import audit
from support.repositories import ISOLATED, make_repository, write
from support.world import World, eventually

from coop_substrate.workspaces import records
from quartermaster.ledger import changes
from simulation.kills import PATIENCE_SECONDS, start_up
from simulation.receipts import events

AGENTS = ("ant", "bee")
OPEN_AT_ONCE = 3
MOST_GIT_COMMANDS = 250  # Between two kills. A change takes about 200 from its request to its removal.
CHECK = 'for left in left-*; do if [ -e "right-${left#left-}" ]; then echo "$left clashes"; exit 1; fi; done'
OWNERS_EDIT = {"README.md": "Half written"}
# Each run leaves a new file, and gives a receipt for it. Then it does what its request says.
AGENT = """
set -- $(grep -o 'job: [a-z]* [0-9]*' | head -1)
note=notes/$COOP_CHANGE.$(date +%s).$$
mkdir -p notes && echo "$note" >"$note" && echo "$COOP_CHANGE $note" >>RECEIPTS
commit() { git add -A && git -c user.name=agent -c user.email=agent@example.invalid commit -qm "Add $note"; }
case $2 in
    left | right) touch "$2-$3"; if [ -e "left-$3" ] && [ -e "right-$3" ]; then rm "$2-$3"; fi;;
    conflict) echo "$note" >shared;;
    commit) commit;;
    detach) git switch -q --detach && commit;;
esac
echo written
"""
JOBS = ("left", "right", "conflict", "conflict", "commit", "detach", "plain", "discard")


class Owner:
    """Keeps the agents busy, and does what an owner would about work that has stopped."""

    def __init__(self, world):
        self.world, self.asked = world, 0

    def tend(self, open_at_once):
        """Return the changes whose workspaces have yet to be removed."""
        qm = self.world.qm
        stalled = [row["id"] for row in qm.assignments()["open"] if row["state"] == "stalled"]
        with self.world.overseer.ledger.reading():
            left = changes.with_workspace(self.world.overseer)
        for change in left:
            is_unwanted = "discard" in change.title and change.state not in changes.OVER and self._has_begun(change)
            if is_unwanted or change.state == "needs_owner":
                qm.as_owner("discard", id=change.id)  # It is refused if the change has landed meanwhile.
            elif change.work.id in stalled:
                qm.follow_up(change.work.id, "go on")
        for _ in range(open_at_once - len(left)):
            turn, job = divmod(self.asked, len(JOBS))
            self.world.ask(f"job: {JOBS[job]} {turn}", AGENTS[self.asked % len(AGENTS)])
            self.asked += 1
        return left

    def _has_begun(self, change):
        return change.id in receipts(self.world)


def receipts(world):
    """Return the files that agents have written, with their text, by change."""
    written = {}
    for change, note in map(str.split, (world.path / "receipts").read_text().split("\n")[:-1]):
        written.setdefault(change, {})[note] = note
    return written


def _set_up(world, folder):
    repository = make_repository(folder / "shop", {"README.md": "A shop.\n", "shared": "start\n"})
    write(repository, OWNERS_EDIT)
    write(world.path, {"receipts": "", "agent.sh": AGENT.replace("RECEIPTS", str(world.path / "receipts"))})
    world.configure_table("checks.tests", command=CHECK)
    world.cli("project", "add", "shop", str(repository), "--check", "tests", "--land", "auto")
    for nick in AGENTS:
        world.add(nick, runtime="command", command=f"sh {world.path}/agent.sh", dir=".", project="shop")
    # Kills are placed by the number of git commands begun, so that they spread over the work on any machine.
    shim = f'#!/bin/sh\nprintf . >>{folder}/commands\nexec {shutil.which("git")} "$@"\n'
    write(folder, {"bin/git": shim, "commands": ""})
    return repository


def _under_way(world):
    """Name the kinds of work that the workspaces' records show to have been cut off."""
    found = filter(None, map(records.read, map(str, Path(world.home.coop.workspaces).glob("*/.host/*.json"))))
    stages = {records.BUILDING: "a worktree was being made", records.REMOVING: "a worktree was being removed"}
    purposes = {"check": "a commit was being checked", "landing": "a change was being rebased or checked again"}
    return {stages.get(record.stage) or purposes.get(record.purpose) for record in found} - {None}


def _start(world, folder, running):
    with patch.dict(os.environ, PATH=f"{folder}/bin{os.pathsep}{os.environ['PATH']}"):
        return start_up(world.path, running)


def _kill_once(world, owner, folder, dice):
    goal = (commands := folder / "commands").stat().st_size + dice.randrange(MOST_GIT_COMMANDS)

    def is_time():
        return commands.stat().st_size >= goal

    with ExitStack() as running:
        server, deadline = _start(world, folder, running), time.monotonic() + PATIENCE_SECONDS
        while not is_time():
            assert time.monotonic() < deadline, f"work has stopped: {[c.row() for c in owner.tend(0)]}"
            owner.tend(OPEN_AT_ONCE)
            next_look = time.monotonic() + 1
            eventually(lambda until=next_look: is_time() or time.monotonic() > until, pause=0.003)
        time.sleep(dice.uniform(0, 0.01))
        server.kill()
        assert server.wait() == -signal.SIGKILL, "qm up had stopped by itself"


def survive(folder, kills, seed=0):
    """Return what was counted. Raises AssertionError if work is lost or lands twice, or the target is ever broken."""
    dice, counts = random.Random(seed), Counter({"kills of qm up": kills})
    with patch.dict(os.environ, ISOLATED), World(folder / "home", stopped_clock=False) as world:
        repository, owner = _set_up(world, folder), Owner(world)
        for _ in range(kills):
            _kill_once(world, owner, folder, dice)
            counts.update(f"kills while {what}" for what in _under_way(world))
        with ExitStack() as running:
            server = _start(world, folder, running)
            eventually(lambda: not owner.tend(0), PATIENCE_SECONDS * 2, 1)
            server.terminate()
            assert server.wait(PATIENCE_SECONDS) == 0
        counts.update(audit(world, repository, receipts(world), check=CHECK, owners_edits=OWNERS_EDIT))
        counts["landings sent back"] = len(events(world.path, "landing_failed"))
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m simulation.landing_kills", description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0, help="picks the moments of the kills; timing does the rest")
    options = parser.parse_args()
    scratch = Path(tempfile.mkdtemp(prefix="qm-landing-kills-"))
    print(f"Working in {scratch}, which is kept if the run fails.", flush=True)
    for what, count in survive(scratch, options.kills, options.seed).items():
        print(f"{count:>10,}  {what}")
    shutil.rmtree(scratch)
