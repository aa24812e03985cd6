"""`qm pause --now`, `qm agent takeover` and `qm agent reset`, with a real runner."""

import json
import signal

import pytest
from support.real_clis import Terminal
from support.world import eventually, is_alive

from quartermaster.dispatch import interrupts

pytestmark = pytest.mark.slow

LONG_TURN = [{"run": "touch begun"}, {"sleep": 600}]
# With no -p, the stand-in plays the CLI's own interface: it runs each line that is typed.
INTERFACE = """
case " $* " in *" -p "* | *" --version "*) ;; *) echo $$ >pid; echo "$*" >opened; echo "$COOP_NICK is open"
    while read -r line; do eval "$line"; done; exit ;; esac
"""


@pytest.fixture
def busy(live):
    """`ann` in a long turn on a-1. Her next turn closes it."""
    live.add_live("ann", LONG_TURN, ["[a-1] done"])
    program = live.path / "claude"
    program.write_text(program.read_text().replace("\n", INTERFACE, 1))
    live.ask(agent="ann")
    runner = live.start("coop", "run", "ann")
    eventually((live.path / "begun").exists)
    return runner


class TestPauseNow:
    def test_a_models_work_is_held_and_goes_on_after_a_resume(self, live, busy):
        assert "Stopped ann's turn on a-1. It goes on after" in live.cli("pause", "ann", "--now").stdout
        live.until("a-1", "held")
        live.cli("resume", "ann")
        assert live.until("a-1", "closed")["outcome"] == "done"

    def test_a_watcher_is_told_that_a_models_work_is_kept(self, live, busy):
        live.cli("pause", "ann", "--now")
        assert "interrupted it. Its work is kept for the next turn" in live.cli("watch", "a-1", "--once").stdout

    def test_it_is_in_the_timeline(self, live, busy):
        live.cli("pause", "ann", "--now")
        assert "sam interrupted ann's turn" in live.cli("show", "a-1").stdout

    def test_with_no_nick_every_running_turn_is_stopped(self, live, busy):
        live.add_program("job", "touch running; sleep 600")
        live.add_program("idler", "true")
        live.ask(agent="job")
        live.start("coop", "run", "job")
        eventually((live.path / "running").exists)
        stopped = [
            (turn["agent"], turn["assignments"], turn["outcome"]) for turn in live.json("pause", "--now")["turns"]
        ]
        assert stopped == [("ann", ["a-1"], "stopped"), ("job", ["a-2"], "stopped")]
        assert live.row("a-2")["state"] == "stalled"

    def test_a_turn_that_does_not_end_is_not_called_stopped(self, live, busy, monkeypatch):
        monkeypatch.setattr(interrupts, "PATIENCE_SECONDS", 0.2)
        with_no_end = {"agent": "ann", "assignments": ["a-1"], "outcome": "running"}
        busy.send_signal(signal.SIGSTOP)
        try:
            assert live.json("pause", "--now")["turns"][0].items() >= with_no_end.items()
        finally:
            busy.send_signal(signal.SIGCONT)

    def test_an_attached_agent_is_said_to_be_left_alone(self, world):
        assert "not interrupted: bee" in world.cli("pause", "--now").stderr


class TestTakeover:
    @pytest.fixture
    def terminal(self, live, busy):
        opened = Terminal("qm", "agent", "takeover", "ann", cwd=live.path, env=live.env())
        opened.until("ann is open")
        yield opened
        opened.close()

    def test_the_interrupted_conversation_is_opened_and_its_work_held_until_the_exit(self, live, terminal):
        assert "--resume one" in (live.path / "opened").read_text()
        assert "taken it over" in live.until("a-1", "held")["standing"]
        assert len(live.prompts("ann")) == 1
        terminal.child.sendline("exit 3")
        terminal.until("ann is handed back. Its CLI ended with exit status 3.")
        assert live.until("a-1", "closed")["outcome"] == "done"
        assert [kind for kind in live.kinds(None) if kind in ("taken_over", "handed_back")] == [
            "taken_over",
            "handed_back",
        ]

    @pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
    def test_a_kill_ends_the_cli_and_hands_back(self, live, terminal, how):
        terminal.child.kill(how)
        eventually(lambda: not is_alive(int((live.path / "pid").read_text())))
        assert live.until("a-1", "closed")["outcome"] == "done"

    def test_a_pause_survives_it(self, live, terminal):
        live.cli("pause", "ann")
        terminal.child.sendline("exit")
        terminal.until("It is still paused.")
        assert live.qm.fleet()["agents"][0]["paused"]

    def test_a_resume_does_not_end_it(self, live, terminal):
        live.cli("resume")
        live.until(live.ask(agent="ann"), "held")
        assert len(live.prompts("ann")) == 1

    def test_a_second_one_is_refused(self, live, terminal):
        Terminal("qm", "agent", "takeover", "ann", cwd=live.path, env=live.env()).until("ann is taken over already")

    def test_the_cli_has_a_terminal_of_its_own_that_follows_the_owners_size(self, live, terminal):
        terminal.child.setwinsize(31, 97)
        terminal.until(lambda: terminal.child.sendline("stty size") and "31 97" in terminal.text())
        terminal.child.sendline('[ "$(tty)" != "$(readlink /proc/$PPID/fd/0)" ] && echo apart-$((1 + 1))')
        terminal.until("apart-2")

    def test_an_agent_with_no_conversation_is_refused(self, live):
        live.add_live("ann", ["unused"])
        Terminal("qm", "agent", "takeover", "ann", cwd=live.path, env=live.env()).until("ann has no conversation")

    def test_without_a_terminal_nothing_is_interrupted(self, live, busy):
        refused = live.run("qm", "agent", "takeover", "ann", "--json", status=1)
        assert json.loads(refused.stdout)["code"] == "no_takeover"
        assert [line for line in live.lines("ann") if line.startswith("/interrupt")] == []

    def test_an_acp_agent_with_no_known_interface_is_refused(self, world):
        world.add("ann", runtime="acp", command="true", dir=".")
        assert "it runs acp, and only these can" in world.cli("agent", "takeover", "ann", status=1).stderr

    def test_an_agent_in_a_container_is_refused(self, world):
        world.add_model("ann", "unused", isolation="container")
        assert "runs in a container" in world.cli("agent", "takeover", "ann", status=1).stderr


class TestReset:
    def resumes(self, live):
        live.ask(agent="ann")
        live.run_once("ann")
        return "--resume" in (live.path / "ann.argv").read_text()

    def test_only_the_next_turn_starts_a_new_conversation(self, live):
        live.add_live("ann", ["[a-1] done"], ["[a-2] done"], ["[a-3] done"])
        self.resumes(live)
        assert live.json("agent", "reset", "ann")["conversation"] == "one"
        assert [self.resumes(live), self.resumes(live)] == [False, True]
        assert "You are ann" in live.prompts("ann")[1]

    def test_a_running_turn_does_not_undo_it(self, live, busy):
        live.cli("agent", "reset", "ann")
        live.cli("pause", "--now")
        live.cli("resume")
        live.until("a-1", "closed")
        assert "--resume" not in (live.path / "ann.argv").read_text()

    @pytest.mark.parametrize("command", ["reset", "takeover"])
    def test_an_attached_agent_is_refused(self, world, command):
        assert world.json("agent", command, "bee", status=1)["code"] == "not_launched"


def test_a_turn_is_watched_to_its_close_and_its_record_shows_the_amendment(live):
    live.add_live("ann", [{"run": "echo marker"}, {"hear": True}, "[a-1] done: in tabs"])
    live.ask(agent="ann")
    watcher = live.start("qm", "watch", "a-1")
    live.start("coop", "run", "ann")
    eventually(lambda: "| marker" in watcher.log.read_text())
    assert live.row()["standing"].startswith("working; last tool call")
    live.cli("follow-up", "a-1", "use tabs", "--amend")
    assert watcher.wait(40) == 0
    assert "a-1 is closed: said done" in watcher.log.read_text().splitlines()[-1]
    eventually(lambda: "Bash echo marker (ok)" in live.cli("show", "a-1").stdout)
    assert "amended (reached it mid-turn)" in live.cli("show", "a-1").stdout
