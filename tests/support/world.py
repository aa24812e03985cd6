"""A real home in a temporary folder, and short ways to act in it."""

import io
import json
import os
import shlex
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from coop_substrate.cli.main import main as coop_main
from coop_substrate.membership.enrol import add_member, change_member, make_room
from coop_substrate.protocol.grammar import ParsedLine
from coop_substrate.protocol.permissions import PermissionRequest
from coop_substrate.protocol.records import PermitRecord, filled, read_record
from coop_substrate.rooms.history import history
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.roster.members import load_roster
from coop_substrate.routing.rooms import RoutedRooms
from coop_substrate.runner.nick_lock import Terminal
from coop_substrate.system import clock
from coop_substrate.system.process_table import process_start_time
from quartermaster import Quartermaster
from quartermaster.audit.verify import verify
from quartermaster.cli.commands import app
from quartermaster.desk import conversation
from quartermaster.home.create import create_home
from quartermaster.home.paths import Home
from quartermaster.ledger.owner_inbox import list_needs as _needs
from quartermaster.overseer import Overseer
from quartermaster.tick.sweep import sweep

BIN = Path(sys.executable).parent
REPO = Path(__file__).parents[2]
START = datetime(2026, 3, 2, 9, 0, tzinfo=UTC)

# CliRunner builds every command of `qm` for each call, which takes longer than most commands do.
_get_command_once = cache(get_command)


def needs(available, what):
    """Skip on a laptop that lacks a tool. CI must have it."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def eventually(check, seconds=40, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(pause)
    return found


def is_alive(pid):
    return Terminal("", pid, process_start_time(pid)).is_alive()


class World:
    def __init__(self, path, stopped_clock, existing=False):
        self.path, self.home = path, Home(path)
        self.time = START if stopped_clock else None
        self.children = []
        if not existing:
            create_home(self.home, "sam", "UTC")
        self.reopen()

    def reopen(self):
        self.overseer = Overseer(self.home, now=self.now)
        self.qm = Quartermaster(self.overseer)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for child in self.children:
            child.terminate()
        for child in self.children:
            child.wait(30)
        self.qm.close()

    def restore(self, backup):
        self.qm.close()
        for leftover in self.path.glob("journal.db-*"):
            leftover.unlink()
        shutil.copy(backup, self.home.journal)
        self.reopen()

    def now(self):
        return self.time or clock.now()

    def wait(self, **span):
        self.time += timedelta(**span)

    def tick_through(self, minutes):
        """Tick once a minute. Returns what happened as (minute, "chased" or what the owner was told about)."""
        happened = []
        for minute in range(1, minutes + 1):
            self.wait(minutes=1)
            result = self.qm.tick()
            happened += [(minute, "chased") for _ in result["chased"]]
            happened += [(minute, notice["about"]) for notice in result["told"]]
        return happened

    def sweep(self):
        self.overseer.refresh()
        return sweep(self.overseer)

    def add(self, nick, **settings):
        return add_member(self.home.coop, nick, settings)

    def add_program(self, nick, script, **settings):
        (self.path / f"{nick}.sh").write_text(script)
        return self.add(nick, runtime="command", command=f"sh {shlex.quote(nick)}.sh", dir=".", **settings)

    def add_model(self, nick, *steps, **settings):
        """An agent whose CLI is the stand-in. Its last step repeats."""
        self.set_steps(nick, *steps)
        command = shlex.join([sys.executable, "-S", str(REPO / "tests/support/stand_in_cli.py")])
        return self.add(nick, runtime="claude", command=command, dir=".", **settings)

    def add_live(self, nick, *turns, runtime="claude", **settings):
        """An agent whose CLI is the stand-in for live turns. Each turn is a list of actions, and the last repeats."""
        self.set_steps(nick, *turns)
        stand_in = shlex.join([sys.executable, "-S", str(REPO / "tests/support/live_cli.py"), runtime])
        (program := self.path / runtime).write_text(f'#!/bin/sh\nexec {stand_in} "$@"')
        program.chmod(0o755)
        return self.add(nick, runtime=runtime, command=str(program), dir=".", **settings)

    def heard(self, nick):
        """Return the messages and answers that a live stand-in has taken in during its turns."""
        path = self.path / f"{nick}.heard"
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    def set_member(self, nick, **settings):
        change_member(self.home.coop, nick, settings)

    def permission_request(self, nick, number):
        """Wait for the runner's permission request with this number, from 1, in the agent's room."""
        eventually(lambda: len(self.commands(nick, "permission")) >= number, 90)
        return filled(PermissionRequest(), self.commands(nick, "permission")[number - 1])

    def permission_outcomes(self, nick):
        return [json.loads(end)["outcome"] for end in self.commands(nick, "permission-ended")]

    def permit(self, room, request, nick="quartermaster", **answer):
        """Post an answer to a permission request, as the overseer does."""
        self.say(nick, PermitRecord(request.digest, **answer).line(), room)

    def commands(self, room, command):
        """Return the arguments of each line in the room that is this slash command."""
        return [said.body for said in map(ParsedLine, self.lines(room)) if said.command == command]

    def set_steps(self, nick, *steps):
        (self.path / f"{nick}.steps").write_text(json.dumps(steps))

    def prompts(self, nick):
        path = self.path / f"{nick}.prompts"
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    def brakes(self, **limits):
        with open(self.home.coop.config, "a") as config:
            config.write("\n[brakes]\n" + "".join(f"{name} = {value}\n" for name, value in limits.items()))

    def configure_table(self, name, **settings):
        with self.home.config.open("a") as config:
            config.write(f"\n[{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))

    def tell(self, text):
        """Say it at the desk, and return the reply."""
        self.overseer.refresh()
        return conversation.say(self.overseer, text).reply

    def inbox(self):
        self.qm.fleet()
        with self.overseer.ledger.reading():
            return [(need.id, need.kind) for need in _needs(self.overseer)]

    def spoken(self, room="bee"):
        return [text for text in self.texts(room) if not text.startswith(("/usage", "/turn"))]

    def configure(self, line):
        self.home.config.write_text(line + "\n" + self.home.config.read_text())

    @property
    def rooms(self):
        return RoutedRooms(self.home.coop, load_roster(self.home.coop), lambda: self.now().timestamp())

    def log(self, room="bee"):
        return self.path / "coop/rooms" / room / "chat-log.md"

    def say(self, nick, text, room=None):
        room = room or nick
        return f"{room}:{self.rooms.post(room, nick, text, new_nonce())}"

    def echo(self, line, room="bee"):
        with self.log(room).open("ab") as log:
            log.write(line if isinstance(line, bytes) else line.encode() + b"\n")
        return f"{room}:{len(self.log(room).read_bytes().splitlines())}"

    def lines(self, room="bee"):
        return [message.text for message in history(self.rooms, room)]

    def texts(self, room="bee"):
        """Return a room's lines, without the overseer's record lines."""
        return [text for text in self.lines(room) if not read_record(text)]

    def remake(self, room="bee"):
        shutil.rmtree(self.log(room).parent)
        make_room(self.home.coop, load_roster(self.home.coop), room)

    def ask(self, request="file the receipts", agent="bee", **terms):
        result = self.qm.delegate(agent, request, **terms)
        assert result["ok"], result
        return result["id"]

    def row(self, id="a-1"):
        ledger = self.qm.assignments(include_closed=True)
        return next(row for row in ledger["open"] + ledger["closed"] if row["id"] == id)

    def sql(self, query, *values):
        with closing(sqlite3.connect(self.home.journal)) as db, db:
            return db.execute(query, values).fetchall()

    def kinds(self, stream="a-1"):
        return [kind for (kind,) in self.sql("SELECT kind FROM events WHERE stream IS ? ORDER BY seq", stream)]

    def footprint(self):
        """Changes with any post or any event."""
        logs = {path: path.read_bytes() for path in self.path.glob("coop/rooms/*/chat-log.md")}
        return logs, self.sql("SELECT count(*) FROM events")

    def verify(self):
        return verify(self.overseer.journal)

    def cli(self, *arguments, status=0, input=None, env=None):
        """`qm` in this process."""
        with patch("typer.testing._get_command", _get_command_once):
            result = CliRunner().invoke(app, ["--home", str(self.path), *arguments], input=input, env=env)
        if not isinstance(result.exception, SystemExit | None):
            raise result.exception
        assert status in (None, result.exit_code), result.output
        return result

    def json(self, *arguments, **options):
        return json.loads(self.cli(*arguments, "--json", **options).stdout)

    def coop(self, nick, *arguments, status=0, input=""):
        """`coop` in this process. Returns what it printed."""
        printed, stdin = io.TextIOWrapper(io.BytesIO()), io.TextIOWrapper(io.BytesIO(input.encode()))
        streams = {"argv": ["coop", *arguments], "stdin": stdin, "stdout": printed, "stderr": printed}
        with patch.dict(os.environ, self.env(nick)), patch.multiple(sys, **streams), pytest.raises(SystemExit) as ended:
            sys.exit(coop_main())
        printed.seek(0)
        text = printed.read()
        assert (ended.value.code or 0) == status, text
        return json.loads(text) if "--json" in arguments else text

    def env(self, nick=None):
        identity = {"COOP_NICK": nick} if nick else {}
        return os.environ | {"QM_HOME": str(self.path), "COOP_ROOT": self.home.coop.path} | identity

    def run(self, *argv, nick=None, status=0, **options):
        """A real process."""
        ran = subprocess.run(argv, env=self.env(nick), capture_output=True, text=True, timeout=60, **options)
        assert ran.returncode == status and "Traceback" not in ran.stderr, ran.stdout + ran.stderr
        return ran

    def start(self, *argv, nick=None, env=None):
        """A real process in the background, ended with the test. Its output is in `child.log`."""
        log = self.path.parent / f"child-{len(self.children)}.log"
        with log.open("w") as file:
            child = subprocess.Popen(
                argv, env=self.env(nick) | (env or {}), stdin=subprocess.DEVNULL, stdout=file, stderr=file
            )
        child.log = log
        self.children.append(child)
        return child

    def up(self, *arguments, **options):
        server = self.start("qm", "up", *arguments, **options)
        eventually(lambda: "is up" in server.log.read_text() or server.poll() is not None)
        assert server.poll() is None, server.log.read_text()
        return server

    def run_once(self, nick):
        return self.run("coop", "run", nick, "--once")

    def until(self, id, state):
        return eventually(lambda: (row := self.row(id))["state"] == state and row)
