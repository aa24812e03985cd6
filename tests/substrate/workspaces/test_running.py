"""Setup, checks, ports and processes in real worktrees."""

import os
import shlex
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from support.repositories import make_repository, write
from support.world import eventually, is_alive

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.members import Member
from coop_substrate.roster.paths import Root
from coop_substrate.roster.projects import Project, Workspace
from coop_substrate.runtimes import workspace_commands
from coop_substrate.workspaces import ports, processes, removal, repository, worktrees

pytestmark = pytest.mark.slow

# It leaves its session, as a daemon does, and answers with its change's id.
SERVER = """
import os, socket
server = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
if not os.fork():
    os.setsid()
    while True:
        server.accept()[0].sendall(os.environ["COOP_CHANGE"].encode())
"""
SERVE = shlex.join([sys.executable, "-S", "-c", SERVER])


class Shop:
    def __init__(self, folder):
        self.root = Root(folder / "home/coop")
        self.path = make_repository(folder / "shop", {".gitignore": ".env\n", ".worktreeinclude": ".env\n"})
        self.project = Project("shop", str(self.path))
        self.members = []

    def member(self, change="a-1", purpose="", **settings):
        commit = repository.tip(self.root, self.project) if purpose else ""
        workspace = Workspace(replace(self.project, **settings), change, f"qm/{change}-0000", purpose, commit)
        worktrees.prepare(self.root, workspace)
        self.members.append(Member("bee", "bee", "command", workspace=workspace))
        return self.members[-1]

    def run(self, member, command, seconds=60, **options):
        return workspace_commands.run(self.root, member, command, timeout=timedelta(seconds=seconds), **options)

    def port(self, member):
        return ports.first(self.root, member.workspace)


@pytest.fixture
def shop(tmp_path):
    made = Shop(tmp_path)
    yield made
    for member in made.members:
        processes.end(made.root, member.workspace)


@pytest.fixture
def few_ports(monkeypatch):
    """Leave three free ranges to choose from, where no test that runs at the same time looks."""
    start = 10_000 + 1_000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
    first = next(port for port in range(start, start + 970, 30) if all(map(ports._is_free, range(port, port + 30))))
    monkeypatch.setattr(ports, "FIRST_PORTS", range(first, first + 30, 10))
    return first


def answer(port):
    try:
        with socket.create_connection(("127.0.0.1", port), 30) as connection:
            return connection.recv(100).decode()
    except ConnectionRefusedError:
        return None


def started(shop, member, command):
    """Run a command that leaves a process which writes its id to the file `pid`, and return that id."""
    file = Path(member.folder(shop.root), "pid")
    assert shop.run(member, command).passed
    return int(eventually(lambda: file.exists() and file.read_text()))


def test_each_change_reaches_its_own_server_and_only_the_ended_ones_stops(shop, few_ports):
    with socket.create_server(("127.0.0.1", few_ports)):
        one, other = shop.member("a-1"), shop.member("a-2")
        assert [shop.run(member, SERVE).passed for member in (one, other)] == [True, True]
        assert [answer(shop.port(member)) for member in (one, other)] == ["a-1", "a-2"]
        processes.end(shop.root, one.workspace)
        assert [answer(shop.port(member)) for member in (one, other)] == [None, "a-2"]


def test_ports_are_free_when_given_kept_while_in_use_and_given_back(shop, few_ports):
    members = [shop.member("a-1"), shop.member("a-1", "check"), shop.member("a-2")]
    with socket.create_server(("127.0.0.1", few_ports + 19)):
        with ThreadPoolExecutor() as pool:
            given = list(pool.map(shop.port, members[:2]))
        assert sorted(given) == [few_ports, few_ports + 20]
        with pytest.raises(Refusal, match="No 10 ports in a row are free"):
            shop.port(members[2])
        with socket.create_server(("127.0.0.1", given[0])):
            assert shop.port(members[0]) == given[0]
        removal.remove(shop.root, members[1].workspace)
        assert shop.port(members[2]) == given[1]


def test_a_command_is_told_its_workspace_and_given_its_input(shop):
    member = shop.member("a-7", "check")
    command = 'echo "$COOP_WORKSPACE $(pwd) $COOP_PROJECT $COOP_CHANGE $COOP_PORT $PORT $COOP_TAG $(cat)"'
    ran = shop.run(member, command, stdin="all done", env={"COOP_TAG": "a-9"})
    folder, port = member.folder(shop.root), shop.port(member)
    assert ran == (True, f"{folder} {folder} shop a-7 {port} {port} a-9 all done\n(exit status 0)", False)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere only the environment marks a process")
def test_a_daemon_that_has_no_environment_and_ignores_sigterm_is_ended(shop, monkeypatch):
    monkeypatch.setattr(processes, "STOP_GRACE_SECONDS", 0.2)
    member = shop.member()
    pid = started(shop, member, """env -i setsid sh -c 'trap "" TERM; echo $$ >pid; cd /; exec sleep 600' &""")
    processes.end(shop.root, member.workspace)
    eventually(lambda: not is_alive(pid))


def test_the_environment_alone_marks_a_process_as_on_macos(shop, monkeypatch):
    monkeypatch.setattr(processes, "limits", lambda root, workspace: {})
    member = shop.member()
    assert shop.run(member, SERVE).passed
    processes.end(shop.root, member.workspace)
    assert answer(shop.port(member)) is None


def test_a_server_is_ended_after_whatever_started_it_was_killed(shop):
    member = shop.member()
    script = f"""
import datetime, os
from coop_substrate.roster.members import *
from coop_substrate.runtimes.workspace_commands import run
run(Root({shop.root.path!r}), {member!r}, {SERVE!r}, timeout=datetime.timedelta(minutes=1))
os.kill(os.getpid(), 9)
"""
    subprocess.run([sys.executable, "-c", script])
    assert answer(shop.port(member)) == "a-1"
    processes.end(shop.root, member.workspace)
    assert answer(shop.port(member)) is None


def test_the_owners_shell_in_the_folder_is_left_alone(shop):
    member = shop.member()
    folder = member.folder(shop.root)
    with subprocess.Popen(["sh"], stdin=subprocess.PIPE, cwd=folder, env={"COOP_WORKSPACE": folder}) as shell:
        processes.end(shop.root, member.workspace)
        shell.communicate(b"exit 7\n")
    assert shell.returncode == 7


def test_a_setup_runs_until_it_has_passed_once_in_each_build(shop):
    member = shop.member(setup="echo no luck >&2; test -e ../fixed")
    folder = Path(member.folder(shop.root))
    assert workspace_commands.set_up(shop.root, member) == (False, "no luck\n(exit status 1)", False)
    folder.with_name("fixed").touch()
    assert workspace_commands.set_up(shop.root, member).passed
    assert workspace_commands.set_up(shop.root, member) is None
    folder.rename(folder.with_name("lost"))
    worktrees.prepare(shop.root, member.workspace)
    assert workspace_commands.set_up(shop.root, member).passed


def test_a_setup_that_is_tried_again_finds_its_port_free(shop):
    member = shop.member(setup=f"{SERVE} && exit 3")
    assert [workspace_commands.set_up(shop.root, member).output for _ in "12"] == ["(exit status 3)"] * 2


def test_a_setup_that_hangs_fails_at_its_timeout(shop):
    member = shop.member(setup="sleep 600", setup_timeout=timedelta(seconds=1))
    assert workspace_commands.set_up(shop.root, member) == (False, "(stopped at its timeout of 1 s)", False)


def test_a_command_that_is_asked_to_stop_has_no_result(shop):
    (stop := threading.Event()).set()
    assert shop.run(shop.member(), "sleep 600", should_stop=stop.is_set) == (False, "(stopped)", True)


def test_a_program_that_is_missing_is_the_commands_failure(shop):
    assert shop.run(shop.member(), "./check").output.endswith("(exit status 127)")


def test_output_does_not_show_what_the_copied_files_hold(shop):
    lines = ["STRIPE_KEY='sk-0123456789'", "DB=postgres://shop:hunter2hunter2@db/shop", "NODE_ENV=development"]
    write(shop.path, {".env": "\n".join(lines)})
    ran = shop.run(shop.member(), 'cat .env; echo; . ./.env; echo "$NODE_ENV refused $STRIPE_KEY and ${DB#*//}"')
    masked = "[masked: from .env]"
    assert ran.output.splitlines()[:4] == [*[masked] * 3, f"development refused {masked} and shop:{masked}@db/shop"]
