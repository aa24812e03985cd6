"""A hundred delegations to another host, through crashes of the server and of the overseer."""

import signal
import sys

import pytest
from support.remote_world import OnMatrix, linked, unhurried  # noqa: F401
from support.synapse_server import PYTHON, Synapse
from support.world import eventually, needs

pytestmark = pytest.mark.slow

# `qm`, which is killed just before or just after it hands the request that it is given to the server.
DYING = """
import os, signal, sys
from coop_substrate.remote.matrix.transport import Matrix
from quartermaster.cli.main import main

when, words, send = sys.argv.pop(1), sys.argv.pop(1), Matrix.send

def dying(self, place, folder, entry, parcel):
    if not parcel.text.endswith("request: " + words):
        return send(self, place, folder, entry, parcel)
    if when == "after":
        send(self, place, folder, entry, parcel)
    os.kill(os.getpid(), signal.SIGKILL)

Matrix.send = dying
main()
"""


@pytest.mark.lengthy
def test_none_is_lost_or_doubled_and_no_token_leaks(live, tmp_path, unhurried, monkeypatch):  # noqa: F811
    needs(PYTHON.exists(), "Synapse, which `make test-all` installs")
    with Synapse(tmp_path / "synapse") as server:
        matrix = OnMatrix(live, server, "--token-env", "OVERSEER_TOKEN")
        monkeypatch.setenv("OVERSEER_TOKEN", matrix.overseer.token)
        rooms = [matrix.room("bee", matrix.bee, joining=False)]
        live.add_program("local", "env > environment")
        with monkeypatch.context() as elsewhere:
            elsewhere.delenv("OVERSEER_TOKEN")
            far = matrix.far_host("bee", matrix.bee, 'read -r job; env > environment; echo "$job" | tee -a ran')
            far.run()
        outputs = []

        def attempt(number):
            outputs.append(result := live.qm.delegate("bee", f"job {number}", key=str(number)))
            return result["ok"]

        def delegate(numbers):
            for number in numbers:
                eventually(lambda: attempt(number), seconds=120, pause=0.2)  # noqa: B023

        def dying(when, number, *arguments):
            return live.start(sys.executable, "-c", DYING, when, f"job {number}", *arguments)

        def finish():
            eventually(lambda: live.qm.assignments()["total_open"] == 0, seconds=240, pause=0.2)

        # With no qm up, each command sends for itself.
        for number, when in enumerate(("before", "after")):
            command = ("delegate", "bee", f"job {number}", "--key", str(number))
            eventually(lambda: dying(when, number, *command).wait(120) == -signal.SIGKILL, seconds=120)  # noqa: B023
            delegate([number])

        up = linked(live, "matrix", dying("after", 30, "up"))
        delegate(range(2, 31))
        assert up.wait(120) == -signal.SIGKILL

        live.up()
        delegate(range(31, 60))
        server.kill()
        assert not attempt(60)
        server.start()
        delegate(range(60, 90))
        finish()

        matrix.owner.call("POST", f"/rooms/{rooms[0]}/kick", {"user_id": matrix.overseer.id})
        rooms.append(matrix.room("bee", matrix.bee, joining=False))
        delegate(range(90, 100))
        live.ask(agent="local")
        finish()

        jobs = [f"job {number}" for number in range(100)]
        assert sorted((far.path / "ran").read_text().splitlines()) == sorted(jobs)
        closed = [row for row in live.qm.assignments(include_closed=True)["closed"] if row["agent"] == "bee"]
        assert sorted((row["request"], row["last_word"]) for row in closed) == sorted(zip(jobs, jobs, strict=True))
        on_the_server = [text.partition("] ")[2] for room in rooms for text in matrix.owner.texts(room)]
        for verb in ("request", "done"):
            said = [text for text in on_the_server if text.startswith(verb)]
            assert sorted(said) == sorted(f"{verb}: {job}" for job in jobs)
        assert live.verify()
        assert len(live.sql("SELECT 1 FROM events WHERE kind = 'picked_up'")) > 0

        files = [*live.path.rglob("*"), *far.path.rglob("*"), *(child.log for child in live.children)]
        assert {live.path / "environment", far.path / "environment"} <= set(files)
        everything = repr((outputs, on_the_server)).encode() + b"".join(map(content, files))
        assert matrix.overseer.token.encode() not in everything
        assert matrix.bee.token.encode() not in everything


def content(path):
    try:
        return path.read_bytes()
    except (IsADirectoryError, FileNotFoundError):  # The hosts are still running.
        return b""
