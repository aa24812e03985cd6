"""How soon does a held tool call get the owner's answer, under `qm up`?"""

import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from benchmarks.measuring import BIN, Figure, new_home
from coop_substrate.membership.enrol import add_member
from quartermaster import Quartermaster

REQUESTS = 31
# Speaks Claude Code's protocol. It asks again and again, and notes the time at which it reads each answer.
_CLI = f"""#!{sys.executable}
import json, sys, time
if "--version" in sys.argv:
    sys.exit(print("99.0.0 (Claude Code)"))
def send(**message):
    print(json.dumps(message), flush=True)
sys.stdin.readline()
send(type="system", subtype="init", session_id="one")
for number in range({REQUESTS}):
    call = dict(subtype="can_use_tool", tool_name="Bash", input=dict(command=f"make {{number}}"))
    send(type="control_request", request_id=str(number), request=call)
    answer, at = json.loads(sys.stdin.readline()), time.time()
    assert answer["response"]["response"]["behavior"] == "allow"
    with open("receipts", "a") as receipts:
        print(at, file=receipts)
send(type="result", subtype="success", session_id="one", result="[a-1] done: all made")
"""


def _await_request(db: sqlite3.Connection, id: str) -> None:
    query = "SELECT 1 FROM events WHERE stream IS NULL AND kind = 'permission_asked' AND json_extract(data, '$.id') = ?"
    deadline = time.monotonic() + 60
    while not db.execute(query, (id,)).fetchone():
        assert time.monotonic() < deadline, f"{id} was never asked"
        time.sleep(0.02)


def run(scratch: Path) -> Figure:
    """Time each answer from the call of the action, which is before it is recorded in the room or the journal."""
    home, program = new_home(scratch), scratch / "claude"
    program.write_text(_CLI)
    program.chmod(0o755)
    add_member(home.coop, "coder", {"runtime": "claude", "command": str(program), "dir": ".", "prompts": "ask"})
    called = []
    server = subprocess.Popen([BIN / "qm", "up", "--home", home.path], stderr=subprocess.DEVNULL)
    try:
        with Quartermaster.open(home.path) as qm, closing(sqlite3.connect(home.journal)) as db:
            assert qm.delegate("coder", "make them all")["ok"]
            for id in (f"p-{number}" for number in range(1, REQUESTS + 1)):
                _await_request(db, id)
                called.append(time.time())
                assert qm.as_owner("allow", id=id)["outcome"] == "allowed"
    finally:
        server.terminate()
        server.wait()
    received = map(float, (home.path / "receipts").read_text().split())
    taken = [(end - start) * 1000 for start, end in zip(called, received, strict=True)]
    detail = f"{REQUESTS} requests in one turn; the slowest took {max(taken):.0f} ms"
    return Figure("From `allow` to the agent's receipt: median, in ms", statistics.median(taken), 100, detail)
