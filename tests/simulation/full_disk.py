"""Delegate, reply and tick on a disk that fills at each stage, and audit what is left. Linux only."""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from coop_substrate import Room
from coop_substrate.membership.enrol import add_member
from quartermaster import Quartermaster
from quartermaster.home.create import create_home
from quartermaster.home.paths import Home
from simulation.receipts import Receipts, audit

# Mounts a small disk on $0 that only the command after it can see.
ON_A_SMALL_DISK = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=12m none "$0" && exec "$@"']
_MOST_FREE_PAGES = 60


@contextmanager
def _nearly_full(disk, free_pages):
    space = os.statvfs(disk)
    with open(disk / "filler", "wb") as filler:
        os.posix_fallocate(filler.fileno(), 0, (space.f_bavail - free_pages) * space.f_frsize)
    try:
        yield
    finally:
        (disk / "filler").unlink()


def _survive(disk, receipts):
    home, answers = disk / "home", Counter()
    create_home(Home(home), "sam", "UTC")
    add_member(Home(home).coop, "bee", {})

    def delegate(qm):
        result = qm.delegate("bee", text, key=str(free_pages))
        if result["ok"]:
            receipts.add("asked", result["id"], text)
        return result

    def reply(qm):
        id = receipts.of("asked")[-1][0]
        Room("bee", root=home / "coop", nick="bee").say(f"@quartermaster [{id}] done: {text}", key=id)
        receipts.add("replied", id, text)
        return {"ok": True}

    def tick(qm):
        return qm.tick()

    def attempt(action):
        try:
            with Quartermaster.open(home) as qm:
                return action(qm).get("code", "ok")
        except Quartermaster.Error as refusal:
            return refusal.code

    for free_pages in range(_MOST_FREE_PAGES):
        text = f"{free_pages} " + "x" * 5_000
        for action in (delegate, reply, tick):
            with _nearly_full(disk, free_pages):
                answer = attempt(action)
            assert answer in ("ok", "disk_full", "unknown_outcome"), answer
            answers[f"{action.__name__}: {answer}"] += 1
            if answer != "ok":
                assert attempt(action) == "ok"
    assert attempt(tick) == "ok"
    assert all(answers[f"{name}: {code}"] for name in ("delegate", "reply", "tick") for code in ("ok", "disk_full"))
    return audit(home, receipts) | dict(sorted(answers.items()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if len(sys.argv) == 1:
            sys.exit(subprocess.call([*ON_A_SMALL_DISK, scratch, sys.executable, "-m", __spec__.name, scratch]))
        for what, count in _survive(Path(sys.argv[1]), Receipts(Path(scratch, "receipts"))).items():
            print(f"{count:>10,}  {what}")
