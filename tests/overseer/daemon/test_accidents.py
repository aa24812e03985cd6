"""What a running `qm up` does when its files are deleted, moved or half saved, or it is stuck."""

import shutil
import signal
import socket
import sys
from urllib.parse import urlsplit

import pytest
from support.world import eventually, is_alive

from quartermaster.daemon import up

pytestmark = pytest.mark.slow


@pytest.fixture
def server(live):
    """A `qm up` whose agent is at work on a-1, until the file `go` exists."""
    live.add_program("bee", "echo $$ >> jobs; until [ -e go ]; do sleep 0.05; done; echo ok")
    live.ask()
    server = live.up("--no-web")
    server.job = int(eventually(lambda: (live.path / "jobs").exists() and (live.path / "jobs").read_text()))
    return server


@pytest.mark.parametrize("folder", ["run", "coop/run"])
def test_it_fails_when_a_run_folder_is_deleted_and_the_job_is_not_run_again(live, server, folder):
    server.send_signal(signal.SIGSTOP)
    (live.path / folder).rename(live.path / "trash")
    server.send_signal(signal.SIGCONT)
    assert server.wait(30) == 1
    assert "moved or deleted" in server.log.read_text()
    assert not is_alive(server.job)
    live.run_once("bee")
    assert live.row()["state"] == "stalled"
    assert (live.path / "jobs").read_text() == f"{server.job}\n"


def test_until_it_has_noticed_it_is_still_the_one_daemon(live, server):
    server.send_signal(signal.SIGSTOP)
    try:
        for folder in ("run", "coop/run"):
            (live.path / folder).rename(live.path / f"trash-{len(folder)}")
        assert live.home.up_holder() == (server.pid, "qm up")
        assert live.json("up", "--detach", status=1)["code"] == "already_up"
        assert live.json("down")["was_running"]
    finally:
        server.send_signal(signal.SIGCONT)


def test_it_fails_when_the_home_is_moved_and_leaves_nothing_at_the_old_path(live, server):
    moved = live.path.rename(live.path.with_name("moved"))
    try:
        assert server.wait(30) == 1
        assert not live.path.exists()
        assert not is_alive(server.job)
    finally:
        shutil.rmtree(live.path, ignore_errors=True)
        moved.rename(live.path)


def test_it_fails_when_its_web_desk_does(live, tmp_path):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/uvicorn.py").write_text("raise ImportError('the install has moved')")
    server = live.up("--port", "0", env={"PYTHONPATH": str(tmp_path / "broken")})
    socket.create_connection(("127.0.0.1", urlsplit(live.json("status")["web"]).port)).close()
    assert server.wait(30) == 1


def test_a_job_outlasts_a_half_saved_roster(live, server):
    config = live.path / "coop/coop.toml"
    whole = config.read_text()
    live.add_program("wasp", "cat")
    # Once wasp has done its work, the runners have seen the file without bee.
    config.write_text(config.read_text().replace(whole[whole.index("[members.bee]") :], ""))
    live.until(live.ask(agent="wasp"), "closed")
    config.write_text(whole)
    (live.path / "go").touch()
    assert live.until("a-1", "closed")["outcome"] == "done"


def test_removing_an_agent_ends_its_job(live, server):
    live.cli("agent", "remove", "bee")
    eventually(lambda: not is_alive(server.job), 25)  # A half-saved file is given longer.


def test_down_kills_one_that_does_not_stop(live, monkeypatch):
    monkeypatch.setattr(up, "_TIMEOUT_SECONDS", 1)
    script = "import signal, sys; from coop_substrate.system.files import Lock; signal.signal(15, signal.SIG_IGN); "
    script += "Lock(sys.argv[1]).acquire(9, holder='qm up'); print('held', flush=True); signal.pause()"
    stuck = live.start(sys.executable, "-c", script, live.home.lock("up").path)
    eventually(stuck.log.read_text)
    live.cli("down", status=None)
    assert stuck.wait(30) == -signal.SIGKILL
