import importlib
import json
import os
import pty
import re
import shlex
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from typer.main import get_command
from world import eventually, needs

from coop_substrate.errors import Refusal
from quartermaster.cli.commands import app
from quartermaster.cli.main import QUICK
from quartermaster.desk import inbox
from quartermaster.journal.events import OwnerNamed
from quartermaster.overseer import Overseer
from quartermaster.tools import follow_up

HOSTILE = "[bold red]markup[/] \x1b]0;title\x07\x1b[2J \x9b31m \u202e"


def on_a_terminal(live, *arguments):
    ours, theirs = pty.openpty()
    env = live.env() | {"COLUMNS": "80", "TERM": "xterm"}
    child = subprocess.Popen(["qm", *arguments], stdin=theirs, stdout=theirs, stderr=theirs, env=env)
    os.close(theirs)
    output = b""
    try:
        while chunk := os.read(ours, 65536):
            output += chunk
    except OSError:
        pass
    os.close(ours)
    assert child.wait() == 0
    return re.sub(r"\x1b\[[0-9;]*m", "", output.decode().replace("\r\n", "\n"))


def test_agents_text_stays_text_in_every_view(live):
    live.add("bee", role=HOSTILE)
    live.ask(HOSTILE)
    live.ask(HOSTILE)
    live.say("bee", HOSTILE)
    live.say("bee", f"[a-1] done: {HOSTILE}")
    live.say("bee", f"[a-2] blocked: {HOSTILE}")
    views = ["tick", "assignments --all", "show a-1", "result a-1", "wait a-1", "sweep", "report", "fleet"]
    for view in [*views, "search markup", "journal log", "room tail bee", "agent show bee"]:
        for flags in ([], ["--json"]):
            output = live.cli(*view.split(), *flags).output
            assert not re.search("[\x1b\x07\x9b\u202e]", output), view
            assert "[bold red]markup" in output or (view, flags) == ("tick", ["--json"]), view
    assert live.cli("result", "a-1", "--raw").stdout == HOSTILE + "\n"


@pytest.mark.parametrize("view", ["assignments", "fleet", "show a-1"])
def test_tables_fit_80_columns_on_a_terminal(live, view):
    live.add("a-rather-long-nick-for-an-agent", role=HOSTILE + " and so on" * 20)
    live.ask(HOSTILE + " and so on" * 20, agent="a-rather-long-nick-for-an-agent")
    output = on_a_terminal(live, *view.split())
    assert max(map(len, output.splitlines())) <= 80 and "\x1b" not in output and "markup[/]" in output


def test_show_is_a_timeline_with_citations(world):
    world.ask()
    world.say("bee", "[a-1] blocked: which year?")
    world.qm.follow_up("a-1", "2025")
    world.say("bee", "[a-1] done: 14 filed")
    steps = [re.split(r"\s{2,}", line)[1:] for line in world.cli("show", "1").stdout.splitlines()[-4:]]
    assert steps == [
        ["bee:1", "asked bee | file the receipts"],
        ["bee:2", "bee said blocked | which year?"],
        ["bee:3", "answered | 2025"],
        ["bee:4", "closed: bee said done | 14 filed"],
    ]


@pytest.mark.parametrize(("word", "status"), [("done: x", 0), ("failed: x", 1), ("blocked: x", 3), ("progress: x", 4)])
def test_wait_exits_by_how_it_ended(world, word, status):
    world.ask()
    world.say("bee", f"[a-1] {word}")
    assert world.json("wait", "a-1", "--timeout", "0.01s", status=status)["ok"] == (status == 0)


def test_a_request_from_stdin_with_a_file(live, tmp_path):
    live.add_program("bee", 'cat "$(sed -n "s/^Attached: //p")"')
    (tmp_path / "my notes.txt").write_text("the contents")
    live.cli("delegate", "bee", "-", "--file", "my notes.txt", input="read this\n")
    live.run_once("bee")
    assert live.row()["request"].startswith("read this\n\nAttached: ") and live.row()["last_word"] == "the contents"


@pytest.mark.parametrize(
    "line",
    [
        "room say desk hi",
        "close a-1 --cancel",
        "delegate bee x",
        "follow-up a-1 x",
        "agent set bee --unsigned",
        "init --owner bee2",
    ],
)
def test_an_agent_cannot_act_as_the_owner(world, line):
    world.ask()
    before = world.footprint()
    assert world.json(*line.split(), env={"COOP_NICK": "bee"}, status=1)["code"] == "not_the_owner"
    assert world.footprint() == before


def test_the_home_is_found_by_flag_then_variable_then_folder(world, monkeypatch):
    def home(*arguments, **env):
        ran = subprocess.run(["qm", "status", "--json", *arguments], env=os.environ | env, capture_output=True)
        return json.loads(ran.stdout).get("home")

    assert home("--home", str(world.path), QM_HOME="/nowhere") == str(world.path)
    monkeypatch.chdir(world.log().parent)
    assert (home(), home(QM_HOME="/nowhere")) == (str(world.path), None)


def test_init_keeps_secrets_out_of_git_and_overwrites_nothing(world):
    needs(shutil.which("git"), "git")
    world.home.northstar.write_text("mine")
    world.cli("init", "--yes")
    world.ask()
    subprocess.run(["git", "init", "-q", world.path], check=True)
    tracked = world.run("git", "-C", world.path, "ls-files", "--others", "--exclude-standard").stdout
    assert "coop/coop.toml" in tracked and not re.search("secret|keys|journal|lock", tracked)
    assert (
        world.home.northstar.read_text() == "mine" and (world.path / "coop/homes/bee").stat().st_mode & 0o777 == 0o700
    )


def test_editing_the_config_keeps_comments_and_line_endings(world):
    config = world.path / "coop/coop.toml"
    config.write_bytes(b'\xef\xbb\xbf# mine\r\nowner = "sam"\r\n\r\n[members.bee]  # busy\r\nrole = "old"\r\n')
    world.cli("agent", "set", "BEE", "--role", "", "--owns", "tax, receipts", "--expect", "2 hours")
    world.cli("agent", "add", "ant.dev", "--command", "cat")
    saved = config.read_bytes()
    assert b"# mine\r\n" in saved and b"# busy\r\n" in saved and b"\n" not in saved.replace(b"\r\n", b"")
    assert [(one["nick"], one["role"], one["owns"], one["expect_minutes"]) for one in world.qm.fleet()["agents"]] == [
        ("bee", "", ["tax", "receipts"], 120),
        ("ant.dev", "", [], None),
    ]


def test_agent_env_is_shell_that_lets_coop_speak(world):
    script = f'eval "$(qm agent env bee --home {shlex.quote(str(world.path))})"; coop say bee hello'
    subprocess.run(["sh", "-c", script], check=True)
    assert world.texts() == ["hello"]


def test_a_removed_room_is_kept(world):
    world.say("bee", "precious")
    kept = world.json("room", "remove", "bee")["kept_in"]
    assert "precious" in (world.path / kept / "chat-log.md").read_text() and not world.log().exists()


def test_the_shell_completes_nicks_and_ids(world):
    world.ask()
    world.coop("bee", "ask", "--gate", "money", "Pay?")
    world.cli("schedule", "add", "0 9 * * *", "bee", "file them")
    world.inbox()
    for words, expected in [
        ("qm delegate b", "bee"),
        ("qm show a", "a-1"),
        ("qm ass", "assignments"),
        ("qm delegate bee more --after a", "a-1"),
        ("qm answer q", "q-1"),
        ("qm schedule remove s", "s-1"),
    ]:
        env = world.env() | {"_QM_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        assert subprocess.run(["qm"], env=env, capture_output=True, text=True).stdout.split() == [expected]


def test_every_command_has_json_and_an_example():
    def leaves(command):
        below = getattr(command, "commands", None)
        return [leaf for one in below.values() for leaf in leaves(one)] if below else [command]

    for command in leaves(get_command(app)):
        assert "Example: " in command.epilog and any("--json" in one.opts for one in command.params)


@pytest.mark.slow
def test_the_demo_tells_its_whole_story(live):
    output = live.run("qm", "demo").stdout
    for part in (
        "78498 primes",
        "chased",
        "to Celsius or to Kelvin?",
        "not picked up",
        "Known agents",
        "journal verifies",
    ):
        assert part in output


def test_removing_an_agent_keeps_the_next_ones_comment(world):
    config = world.path / "coop/coop.toml"
    config.write_text('owner = "sam"\n[members.bee]\nrole = "x"\n\n# about ant\n[members.ant]\ncommand = "cat"\n')
    world.cli("agent", "remove", "bee")
    assert config.read_text() == 'owner = "sam"\n\n# about ant\n[members.ant]\ncommand = "cat"\n'
    assert world.qm.fleet()["agents"][0]["runtime"] == "command"
    config.write_text('owner = "sam"\nmembers = { ant = { role = "x" } }\n')
    world.cli("agent", "add", "bee")
    world.cli("agent", "remove", "ant")
    assert [agent["nick"] for agent in world.qm.fleet()["agents"]] == ["bee"]


def test_tail_follows_a_room_and_says_when_it_is_re_made(live):
    live.add("bee")
    for text in ("one", "two"):
        live.say("bee", text)
    assert not live.json("room", "tail", "bee", "-n", "1")["complete"]
    follower = live.start("qm", "room", "tail", "bee", "-f", "-n", "1")
    eventually(follower.log.read_text)
    live.remake()
    live.say("bee", "three")
    eventually(lambda: "three" in follower.log.read_text() and "re-made" in follower.log.read_text())
    assert follower.log.read_text().startswith("bee:2 <bee> two\n")


def test_long_work_shows_progress_on_a_terminal_only(live):
    with live.overseer.ledger.writing():
        for _ in range(2_000):
            live.overseer.ledger.record(None, "sam", OwnerNamed(owner="sam"))
    assert "Verifying" in on_a_terminal(live, "journal", "verify")
    assert live.run("qm", "journal", "verify").stderr == ""


def test_a_cancel_tells_the_agent_and_has_nothing_else_to_say(world):
    world.ask()
    assert world.cli("close", "a-1", "--cancel").stderr == "" and "[a-1] cancel" in world.texts()[-1]


def test_the_owners_views_cover_the_mesh(live):
    live.add("ant", role="digs"), live.add("bee")
    live.coop("", "mesh", "create", "pair", "ant", "bee")
    live.coop("ant", "mesh", "send", "bee", "shall we tunnel east?")
    (edge,) = live.qm.fleet()["mesh"]
    assert edge["turn"] == "bee" and edge["since"] and "bee's turn for" in live.cli("fleet").stdout
    assert "pair: digs; " in live.cli("agent", "show", "ant").stdout
    assert "shall we tunnel east?" in live.cli("search", "tunnel").stdout


@pytest.mark.parametrize("module", QUICK)
def test_the_commands_with_a_quick_start_are_where_it_looks_for_them(module):
    declared = importlib.import_module(f"quartermaster.cli.{module}").app.registered_commands
    assert set(QUICK[module]) <= {one.name for one in declared}


def test_status_counts_all_that_the_inbox_holds(live):
    live.add("bee")
    live.coop("bee", "ask", "Shall I buy a hive?")
    assert live.json("status")["needs_you"] == ["q-1"] and "1 for you" in live.cli("status").stdout
    live.cli("inbox", "--dismiss", "q-1")
    assert live.json("status")["needs_you"] == []


def test_a_cancel_whose_reason_is_too_long_cancels_nothing(live):
    live.add("bee")
    live.ask()
    assert live.json("close", "a-1", "--cancel", "--summary", "x" * 2_001, status=1)["code"] == "too_long"
    assert live.row()["state"] == "posted"


def test_show_tells_the_story_of_a_request_that_was_never_asked(live):
    live.add("bee")
    live.ask()
    live.cli("delegate", "bee", "add them up", "--after", "a-1")
    assert "it waits for a-1" in live.cli("show", "a-2").stdout and live.json("show", "a-2")["state"] == "waiting"
    live.cli("close", "a-2", "--cancel")
    assert [step["kind"] for step in live.json("show", "a-2")["timeline"]] == ["deferred", "dropped"]
    assert "cancelled by sam before it was asked" in live.cli("show", "a-2").stdout


def test_of_two_answers_at_once_only_one_is_sent(live, monkeypatch):
    live.add("bee")
    live.ask()
    live.coop("bee", "reply", "a-1", "blocked", "which folder?")
    both_about_to_send, send = threading.Barrier(2), follow_up.send

    def send_together(*arguments):
        with suppress(threading.BrokenBarrierError):
            both_about_to_send.wait(0.3)
        return send(*arguments)

    def answer(words):
        with closing(Overseer(live.home)) as overseer, suppress(Refusal):
            inbox.answer(overseer, "a-1", words)

    monkeypatch.setattr(follow_up, "send", send_together)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(answer, ["2024", "2025"]))
    assert [kind for kind in live.kinds() if kind in ("answered", "chased")] == ["answered"]


def test_an_option_that_is_given_twice_counts_twice(world):
    world.cli("agent", "set", "bee", "--owns", "receipts, tax", "--owns", "post")
    assert world.json("agent", "show", "bee")["owns"] == ["receipts", "tax", "post"]
    for question in ("Red?", "Blue?"):
        world.coop("bee", "ask", question)
    assert world.json("inbox", "--dismiss", "q-1", "--dismiss", "q-2")["set_aside"] == 2


@pytest.mark.parametrize(
    ("due", "expected"),
    [
        ("tomorrow", "2026-03-03T23:59:59.999Z"),
        ("Friday 9:30", "2026-03-06T09:30:00.000Z"),
        ("monday", "2026-03-02T23:59:59.999Z"),
        ("monday 08:00", "2026-03-09T08:00:00.000Z"),
    ],
)
def test_a_deadline_may_name_a_day(world, due, expected):
    assert world.qm.delegate("bee", "file them", due=due)["due_at"] == expected


def test_an_agent_cannot_stop_the_fleet(world):
    assert world.json("down", env={"COOP_NICK": "bee"}, status=1)["code"] == "not_the_owner"


def test_work_that_is_past_due_and_chased_out_is_one_thing_to_read(world):
    world.ask(expect_minutes=1, due="2m")
    world.tick_through(5)
    assert len(world.inbox()) == 2 and "1 thing for you" in world.tell("what needs me?")
    assert world.cli("inbox").stdout.count("a-1") == 1
