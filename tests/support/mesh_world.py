"""Short ways to act in a mesh: `coop mesh` in this process, and the files as agent-chat would see them."""

import io
import json
import os
import re
import sys
import threading
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from unittest import mock

import pytest

from coop_substrate.cli.main import build_parser, main
from coop_substrate.mesh import turn_runner
from coop_substrate.mesh.service import MeshService
from coop_substrate.mesh.store import MeshStore
from coop_substrate.runner import daemon

TEN = [f"n{number}" for number in range(10)]
# Passes "for NAME: ..." on by the roster's hint, answers it if it is NAME, and repeats anything else.
RELAY = r"""
prompt=$(cat); new=$(printf '%s\n' "$prompt" | sed -n '/^## To answer/,$s/^> //p')
case "$new" in
"for $AGENT_NAME: "*) echo "$AGENT_NAME says 42";;
"for "*) to=${new#for }; to=${to%%:*}
    via=$(printf '%s\n' "$prompt" | sed -n "s/^- $to (relay through \([^;]*\);.*/\1/p")
    echo "<dispatch peer=\"${via:-$to}\">$new</dispatch>";;
*) echo "$new";;
esac
"""


_parser = cache(build_parser)  # Building it takes longer than most commands do.


class MeshWorld:
    def __init__(self, folder, coop=None):
        self.folder, self.coop, self.topology = Path(folder), coop, ""

    def create(self, shape, *nicks):
        self.do(None, "create", shape, *nicks)
        self.topology = shape
        return self

    def env(self, name):
        where = {"COOP_ROOT": self.coop.path} if self.coop else {"AGENT_CHAT_CONVERSATIONS_DIR": str(self.folder)}
        return where | ({"AGENT_NAME": name, "AGENT_TOPOLOGY": self.topology} if name else {})

    def text(self, name, *arguments, status=0, stdin="", env=None):
        out, code = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), 0
        with (
            mock.patch.dict(os.environ, self.env(name) | (env or {})),
            mock.patch.object(sys, "argv", ["coop", "mesh", *map(str, arguments)]),
            mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()))),
            mock.patch("coop_substrate.cli.main.build_parser", _parser),
            redirect_stdout(out),
            redirect_stderr(out),
        ):
            try:
                main()
            except SystemExit as ended:
                code = ended.code
        out.seek(0)
        printed = out.read()
        assert code == status, printed
        return printed

    def do(self, name, *arguments, **options):
        return json.loads(self.text(name, *arguments, "--json", **options))

    def refused(self, name, *arguments, **options):
        """The refusal, having checked that it changed nothing."""
        before = self.files()
        refusal = self.do(name, *arguments, status=1, **options)
        assert self.files() == before
        return refusal

    def files(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}

    @property
    def mesh(self):
        return (MeshStore.of(self.coop) if self.coop else MeshStore(str(self.folder))).mesh(self.topology)

    def path(self, edge, name="CONVO.md"):
        return self.folder / self.topology / edge / name

    def turn(self, edge):
        path = self.path(edge, "CONVO.md.turn")
        return path.read_text() if path.exists() else None

    def bodies(self, name, peer):
        return [section["body"] for section in self.do(name, "read", peer, "--all")["sections"]]

    def users(self, *names):
        entries = "".join(f"  - name: {name}\n" + "    default: true\n" * (name == names[0]) for name in names)
        (self.folder / "agents.users.yaml").write_text("users:\n" + entries)


def headings_as_agent_chat_reads(text):
    found, fenced = [], False
    for line in re.split(r"\r?\n", text):
        fenced ^= line.startswith(("```", "~~~"))
        found += [line] if not fenced and re.match(r"## \S", line) else []
    return found


def in_coop(world, shape, *nicks):
    return MeshWorld(world.path / "coop/conversations", world.home.coop).create(shape, *nicks)


@pytest.fixture(autouse=True)
def no_mesh_of_the_users(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("AGENT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USER", "nobody")


@pytest.fixture(name="ring")
def ring_of_five(tmp_path):
    """ant, bee, cat, dog and elk in a ring, with no coop."""
    return MeshWorld(tmp_path / "conversations").create("ring", "ant", "bee", "cat", "dog", "elk")


@pytest.fixture(name="petersen")
def petersen_of_relays(live):
    for nick in TEN:
        live.add_program(nick, RELAY)
    return in_coop(live, "petersen", *TEN)


@contextmanager
def watching(world):
    """The service as a host runs it."""
    service, stop = MeshService(world.home.coop), threading.Event()
    threads = [threading.Thread(target=service.run), daemon.watch_in_background(world.home.coop, stop, service.notice)]
    threads[0].start()
    try:
        yield
    finally:
        service.stop()
        stop.set()
        for thread in threads:
            thread.join()


def unattended(mesh, name, peer):
    return turn_runner.take_turn(mesh.mesh, mesh.mesh.edge(name, peer), name, threading.Event(), retry=False)
