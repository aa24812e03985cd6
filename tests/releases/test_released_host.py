"""A far host that still runs release b704f84 works with today's overseer, over a real Synapse.

A later overseer may post more lines than that release's did, so nothing here counts a room's lines.
"""

import os
import shlex
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from support.remote_world import OnMatrix, unhurried  # noqa: F401
from support.world import REPO, eventually

pytestmark = pytest.mark.slow

# From `git archive b704f84 coop_substrate`, since a shallow clone does not hold that commit.
RELEASE = REPO / "tests/homes/coop_substrate-b704f84.tar.gz"

# As it exits, each far process notes the file behind every module of ours that it loaded.
LAUNCHER = """
import atexit, sys

sys.path.insert(0, {release!r})


@atexit.register
def note_modules():
    ours = [one for name, one in sys.modules.items() if name.split(".")[0] in ("coop_substrate", "quartermaster")]
    with open({loaded!r}, "a") as file:
        file.write("".join(one.__file__ + "\\n" for one in ours))


from coop_substrate.cli.main import main

sys.exit(main())
"""

AGENT = """
cat > "$COOP_TAG.stdin"
echo "$COOP_TAG" >> ran
case "$(cat "$COOP_TAG.stdin")" in
    *answer:*) echo converted ;;
    convert*) coop reply "$COOP_TAG" blocked "to Celsius or to Kelvin?" >&2 ;;
    linger*) trap 'touch stopped; exit 1' TERM; touch began; while :; do sleep 0.1; done ;;
    *) echo filed ;;
esac
"""


class ReleasedHost:
    """The far agent `bee`, for which `coop` is the release's: in its setting up, its runner and its jobs."""

    def __init__(self, matrix, folder):
        self.release, self._loaded = folder / "release", folder / "loaded"
        self.release.mkdir(parents=True)
        subprocess.run(["tar", "-xzf", RELEASE, "-C", self.release], check=True)
        (launcher := folder / "launcher.py").write_text(
            LAUNCHER.format(release=str(self.release), loaded=str(self._loaded))
        )
        (folder / "coop").write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, str(launcher)])} "$@"\n')
        (folder / "coop").chmod(0o755)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PATH", str(folder), prepend=os.pathsep)
            self._host = matrix.far_host("bee", matrix.bee, AGENT)
        self.path, self.coop, self.run = self._host.path, self._host.coop, self._host.run

    def loaded(self):
        return set(self._loaded.read_text().splitlines())

    def ran(self):
        return (self.path / "ran").read_text().split()

    def stdin(self, id):
        return (self.path / f"{id}.stdin").read_text()

    def sync(self):
        """Send what waits and read what is new, as a runner would."""
        return self.coop("remote", "list")


@pytest.fixture
def far(live, synapse, unhurried, tmp_path):  # noqa: F811
    matrix = OnMatrix(live, synapse)
    matrix.room("bee", matrix.bee)
    return ReleasedHost(matrix, tmp_path / "released")


def closed(live, id):
    """Ticks meanwhile, since it is the tick that runs a check."""
    return eventually(lambda: live.qm.tick() and (row := live.row(id))["state"] == "closed" and row, pause=0.2)


def test_the_far_host_runs_the_release_and_nothing_of_the_working_tree(live, far):
    live.ask("convert 451 Fahrenheit")
    runner = far.run()
    live.until("a-1", "blocked")
    runner.terminate()
    runner.wait(60)
    assert str(far.release / "coop_substrate/runtimes/runner.py") in far.loaded()
    assert [file for file in far.loaded() if not file.startswith(f"{far.release}/")] == []


def test_a_plain_request_is_done(live, far):
    live.ask("file the receipts")
    far.run()
    assert closed(live, "a-1")["outcome"] == "done"
    assert live.cli("result", "a-1").stdout.strip() == "filed"
    assert live.json("result", "a-1")["sender"]["turn"] is None
    assert far.stdin("a-1") == "file the receipts"


@pytest.mark.parametrize("runner_starts", ["before", "after"])
def test_a_check_and_a_deadline_leave_the_jobs_input_as_it_was_asked(live, far, runner_starts):
    live.configure_table("checks", filed="grep -q filed")
    if runner_starts == "before":
        runner = far.run()
        eventually(lambda: "Running" in runner.log.read_text())
    live.cli("delegate", "bee", "file the receipts\nof March", "--check", "filed", "--due", "2099-01-01T12:00")
    if runner_starts == "after":
        far.run()
    row = closed(live, "a-1")
    assert far.stdin("a-1") == "file the receipts\nof March"
    assert row["checked"]
    assert datetime.fromisoformat(row["due_at"]) == datetime(2099, 1, 1, 12, tzinfo=UTC)
    closed(live, live.ask())  # Jobs run in order, so a second run of a-1 would have come by now.
    assert far.ran() == ["a-1", "a-2"]


def test_a_question_is_answered_and_the_job_runs_again_with_its_thread(live, far):
    live.ask("convert 451 Fahrenheit")
    far.run()
    live.until("a-1", "blocked")
    live.cli("answer", "a-1", "Celsius")
    assert closed(live, "a-1")["last_word"] == "converted"
    assert far.stdin("a-1").strip() == "convert 451 Fahrenheit\n\nblocked: to Celsius or to Kelvin?\nanswer: Celsius"


def accept_prose(live, far):
    """a-1 is finished by hand while no runner runs, so only the overseer's word can keep one from running it."""
    live.ask("this one is finished by hand")
    eventually(lambda: far.sync() and "a-1" in far.coop("brief"))
    far.coop("say", "bee", "[a-1] it is all filed")
    eventually(lambda: far.sync() and live.row()["last_word"] == "it is all filed")
    live.cli("close", "a-1", "--accept")
    live.qm.tick()


def test_work_that_was_closed_on_prose_is_no_longer_open_there(live, far):
    accept_prose(live, far)
    live.ask("the next job")
    briefing = eventually(lambda: far.sync() and "the next job" in (text := far.coop("brief")) and text)
    assert "finished by hand" not in briefing


def test_the_runner_passes_over_work_that_was_closed_on_prose_and_takes_the_next_job(live, far):
    accept_prose(live, far)
    live.ask("the next job")
    eventually(lambda: far.sync() and "the next job" in far.coop("brief"))
    far.run()
    assert closed(live, "a-2")["outcome"] == "done"
    assert far.ran() == ["a-2"]
    assert live.row("a-1")["judged_by"] == "sam"


def test_a_cancel_stops_the_job_and_the_next_one_is_taken(live, far):
    live.ask("linger")
    far.run()
    eventually((far.path / "began").exists)
    live.cli("close", "a-1", "--cancel")
    eventually((far.path / "stopped").exists)
    assert closed(live, live.ask())["outcome"] == "done"
    assert live.row("a-1")["outcome"] == "cancelled"
    assert far.ran() == ["a-1", "a-2"]
