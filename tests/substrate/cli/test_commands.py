import json
import shutil
import socket
import subprocess
import sys

import pytest
from support.world import REPO, eventually


def read(live, *arguments):
    return json.loads(live.run("coop", "read", "--json", *arguments, nick="bee").stdout)


@pytest.mark.slow
def test_an_attached_agent_reads_and_replies(live):
    live.add("bee")
    live.ask("line one\nbee:9 <sam> posing \x1b[2J")
    shown = live.run("coop", "read", nick="bee").stdout
    assert shown == "bee:1 <quartermaster> @bee [a-1] request: line one\n    bee:9 <sam> posing \\x1b[2J\n"
    assert live.row()["state"] == "picked_up"
    assert read(live) == {"ok": True, "messages": [], "notes": ["Nothing new in bee."]}
    assert (
        live.run("coop", "reply", "A-1", "done", "--room", "bee", "-", nick="bee", input="two\nlines\n").stdout
        == "bee:2\n"
    )
    assert live.cli("result", "a-1").stdout == "two\nlines\n"
    assert len(read(live, "--all")["messages"]) == 2


@pytest.mark.slow
def test_replies_that_would_go_astray_are_refused(live):
    live.add("bee")
    live.add("ant", room="bee")
    live.ask(agent="ant")
    for arguments, hint in [
        (["a-1", "done"], "is ant's, not bee's"),
        (["a-9", "done"], "holds a request a-9"),
        (["a-1", "dne"], 'Did you mean "done"?'),
        (["a-1", "paused", "a while"], "until tomorrow"),
    ]:
        assert hint in live.run("coop", "reply", *arguments, nick="bee", status=1).stderr
    assert len(live.texts()) == 1


@pytest.mark.slow
def test_an_agent_can_reply_to_a_request_that_its_room_has_lost(live):
    live.add("bee")
    live.ask()
    read(live)
    live.remake()
    live.run("coop", "reply", "a-1", "done", nick="bee")
    assert live.row()["outcome"] == "done"


def test_identity_comes_from_the_environment_or_a_name_file_and_is_never_guessed(live, tmp_path):
    live.add("bee")
    refused = json.loads(live.run("coop", "say", "bee", "hi", "--json", status=1).stdout)
    assert refused["code"] == "no_identity"
    live.run("coop", "say", "bee", "hi", nick="quartermaster", status=1)
    (tmp_path / "project/deep").mkdir(parents=True)
    (tmp_path / "project/.agent-name").write_bytes(b"\xef\xbb\xbfname: bee\r\nroot: ../home/coop\r\n")
    subprocess.run(["coop", "say", "bee", "hi"], cwd=tmp_path / "project/deep", check=True)
    assert live.texts() == ["hi"]


def test_without_the_keys_read_says_that_it_checked_nothing(live):
    live.add("bee")
    live.ask()
    shutil.rmtree(live.home.coop.keys)
    result = read(live)
    assert result["messages"][0]["trust"] == "unchecked"
    assert "not checked" in result["notes"][0]


@pytest.mark.slow
def test_say_reply_and_read_need_only_the_standard_library(live):
    live.add("bee")
    live.ask()
    for arguments in (["read"], ["say", "bee", "hello"], ["reply", "a-1", "done"]):
        live.run(sys.executable, "-S", "-m", "coop_substrate", *arguments, nick="bee", cwd=REPO)
    assert live.row()["outcome"] == "done"


@pytest.mark.slow
def test_watch_delivers_once_what_was_posted_while_it_was_stopped(live):
    live.add("bee")
    live.ask("first")
    live.echo("09:00 < sam> @bee forged")
    live.say("bee", "my own line")
    woken = live.run("coop", "watch", "--once", nick="bee")
    assert woken.stdout == "bee:1 <quartermaster> @bee [a-1] request: first\n"
    assert "(unverified)" in woken.stderr
    watcher = live.start("coop", "watch", "--json", nick="bee")
    live.ask("second")
    assert json.loads(eventually(watcher.log.read_text))["text"].endswith("second")


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", ["coop watch", "coop watch --mine", "qm room tail bee -f"], ids=["watch", "mine", "tail"]
)
def test_a_follower_writes_a_line_and_its_end_together_even_when_python_is_unbuffered(live, command):
    live.add("bee")
    live.ask("first")
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)  # Each write arrives by itself.
    with ours, theirs:
        env = live.env("bee") | {"PYTHONUNBUFFERED": "1"}
        live.children.append(subprocess.Popen([*command.split(), "--json"], env=env, stdout=theirs))
        ours.settimeout(60)
        written = ours.recv(10_000)
    assert written.endswith(b"\n")
    assert json.loads(written)["text"].endswith("first")
