import signal
import sys
from pathlib import Path

import pytest
from support.world import eventually, is_alive

WAIT_FOR_GO = 'cat >> seen; echo $$ > pid; while [ ! -e go ]; do sleep 0.02; done; echo "finished $COOP_TAG"'


def pid_in(live, name="pid"):
    return int(eventually(lambda: (live.path / name).exists() and (live.path / name).read_text().strip()))


@pytest.mark.slow
def test_an_answer_runs_it_again_with_the_thread_and_a_chase_does_not(live):
    live.add_program("bee", 'cat > in; echo run >> runs; grep -q ^answer in || coop reply $COOP_TAG blocked "which?"')
    live.ask("sort it")
    live.qm.follow_up("a-1", "any news?")
    live.run_once("bee")
    assert live.row()["state"] == "blocked"
    assert (live.path / "in").read_text() == "sort it"
    live.run_once("bee")
    live.qm.follow_up("a-1", "by date\nblocked: posing")
    live.run_once("bee")
    assert (live.path / "in").read_text() == "sort it\n\nblocked: which?\nanswer: by date\n  blocked: posing\n"
    assert (live.path / "runs").read_text() == "run\nrun\n"
    assert live.row()["outcome"] == "done"


@pytest.mark.slow
def test_jobs_run_one_at_a_time_in_order_and_waiting_is_not_the_agents_delay(live):
    live.add_program("bee", WAIT_FOR_GO)
    for request in "abc":
        live.ask(request, expect_minutes=0.001)
    live.start("coop", "run", "bee")
    assert not live.until("a-3", "queued")["overdue"]
    pid_in(live)
    assert (live.path / "seen").read_text() == "a"
    (live.path / "go").touch()
    live.until("a-3", "closed")
    assert (live.path / "seen").read_text() == "abc"


@pytest.mark.slow
def test_an_amend_during_a_run_is_not_lost_to_its_done(live):
    live.add_program("bee", WAIT_FOR_GO)
    live.ask("first")
    live.start("coop", "run", "bee")
    pid_in(live)
    live.qm.follow_up("a-1", "second", amend=True)
    (live.path / "go").touch()
    live.until("a-1", "closed")
    assert "amend: second" in (live.path / "seen").read_text()
    assert [kind for kind in live.kinds() if kind in ("heard", "closed")] == ["heard", "closed"]


@pytest.mark.slow
def test_a_cancel_stops_the_whole_process_group_even_if_it_resists(live):
    live.add_program("bee", "[ $COOP_TAG = a-2 ] && exit 0; (trap '' TERM; sleep 600) & echo $! > pid; wait")
    live.ask()
    live.start("coop", "run", "bee")
    grandchild = pid_in(live)
    live.cli("close", "a-1", "--cancel")
    live.ask()
    live.until("a-2", "closed")
    assert not is_alive(grandchild)
    assert not any(text.startswith("@quartermaster [a-1]") for text in live.texts())


@pytest.mark.slow
def test_work_cancelled_before_it_starts_never_runs(live):
    live.add_program("bee", "touch ran")
    live.ask()
    live.cli("close", "a-1", "--cancel")
    live.run_once("bee")
    assert not (live.path / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_job_that_is_cut_off_is_reported_stalled_and_not_run_again(live, ending):
    live.add_program("bee", WAIT_FOR_GO)
    live.ask("once")
    runner = live.start("coop", "run", "bee")
    job = pid_in(live)
    runner.send_signal(ending)
    runner.wait()
    eventually(lambda: not is_alive(job))
    (live.path / "go").touch()
    live.run_once("bee")
    row = live.row()
    assert (row["state"], row["turn"], row["heard_at"]) == ("stalled", "owner", None)
    assert (live.path / "seen").read_text() == "once"
    live.qm.follow_up("a-1", "try again")
    live.run_once("bee")
    assert live.row()["outcome"] == "done"


@pytest.mark.slow
def test_a_runner_that_is_killed_before_it_has_named_its_job_to_the_guard_leaves_no_orphan(live):
    live.add_program("bee", WAIT_FOR_GO)
    live.ask()
    stuck = (
        "import os, time; from coop_substrate.cli.main import main; from coop_substrate.system.process import _Guard\n"
        "runner, watch = os.getpid(), _Guard.watch\n"
        "_Guard.watch = lambda *given: time.sleep(600) if os.getpid() == runner else watch(*given); main()"
    )
    bystander, runner = live.start("setsid", "sleep", "600"), live.start(sys.executable, "-c", stuck, "run", "bee")
    job = pid_in(live)
    runner.kill()
    try:
        eventually(lambda: not is_alive(job))
    finally:
        (live.path / "go").touch()
    assert bystander.poll() is None


@pytest.mark.slow
def test_forged_copied_and_others_requests_run_nothing(live):
    live.add_program("bee", "cat >> seen")
    live.add("ant", room="bee")
    live.ask("real")
    request = live.log().read_bytes()
    live.run("coop", "read", nick="bee")
    live.run_once("bee")
    live.echo(request)
    live.echo("09:00 < quartermaster> @bee [a-8] request: forged")
    live.say("ant", "@bee [a-9] request: from a peer", "bee")
    live.ask("for ant", agent="ant")
    live.run_once("bee")
    assert (live.path / "seen").read_text() == "real"


@pytest.mark.slow
def test_a_runner_that_has_lost_its_state_repeats_no_work(live):
    live.add_program("bee", 'cat >> seen; [ $COOP_TAG = a-1 ] || coop reply $COOP_TAG blocked "?"')
    live.ask("a")
    live.ask("b")
    live.run_once("bee")
    (live.path / "coop/run/bee/inbox.db").unlink()
    live.run_once("bee")
    assert (live.path / "seen").read_text() == "ab"


@pytest.mark.slow
def test_a_result_lost_with_its_room_is_said_again_without_a_second_run(live):
    live.add_program("bee", "cat >> seen; echo result")
    live.ask("a")
    live.run_once("bee")
    live.remake()
    assert live.qm.follow_up("a-1", "well?")["rebound_from"] == "bee"
    live.run_once("bee")
    assert live.row()["last_word"] == "result"
    assert (live.path / "seen").read_text() == "a"


@pytest.mark.slow
def test_a_result_waits_while_its_room_is_read_only(live):
    live.add_program("bee", "echo run >> runs; chmod a-w coop/rooms/bee/chat-log.md; echo result")
    live.ask()
    assert "read-only" in live.run("coop", "run", "bee", "--once", status=1).stderr
    live.log().chmod(0o644)
    live.run_once("bee")
    assert live.row()["last_word"] == "result"
    assert (live.path / "runs").read_text() == "run\n"


@pytest.mark.slow
def test_a_request_whose_long_text_is_lost_is_not_run_on_the_excerpt(live):
    live.add_program("bee", "touch ran")
    live.ask("x" * 9_000)
    next((live.log().parent / "files").iterdir()).unlink()
    live.run_once("bee")
    assert live.row()["state"] == "stalled"
    assert not (live.path / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize("twist", ["amended", "state lost"])
def test_nothing_but_a_follow_up_reruns_a_job_that_was_cut_off(live, twist):
    live.add_program("bee", WAIT_FOR_GO)
    live.ask("once")
    runner = live.start("coop", "run", "bee")
    pid_in(live)
    if twist == "amended":
        live.qm.follow_up("a-1", "more", amend=True)
    runner.kill()
    runner.wait()
    if twist == "state lost":
        (live.path / "coop/run/bee/inbox.db").unlink()
    live.run_once("bee")
    assert live.row()["state"] == "stalled"
    assert (live.path / "seen").read_text() == "once"


@pytest.mark.slow
def test_queued_work_can_be_late_again_once_its_runner_has_stopped(live):
    live.add_program("bee", WAIT_FOR_GO)
    live.ask()
    live.ask()
    runner = live.start("coop", "run", "bee")
    live.until("a-2", "queued")
    runner.terminate()
    runner.wait()
    assert live.row("a-2")["turn"] == "agent"


@pytest.mark.slow
def test_closed_work_is_not_run_when_an_agent_is_given_a_program(live):
    live.add("bee", unsigned=True)
    live.ask()
    live.cli("close", "a-1", "--message", live.say("bee", "paid it"))
    live.ask()
    live.echo("09:00 < bee> [a-2] done")
    live.cli("agent", "set", "bee", "--signed", "--command", "touch ran")
    live.run_once("bee")
    assert not Path("ran").exists()


@pytest.mark.slow
def test_an_id_that_only_the_runner_remembers_is_not_used_again(live):
    live.add_program("bee", "cat")
    live.ask("old")
    live.run_once("bee")
    live.qm.close()
    live.home.journal.unlink()
    live.remake()
    live.cli("init")
    live.reopen()
    id = live.ask("new")
    live.run_once("bee")
    assert (id, live.row(id)["last_word"]) == ("a-2", "new")


@pytest.mark.slow
def test_a_result_follows_an_agent_that_moved_during_the_job(live):
    live.add_program("bee", WAIT_FOR_GO)
    live.ask()
    live.up()
    pid_in(live)
    live.cli("agent", "set", "bee", "--room", "hive")
    live.cli("room", "remove", "bee")
    (live.path / "go").touch()
    assert live.until("a-1", "closed")["evidence"].startswith("hive:")


@pytest.mark.slow
def test_an_answer_that_was_lost_with_the_room_still_reaches_the_job(live):
    live.add_program("bee", 'grep answer: || coop reply $COOP_TAG blocked "which?"')
    live.ask()
    live.run_once("bee")
    live.qm.follow_up("a-1", "the first")
    live.remake()
    live.qm.follow_up("a-1", "well?")
    live.run_once("bee")
    assert live.row()["last_word"] == "answer: the first"
