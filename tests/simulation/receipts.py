"""What writers were told had been stored, and the audit that holds a home to it."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing

QM = [sys.executable, "-P", "-m", "quartermaster"]


class Receipts:
    """One file for all writers. Each entry is one write, so a SIGKILL leaves none torn."""

    def __init__(self, path):
        self._path = path
        path.touch()

    def add(self, *entry):
        fd = os.open(self._path, os.O_WRONLY | os.O_APPEND)
        os.write(fd, json.dumps(entry).encode() + b"\n")
        os.close(fd)

    def of(self, kind):
        entries = map(json.loads, self._path.read_text().split("\n")[:-1])
        return [tuple(entry[1:]) for entry in entries if entry[0] == kind]


def posted(home, pattern):
    """The groups of each stamped line that matches, in any room."""
    logs = "".join(path.read_text() for path in home.glob("coop/rooms/*/chat-log.md"))
    return re.findall(rf"(?m)^\d\d:\d\d {pattern} <!-- v1 \S+ \w+ \w+ -->$", logs)


def events(home, kind):
    with closing(sqlite3.connect(home / "journal.db")) as db:
        rows = db.execute("SELECT stream, data FROM events WHERE kind = ?", (kind,))
        return [(id, json.loads(data)) for id, data in rows]


def none_twice(what, things):
    twice = [thing for thing, count in Counter(things).items() if count > 1]
    assert not twice, f"{what} twice: {twice[:5]}"


def none_lost(what, promised, found):
    lost = set(promised) - set(found)
    assert not lost, f"{what} lost: {sorted(lost)[:5]}"


def audit(home, receipts):
    """Once the writers have stopped and a tick has run. Returns what was counted."""
    requests = posted(home, r"< quartermaster> @\w+ \[(a-\d+)\] request: (.*)")
    opened = [(id, data["request"]) for id, data in events(home, "opened")]
    none_twice("asked", [text for _, text in requests])
    none_twice("opened", [id for id, _ in opened])
    none_lost("acknowledged delegations", receipts.of("asked"), opened)
    none_lost("requests in the room", requests, opened)
    none_lost("the requests of assignments", opened, requests)

    results = posted(home, r"< \w+> @quartermaster \[(a-\d+)\] done: (.*)")
    closed = [(id, data["message"]["text"].partition("done: ")[2].strip()) for id, data in events(home, "closed")]
    none_twice("said done", [id for id, _ in results])
    none_twice("closed", [id for id, _ in closed])
    none_lost("acknowledged replies", receipts.of("replied"), closed)
    none_lost("results in the room", [id for id, _ in results], [id for id, _ in closed])

    told = posted(home, r"< quartermaster> @sam (a-\d+) \(\w+\) said done .*")
    none_twice("told", told)
    none_lost("notices", [id for id, _ in closed], told)

    verified = subprocess.run([*QM, "journal", "verify", "--home", home], capture_output=True, text=True)
    assert verified.returncode == 0, verified.stdout + verified.stderr
    return {
        "acknowledged delegations": len(set(receipts.of("asked"))),
        "acknowledged replies": len(set(receipts.of("replied"))),
        "assignments": len(opened),
        "closed": len(closed),
        "undelivered attempts": len(events(home, "undelivered")),
    }
