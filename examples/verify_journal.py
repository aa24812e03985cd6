"""Check a journal's chain, and who spoke each close, without Quartermaster: python verify_journal.py journal.db"""

import hashlib
import json
import sqlite3
import sys
from pathlib import Path
from typing import Any


def is_right_party(close: dict[str, Any], agents: list[str], owner: str) -> bool:
    nick, trust = close["message"]["nick"].lower(), close["message"]["trust"]
    if close["outcome"] == "cancelled":
        return bool(nick == owner.lower() and trust == "verified")
    by_the_last_of_a_team = not agents and close["outcome"] == "declined"
    return trust in ("verified", "unsigned") and (by_the_last_of_a_team or nick in map(str.lower, agents))


def verify(path: Path) -> str:
    db = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)
    rows = db.execute("SELECT seq, at, kind, coalesce(stream, ''), actor, data, hash FROM events ORDER BY seq")
    count, previous, owner = 0, "", ""
    agents: dict[str, list[str]] = {}  # For each open assignment: its agent and that one's elders. None yet for a team.
    for count, (*row, stored) in enumerate(rows, 1):
        previous = hashlib.sha256("\n".join(map(str, [previous, *row])).encode()).hexdigest()
        seq, _, kind, stream, _, text = row
        if seq != count or stored != previous:
            sys.exit(f"The chain breaks at seq {count}.")
        data = json.loads(text)
        if kind == "owner_named":
            owner = data["owner"]
        elif kind == "opened":
            agents[stream] = data.get("agent", "").split()
        elif kind == "claimed":
            agents[stream] = [data["message"]["nick"]]
        elif kind == "released" and data.get("was_taker"):
            agents[stream] = []
        elif kind == "handed_over":
            agents[stream] = [data["agent"], *(agents[stream] if data["why"] == "retirement" else [])]
        elif kind == "closed" and not (stream in agents and is_right_party(data, agents.pop(stream), owner)):
            sys.exit(f"The close at seq {seq} does not cite the right party.")
    return f"{count}:{previous}"


if __name__ == "__main__":
    print(verify(Path(sys.argv[1])))
