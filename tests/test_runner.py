import json
import signal
import sys
import threading
from pathlib import Path

import pytest
from world import eventually, is_alive

from coop_substrate.files import is_locked
from coop_substrate.runtimes.command import command_argv
from coop_substrate.runtimes.liveness import runner_lock, take_nick

WAIT_FOR_GO = 'cat >> seen; echo $$ > pid; while [ ! -e go ]; do sleep 0.02; done; echo "finished $COOP_TAG"'


def pid_in(live, name="pid"):
    return int(eventually(lambda: (live.path / name).exists() and (live.path / name).read_text().strip()))


def test_only_the_request_arrives_on_stdin_and_stdout_is_the_result(live):
    live.add_program("bee", 'cat > seen; echo "$COOP_NICK $COOP_TAG $COOP_ROOT $# ${QM_HOME:-no home}"')
    request = "$(touch owned); `touch owned`\n  'quoted' \\n é" + "x" * 9_000
    live.ask(request)
    live.run_once("bee")
    assert (live.path / "seen").read_text() == request and not (live.path / "owned").exists()
    assert (live.row()["outcome"], live.row()["last_word"]) == ("done", f"bee a-1 {live.home.coop.path} 0 no home")


def test_a_failure_posts_the_end_of_stderr(live):
    live.add_program("bee", "seq 1 5000 >&2; echo out; exit 3")
    live.ask()
    live.run_once("bee")
    result = live.json("result", "a-1")
    assert result["outcome"] == "failed" and result["result"].endswith("4999\n5000 (exit status 3)")
    assert len(result["result"]) < 2_100


def test_a_last_word_of_the_programs_own_stands(live):
    live.add_program("bee", 'coop reply "$COOP_TAG" declined "not my job"')
    live.ask()
    live.run_once("bee")
    assert live.texts()[1:] == ["@quartermaster [a-1] declined: not my job"]


def test_an_answer_runs_it_again_with_the_thread_and_a_chase_does_not(live):
    live.add_program("bee", 'cat > in; echo run >> runs; grep -q ^answer in || coop reply $COOP_TAG blocked "which?"')
    live.ask("sort it")
    live.qm.follow_up("a-1", "any news?")
    live.run_once("bee")
    assert live.row()["state"] == "blocked" and (live.path / "in").read_text() == "sort it"
    live.run_once("bee")
    live.qm.follow_up("a-1", "by date\nblocked: posing")
    live.run_once("bee")
    assert (live.path / "in").read_text() == "sort it\n\nblocked: which?\nanswer: by date\n  blocked: posing\n"
    assert (live.path / "runs").read_text() == "run\nrun\n" and live.row()["outcome"] == "done"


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


def test_work_cancelled_before_it_starts_never_runs(live):
    live.add_program("bee", "touch ran")
    live.ask()
    live.cli("close", "a-1", "--cancel")
    live.run_once("bee")
    assert not (live.path / "ran").exists()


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


@pytest.mark.skipif(sys.platform != "linux", reason="the guard finds such a job through /proc")
def test_a_runner_that_is_killed_before_it_has_named_its_job_to_the_guard_leaves_no_orphan(live):
    live.add_program("bee", WAIT_FOR_GO)
    live.ask()
    stuck = (
        "import time; from coop_substrate.cli.main import main; from coop_substrate.runtimes.process import Process\n"
        "Process._tell_guard = lambda *_, **__: time.sleep(600); main()"
    )
    bystander, runner = live.start("setsid", "sleep", "600"), live.start(sys.executable, "-c", stuck, "run", "bee")
    job = pid_in(live)
    runner.kill()
    try:
        eventually(lambda: not is_alive(job))
    finally:
        (live.path / "go").touch()
    assert bystander.poll() is None


def test_a_runner_starts_though_somebody_is_slow_in_looking_whether_there_is_one(live):
    live.add_program("bee", "true")
    live.run_once("bee")
    with open(runner_lock(live.home.coop, "bee").path) as looker:
        assert not is_locked(looker.fileno())
        threading.Timer(0.3, looker.close).start()
        take_nick(live.home.coop, "bee", "a test").release()
        assert looker.closed


def test_a_program_that_cannot_start_is_stalled_not_failed(live):
    live.add("bee", runtime="command", command="no-such-program --flag")
    live.ask()
    live.run_once("bee")
    assert live.row()["standing"] == 'stalled: can\'t start: the program "no-such-program" is not on PATH'


def test_a_second_runner_is_refused_and_the_holder_is_named(live):
    live.add_program("bee", "true")
    first = live.start("coop", "run", "bee")
    eventually(lambda: "Running" in first.log.read_text())
    refused = json.loads(live.run("coop", "run", "BEE", "--once", "--json", status=1).stdout)
    assert refused["code"] == "nick_in_use" and f"process {first.pid}" in refused["reason"]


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


def test_a_runner_that_has_lost_its_state_repeats_no_work(live):
    live.add_program("bee", 'cat >> seen; [ $COOP_TAG = a-1 ] || coop reply $COOP_TAG blocked "?"')
    live.ask("a")
    live.ask("b")
    live.run_once("bee")
    (live.path / "coop/run/bee/inbox.db").unlink()
    live.run_once("bee")
    assert (live.path / "seen").read_text() == "ab"


def test_a_result_lost_with_its_room_is_said_again_without_a_second_run(live):
    live.add_program("bee", "cat >> seen; echo result")
    live.ask("a")
    live.run_once("bee")
    live.remake()
    assert live.qm.follow_up("a-1", "well?")["rebound_from"] == "bee"
    live.run_once("bee")
    assert live.row()["last_word"] == "result" and (live.path / "seen").read_text() == "a"


def test_a_result_waits_while_its_room_is_read_only(live):
    live.add_program("bee", "echo run >> runs; chmod a-w coop/rooms/bee/chat-log.md; echo result")
    live.ask()
    assert "read-only" in live.run("coop", "run", "bee", "--once", status=1).stderr
    live.log().chmod(0o644)
    live.run_once("bee")
    assert live.row()["last_word"] == "result" and (live.path / "runs").read_text() == "run\n"


def test_output_over_the_limit_is_cut_with_a_mark_and_kept_whole(live):
    live.add_program("bee", "head -c 11000000 /dev/zero | tr '\\0' x")
    live.ask()
    live.run_once("bee")
    kept = live.json("result", "a-1")["result"].rpartition("All of it is in ")[2].rstrip("]")
    assert (live.path / kept).stat().st_size == 11_000_000


def test_a_request_whose_long_text_is_lost_is_not_run_on_the_excerpt(live):
    live.add_program("bee", "touch ran")
    live.ask("x" * 9_000)
    next((live.log().parent / "files").iterdir()).unlink()
    live.run_once("bee")
    assert live.row()["state"] == "stalled" and not (live.path / "ran").exists()


@pytest.mark.parametrize(
    ("command", "shell"),
    [
        ("wc -w", False),
        ("python -c 'print(1); x|y'", False),
        ("sort | uniq", True),
        ("A=1 env", True),
        ('echo "$X"', True),
    ],
)
def test_a_command_gets_a_shell_only_if_it_needs_one(command, shell):
    assert (command_argv(command)[0] == "/bin/sh") == shell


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
    assert live.row()["state"] == "stalled" and (live.path / "seen").read_text() == "once"


def test_queued_work_can_be_late_again_once_its_runner_has_stopped(live):
    live.add_program("bee", WAIT_FOR_GO)
    live.ask()
    live.ask()
    runner = live.start("coop", "run", "bee")
    live.until("a-2", "queued")
    runner.terminate()
    runner.wait()
    assert live.row("a-2")["turn"] == "agent"


def test_closed_work_is_not_run_when_an_agent_is_given_a_program(live):
    live.add("bee", unsigned=True)
    live.ask()
    live.cli("close", "a-1", "--message", live.say("bee", "paid it"))
    live.ask()
    live.echo("09:00 < bee> [a-2] done")
    live.cli("agent", "set", "bee", "--signed", "--command", "touch ran")
    live.run_once("bee")
    assert not Path("ran").exists()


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


def test_piped_lines_arrive_with_their_last_line_break(live):
    live.add_program("bee", 'while read line; do echo "got $line"; done')
    live.cli("delegate", "bee", "-", input="a\nb\n")
    live.run_once("bee")
    assert live.row()["last_word"] == "got a\ngot b"


def test_a_result_follows_an_agent_that_moved_during_the_job(live):
    live.add_program("bee", WAIT_FOR_GO)
    live.ask()
    live.up()
    pid_in(live)
    live.cli("agent", "set", "bee", "--room", "hive")
    live.cli("room", "remove", "bee")
    (live.path / "go").touch()
    assert live.until("a-1", "closed")["evidence"].startswith("hive:")


def test_a_question_whose_answer_was_lost_with_the_room_is_asked_again(live):
    live.add_program("bee", 'coop reply $COOP_TAG blocked "which?"')
    live.ask()
    live.run_once("bee")
    live.qm.follow_up("a-1", "the first")
    live.remake()
    live.qm.follow_up("a-1", "well?")
    live.run_once("bee")
    assert live.row()["state"] == "blocked"


def test_the_suggested_retry_gives_a_program_the_request_and_no_more(live):
    live.add("bee", runtime="command", command="./count", dir=".")
    live.ask("one two three")
    live.run_once("bee")
    (live.path / "count").write_text("#!/bin/sh\nwc -w\n")
    (live.path / "count").chmod(0o755)
    live.run("sh", "-c", live.row()["next_step"])
    live.run_once("bee")
    assert live.cli("result", "a-1").stdout.strip() == "3"
