"""Score the rules brain on labelled sentences, each said to its own copy of one small office.

`python -m support.sentence_scores FILE` prints each sentence that was not right, and the counts.
"""

import csv
import json
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from support.world import START, World

OWNS = {
    "coder": ["checkout", "tests", "bugs"],
    "librarian": ["receipts", "invoices", "filing"],
    "scout": ["vendors", "research"],
    "ops": ["deploys", "servers", "backups"],
    "writer": ["newsletter", "blog"],
}


def read(path):
    lines = [line for line in Path(path).read_text(encoding="utf-8").splitlines() if not line.startswith("#")]
    return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE, restval=""))


def make_office(path):
    """Make a home with work that is late, blocked, done, failed, due today and at a gate. It ends on small talk."""
    with World(path, stopped_clock=True) as world:
        for nick, owns in OWNS.items():
            world.add(nick, owns=owns)
        world.wait(minutes=-30)
        world.ask("fix the login timeout bug", "coder", expect_minutes=20)
        world.ask("file the March receipts", "librarian")
        world.ask("review our packaging suppliers", "scout")
        world.ask("renew the TLS certificate", "ops")
        world.ask("compare courier prices", "scout", due="17:00")
        world.ask("draft the spring newsletter", "writer")
        world.time = START
        world.say("librarian", "[a-2] blocked: Shall I delete the duplicate scans?")
        world.say("scout", "[a-3] done: Acme is cheapest")
        world.say("ops", "[a-4] failed: the DNS check timed out")
        world.say("coder", "/usage a-1 input_tokens=9000 cost_usd=1.25")
        world.coop("writer", "ask", "--gate", "customers", "Send it to all 40,000 customers?")
        world.qm.tick()
        world.tell("good morning")


def _effect(kind, id, data):
    """Word an event as the labels do, or return None for one that changes nothing."""
    match kind:
        case "opened" if data.get("redo_of"):
            return f"redo {data['redo_of']}"
        case "opened" | "deferred":
            how = " after" if data.get("after") else " due" if data.get("due_at") else ""
            return f"delegate {data['agent']}{how}"
        case "schedule_added":
            return f"schedule {data['agent']}"
        case "question_answered" if data["id"] == "q-1":
            return f"answer q-1 {data['text']}"
        case "question_discussed":
            return f"ask_back {data['id']}"
        case "answered" if id != "a-6":  # That is how the answer to q-1 is passed on.
            return f"answer {id}"
        case "chased" | "amended":
            return f"{'chase' if kind == 'chased' else 'amend'} {id}"
        case "closed":
            return f"{'cancel' if data['outcome'] == 'cancelled' else 'accept'} {id}"
        case "reassign_ordered":
            return f"reassign {id} {data['to']}"
        case "paused" | "resumed":
            return f"{kind[:-1]} {data.get('agent', 'all')}"
    return None


def _say(office, *texts):
    """Return the first reply, what all the texts did, and how many options the rules offered."""
    with tempfile.TemporaryDirectory(dir=office.parent) as folder:
        copy = shutil.copytree(office, Path(folder, "home"))
        with World(copy, stopped_clock=True, existing=True) as world:
            ((head,),) = world.sql("SELECT max(seq) FROM events")
            reply, *_ = [world.tell(text) for text in texts]
            rows = world.sql("SELECT kind, stream, data FROM events WHERE seq > ?", head)
    events = [(kind, id, json.loads(data)) for kind, id, data in rows]
    held = {id for kind, id, _ in events if kind == "deferred"}  # A goal's first step is held, and asked at once.
    events = [event for event in events if not (event[0] == "opened" and event[1] in held)]
    offered = [data["options"] for kind, _, data in events if kind == "question_asked"]
    return reply, sorted(filter(None, (_effect(*event) for event in events))), len(offered[0]) if offered else 0


def score(office, row):
    """Return "right", "wrong action", "one more word" (an option does what was meant) or "missed", and the reply.

    Where the label wants a yes first, right means that nothing is done until the first option does what was meant.
    """
    meant = sorted(filter(None, map(str.strip, row["effects"].split(";"))))
    reply, done, options = _say(office, row["sentence"])
    if done:
        needs_a_yes = row["confirm"] and not row["effects"].startswith("chase")  # A chase changes no work.
        return "right" if done == meant and not needs_a_yes else "wrong action", reply
    if not meant:
        return "right" if all(shown in reply for shown in row["shows"].split()) else "missed", reply
    for option in range(1, options + 1):
        if _say(office, row["sentence"], f"q-2 {option}")[1] == meant:
            return "right" if row["confirm"] and option == 1 else "one more word", reply
    return "missed", reply


if __name__ == "__main__":
    counts = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        make_office(home := Path(scratch, "office"))
        for labelled in read(sys.argv[1]):
            verdict, said = score(home, labelled)
            counts[verdict] += 1
            if verdict != "right":
                print(f"{verdict}: {' | '.join(labelled.values())}\n    {said}")
    print(dict(counts))
