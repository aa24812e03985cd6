import json
import re
import signal
import urllib.request
from contextlib import closing

import pexpect
import pytest
from support.world import eventually, is_alive

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("env", [{}, {"COOP_POLL": "1"}], ids=["notified", "polling"])
def test_up_runs_agents_records_replies_and_tells_the_owner_unasked(live, env):
    live.add_program("bee", "tr a-z A-Z")
    live.ask("posted while it was down")
    server = live.up(env=env)
    live.ask("posted while it is up")
    eventually(lambda: len(live.texts("desk")) == 2)
    assert live.sql("SELECT closing_words FROM assignments") == [
        ("@quartermaster [a-1] done: POSTED WHILE IT WAS DOWN",),
        ("@quartermaster [a-2] done: POSTED WHILE IT IS UP",),
    ]
    assert ("Polling" in server.log.read_text()) == bool(env)


def test_the_scheduler_wakes_the_tick_with_no_traffic(live):
    live.configure('tick_every = "0.2s"')
    live.add("bee")
    live.up()
    live.ask(expect_minutes=0.02)
    eventually(lambda: any("still silent" in text for text in live.texts("desk")))
    assert live.row()["chases"] == 2


def test_a_sweep_missed_while_it_was_down_is_made_at_once(live):
    live.add("bee")
    live.ask()
    live.say("bee", "[a-1] done")
    live.sql("INSERT INTO marks VALUES ('last_sweep', '2020-01-01T00:00:00Z')")
    live.up()
    eventually(lambda: any("Sweep: " in text for text in live.texts("desk")))
    assert live.kinds(None).count("swept") == 1


def test_a_second_server_is_refused_and_a_third_starts_unaided_after_sigkill(live):
    live.add_program("bee", "cat")
    first = live.up()
    assert f"process {first.pid}" in live.run("qm", "up", status=1).stderr
    first.kill()
    first.wait()
    live.up()
    assert live.run("qm", "delegate", "bee", "hello", "--wait").stdout == "hello\n"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, "down"])
def test_it_stops_cleanly_and_reports_the_job_that_it_cut_short(live, how):
    live.add_program("bee", "echo $$ > pid; sleep 600")
    live.ask()
    server = live.up()
    job = int(eventually(lambda: (live.path / "pid").exists() and (live.path / "pid").read_text()))
    live.cli("down") if how == "down" else server.send_signal(how)
    assert server.wait(20) == 0
    assert "Traceback" not in server.log.read_text()
    assert not is_alive(job)
    assert live.row()["state"] == "stalled"
    assert not live.json("status")["running"]


def test_it_takes_up_changed_settings_and_keeps_the_last_good_ones(live):
    server = live.up()
    config = live.path / "coop/coop.toml"
    config.write_text(good := config.read_text() + '\n[members.bee]\nruntime = "command"\ncommand = "cat"\n')
    eventually(lambda: (live.path / "coop/run/bee/inbox.db").exists())
    rooms = live.rooms
    config.write_text(good + "expcet = 5\n")
    eventually(lambda: 'Did you mean "expect"?' in server.log.read_text())
    rooms.post("bee", "quartermaster", "@bee [a-1] request: still served", "a" * 20)
    eventually(lambda: live.sql("SELECT 1 FROM assignments WHERE outcome = 'done'"))
    assert server.poll() is None


def test_up_in_the_background_with_a_health_check(live):
    started = json.loads(live.run("qm", "up", "--detach", "--port", "0", "--json").stdout)
    try:
        assert live.json("status")["pid"] == started["pid"]
        url = re.search(r"http://127\.0\.0\.1:\d+/healthz", (live.path / "run/up.log").read_text())[0]
        assert json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url)) == {"ok": True}
    finally:
        assert live.json("down")["was_running"]
    assert not live.json("down")["was_running"]


def test_it_prints_the_desks_link_with_a_token_only_on_a_terminal(live):
    token = live.json("web", "token")["token"]
    with closing(pexpect.spawn("qm", ["up"], env=live.env(), encoding="utf-8", timeout=60)) as terminal:
        terminal.expect(rf"Web desk: http://127\.0\.0\.1:\d+/signin#token={token}")
        terminal.expect("is up")
        terminal.sendintr()
        terminal.expect(pexpect.EOF)
    log = live.up().log.read_text()
    assert f"Web desk: {live.json('status')['web']} " in log
    assert token not in log


def test_the_web_server_is_loaded_only_once_somebody_connects(live):
    server = live.up(env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert not re.search("starlette|uvicorn", server.log.read_text())
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(live.json("status")["web"] + "/healthz").close()
    assert "uvicorn" in server.log.read_text()
    server.terminate()
    assert server.wait(20) == 0
    assert "Traceback" not in server.log.read_text()
    assert live.json("status")["web"] is None


def test_no_web_serves_nothing_and_forgets_a_killed_desks_address(live):
    live.cli("up", "--no-web", "--port", "0", status=2)
    live.home.run.mkdir(exist_ok=True)
    (live.home.run / "web.url").write_text("http://127.0.0.1:1")
    try:
        assert live.json("up", "--detach", "--no-web")["web"] is None
    finally:
        live.cli("down")
    assert "http://" not in (live.home.run / "up.log").read_text()


def test_a_backup_made_while_it_runs_verifies(live):
    live.add_program("bee", "cat")
    live.up()
    for _ in range(10):
        live.ask()
    head = live.json("journal", "backup", "copy.db")["head"]
    assert live.json("journal", "verify", "--journal", "copy.db")["head"] == head
