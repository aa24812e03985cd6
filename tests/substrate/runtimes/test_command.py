import pytest
from support.world import World, eventually

from coop_substrate.runtimes.command import command_argv


@pytest.mark.slow
def test_only_the_request_arrives_on_stdin_and_stdout_is_the_result(live):
    live.add_program("bee", 'cat > seen; echo "$COOP_NICK $COOP_TAG $COOP_ROOT $# ${QM_HOME:-no home}"')
    request = "$(touch owned); `touch owned`\n  'quoted' \\n é" + "x" * 9_000
    live.ask(request)
    live.run_once("bee")
    assert (live.path / "seen").read_text() == request
    assert not (live.path / "owned").exists()
    assert (live.row()["outcome"], live.row()["last_word"]) == ("done", f"bee a-1 {live.home.coop.path} 0 no home")


@pytest.mark.slow
def test_an_attachment_is_found_after_the_home_has_moved(tmp_path):
    (note := tmp_path / "note.txt").write_text("hello")
    with World(tmp_path / "first", stopped_clock=False) as world:
        world.add_program("bee", 'cat "$(sed -n "s/^Attached: //p")"')
        world.cli("delegate", "bee", "read it", "--file", str(note))
    with World(world.path.rename(tmp_path / "second"), stopped_clock=False, existing=True) as moved:
        moved.run_once("bee")
        assert moved.json("result", "a-1", status=None)["result"] == "hello"


def test_a_failure_posts_the_end_of_stderr(live):
    live.add_program("bee", "seq 1 5000 >&2; echo out; exit 3")
    live.ask()
    live.run_once("bee")
    result = live.json("result", "a-1")
    assert result["outcome"] == "failed"
    assert result["result"].endswith("4999\n5000 (exit status 3)")
    assert len(result["result"]) < 2_100


@pytest.mark.slow
def test_a_last_word_of_the_programs_own_stands(live):
    live.add_program("bee", 'coop reply "$COOP_TAG" declined "not my job"')
    live.ask()
    live.run_once("bee")
    assert live.texts()[1:] == ["@quartermaster [a-1] declined: not my job"]


@pytest.mark.slow
@pytest.mark.parametrize("status", [0, 1])
def test_a_pause_of_the_programs_own_stands(live, status):
    live.add_program("bee", f'coop reply "$COOP_TAG" paused "for 2 hours, the bank is shut"; exit {status}')
    live.ask()
    live.run_once("bee")
    assert live.row()["state"] == "paused"


@pytest.mark.slow
def test_a_paused_program_runs_again_with_its_thread_when_the_pause_ends(live):
    live.add_program("bee", 'grep "^go on:" || coop reply "$COOP_TAG" paused "for 2 seconds, the bank is shut"')
    live.ask()
    live.start("coop", "run", "bee")
    assert (
        eventually(lambda: live.row()["outcome"] and live.row()["last_word"]) == "go on: The pause on this has ended."
    )


@pytest.mark.slow
def test_a_pause_that_had_ended_before_the_job_began_stalls_it(live):
    live.add_program("bee", 'coop reply "$COOP_TAG" paused "until 2020-01-01T00:00:00Z, the bank is shut"')
    live.ask()
    live.run_once("bee")
    assert live.row()["state"] == "stalled"


@pytest.mark.slow
def test_a_program_that_goes_on_after_its_pause_closes_by_exiting(live):
    live.add_program(
        "bee", 'coop reply "$COOP_TAG" paused "for 2 hours"; coop reply "$COOP_TAG" progress "open after all"'
    )
    live.ask()
    live.run_once("bee")
    assert live.row()["outcome"] == "done"


@pytest.mark.slow
def test_a_program_that_cannot_start_is_stalled_not_failed(live):
    live.add("bee", runtime="command", command="no-such-program --flag")
    live.ask()
    live.run_once("bee")
    assert live.row()["standing"] == 'stalled: can\'t start: the program "no-such-program" is not on PATH'


@pytest.mark.slow
def test_output_over_the_limit_is_cut_with_a_mark_and_kept_whole(live):
    live.add_program("bee", "head -c 11000000 /dev/zero | tr '\\0' x")
    live.ask()
    live.run_once("bee")
    kept = live.json("result", "a-1")["result"].rpartition("All of it is in ")[2].rstrip("]")
    assert (live.path / kept).stat().st_size == 11_000_000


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


@pytest.mark.slow
def test_piped_lines_arrive_with_their_last_line_break(live):
    live.add_program("bee", 'while read line; do echo "got $line"; done')
    live.cli("delegate", "bee", "-", input="a\nb\n")
    live.run_once("bee")
    assert live.row()["last_word"] == "got a\ngot b"


@pytest.mark.slow
def test_the_suggested_retry_gives_a_program_the_request_and_no_more(live):
    live.add("bee", runtime="command", command="./count", dir=".")
    live.ask("one two three")
    live.run_once("bee")
    (live.path / "count").write_text("#!/bin/sh\nwc -w\n")
    (live.path / "count").chmod(0o755)
    live.run("sh", "-c", live.row()["next_step"])
    live.run_once("bee")
    assert live.cli("result", "a-1").stdout.strip() == "3"
