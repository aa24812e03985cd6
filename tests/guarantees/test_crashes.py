import itertools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.world import eventually

from quartermaster import Quartermaster
from quartermaster.audit.verify import verify
from quartermaster.ingest.catch_up import send_lock
from quartermaster.journal.events import Intended

pytestmark = pytest.mark.slow

# Calls that change a file, or begin or end a transaction.
EFFECTS = {"execute", "write", "fsync", "flock", "unlink", "close", "rollback"}

DELEGATOR = """
import sys
from quartermaster import Quartermaster
with Quartermaster.open() as qm:
    for number in range(25):
        assert qm.delegate("bee", f"{sys.argv[1]} {number}", key=sys.argv[2] and f"key {number}" or None)["ok"]
"""


def delegate_and_die_at(home, step):
    """False if the delegation finished before it came to that step."""
    if (pid := os.fork()) == 0:
        try:
            steps = itertools.count()

            def profile(frame, event, function):
                if event == "c_call" and function.__name__ in EFFECTS and next(steps) == step:
                    os.kill(os.getpid(), signal.SIGKILL)

            qm = Quartermaster.open(home)
            sys.setprofile(profile)
            qm.delegate("bee", f"step {step}")
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(pid, 0)[1])


def test_sigkill_at_any_step_leaves_a_request_with_its_assignment_or_neither(live):
    live.add("bee")
    live.qm.close()  # SQLite connections must not cross a fork.
    histories = []
    for step in itertools.count():
        home = shutil.copytree(live.path, f"home-{step}")
        killed = delegate_and_die_at(home, step)
        with Quartermaster.open(home) as qm:
            opened = qm.assignments()["total_open"]
            assert opened == len(Path(home, "coop/rooms/bee/chat-log.md").read_text().splitlines())
            assert verify(qm._overseer.journal)["ok"]
            histories.append(" ".join(event.kind for event in qm._overseer.ledger.events_of("a-1")))
        if not killed:
            break
    assert list(dict.fromkeys(histories)) == ["", "intended undelivered", "intended opened"]
    assert len(histories) > 50


def test_a_live_sender_is_never_raced(world):
    intent = Intended(agent="bee", room="bee", request="slow", nonce="a" * 20)
    with send_lock(world.overseer, intent.nonce):
        with world.overseer.ledger.writing():
            world.overseer.ledger.record("a-1", "sam", intent)
        assert "Still being sent" in world.qm.assignments()["bound"]["note"]
        assert world.kinds() == ["intended"]
    world.qm.assignments()
    assert world.kinds() == ["intended", "undelivered"]


def delegate_from_eight_processes(live, same_keys):
    live.add("bee")
    live.up()
    arguments = [("same", "keyed") if same_keys else (str(number), "") for number in range(8)]
    children = [subprocess.Popen([sys.executable, "-c", DELEGATOR, *pair], env=live.env()) for pair in arguments]
    eventually(lambda: all(child.poll() is not None for child in children), 120)
    assert [child.returncode for child in children] == [0] * 8
    assert live.verify()["ok"]
    return live.qm.assignments()["open"], live.log().read_text().splitlines()


def test_eight_processes_delegating_25_times_each_give_200_assignments_and_200_requests(live):
    rows, lines = delegate_from_eight_processes(live, same_keys=False)
    assert {row["id"] for row in rows} == {f"a-{number}" for number in range(1, 201)}
    assert len({row["request"] for row in rows}) == len(lines) == 200


def test_eight_processes_racing_on_the_same_keys_send_each_request_once(live):
    rows, lines = delegate_from_eight_processes(live, same_keys=True)
    assert len(rows) == len(lines) == 25
