"""Check a journal's chain, and who spoke each close, without Quartermaster: python verify_journal.py journal.db"""

import hashlib
import json
import sqlite3
import sys
from pathlib import Path


def verify(path: Path) -> str:
    db = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)
    rows = db.execute("SELECT seq, at, kind, coalesce(stream, ''), actor, data, hash FROM events ORDER BY seq")
    count, previous, owner = 0, "", ""
    assignees: dict[str, str] = {}
    for count, (*row, stored) in enumerate(rows, 1):
        previous = hashlib.sha256("\n".join(map(str, [previous, *row])).encode()).hexdigest()
        seq, _, kind, stream, _, text = row
        if seq != count or stored != previous:
            sys.exit(f"The chain breaks at seq {count}.")
        data = json.loads(text)
        if kind == "owner_named":
            owner = data["owner"]
        elif kind == "opened":
            assignees[stream] = data["agent"]
        elif kind == "closed":
            assignee, message = assignees.pop(stream, None), data["message"]
            speaker = owner if data["outcome"] == "cancelled" else assignee or ""
            if not assignee or message["nick"].lower() != speaker.lower() or message["trust"] == "unverified":
                sys.exit(f"The close at seq {seq} does not cite the right party.")
    return f"{count}:{previous}"


if __name__ == "__main__":
    print(verify(Path(sys.argv[1])))
