import signal
import sys
import time
from pathlib import Path

import pytest
from support.world import eventually, is_alive

from coop_substrate.system import process as process_module
from coop_substrate.system.stopwatch import Stopwatch


def test_a_stopwatch_leaves_out_sleep_and_pauses(monkeypatch):
    readings = iter([0, 1, 3_601, 3_602, 3_603])
    monkeypatch.setattr("coop_substrate.system.stopwatch.time", type("Time", (), {"monotonic": lambda: next(readings)}))
    stopwatch = Stopwatch()
    assert [stopwatch.read(), stopwatch.read(), stopwatch.read(paused=True), stopwatch.read()] == [1, 3, 3, 4]


@pytest.mark.slow
@pytest.mark.parametrize(("stream", "ending"), [("stdout", ""), ("stderr", "; exit 1")])
def test_writing_to_a_stream_by_its_path_keeps_the_earlier_output(live, stream, ending):
    live.add_program("bee", f"for word in one two three; do echo $word > /dev/{stream}; done{ending}")
    live.ask()
    live.run_once("bee")
    assert "one\ntwo\nthree" in live.json("result", "a-1", status=None)["result"]


@pytest.mark.slow
@pytest.mark.parametrize("end", ["terminate", "kill"])
def test_what_a_job_leaves_running_holds_up_nothing_and_ends_with_the_runner(live, end):
    live.add_program("bee", "yes >&2 & echo $!")
    live.ask(), live.ask()
    runner = live.start("coop", "run", "bee")
    children = [int(live.until(id, "closed")["last_word"]) for id in ("a-1", "a-2")]
    assert all(map(is_alive, children))
    getattr(runner, end)()
    eventually(lambda: not any(map(is_alive, children)))


@pytest.mark.slow
def test_time_spent_stopped_does_not_count_against_a_timeout(live):
    live.add_program("bee", "touch started; while [ ! -e go ]; do sleep 0.02; done", timeout="5s")
    live.ask()
    runner = live.start("coop", "run", "bee")
    eventually((live.path / "started").exists)
    runner.send_signal(signal.SIGSTOP)
    time.sleep(5.5)
    runner.send_signal(signal.SIGCONT)
    time.sleep(0.3)
    (live.path / "go").touch()
    assert live.until("a-1", "closed")["outcome"] == "done"


@pytest.mark.slow
def test_output_that_cannot_be_stored_is_no_result(live):
    live.add_program("bee", "head -c 3000000 /dev/zero | tr '\\0' x")
    live.ask()
    limited = "import os, resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2**20,) * 2); os.execvp('coop', {})"
    live.run(sys.executable, "-c", limited.format(["coop", "run", "bee", "--once"]))
    assert "its output could not be stored" in live.row()["standing"]


@pytest.mark.parametrize("argv", [["cat"], ["no-such-program"]])
def test_no_descriptor_is_left_open(tmp_path, argv):
    def descriptors():
        return {path.name for path in Path("/dev/fd").iterdir()}

    before = descriptors()
    try:
        process_module.Process(argv, stdin=None, cwd=".", env={}, files=str(tmp_path)).finish(0)
    except FileNotFoundError:
        assert argv != ["cat"]
    eventually(lambda: len(descriptors()) <= len(before), 5)
