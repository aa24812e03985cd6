"""What is over a stated limit is refused once that much has been read. These count bytes, and never time."""

import http.client
import io
import json
import os
import select
import socket
import tracemalloc
from contextlib import closing, contextmanager, suppress
from unittest.mock import patch

import pytest
from support.mesh_world import MeshWorld
from support.web_client import desk  # noqa: F401

from coop_substrate.cli.main import main as coop_main
from coop_substrate.mail.postman import make_round
from coop_substrate.roster.members import load_roster
from quartermaster.cli.commands import app

LIMIT = 10_000_000
HUGE = 200 * LIMIT


class Endless(io.RawIOBase):
    """A word and then blanks for ever: cut off at the limit and trimmed, it would pass for a short text."""

    given = 0

    def readable(self):
        return True

    def readinto(self, buffer):
        assert self.given < 1.1 * LIMIT, "it read on past the limit"
        piece = b" " * len(buffer) if self.given else b"yes"
        buffer[: len(piece)] = piece
        self.given += len(piece)
        return len(piece)


@contextmanager
def holding_at_most(most_bytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < most_bytes
    finally:
        tracemalloc.stop()


def sparse(path, opening=b""):
    path.write_bytes(opening)
    os.truncate(path, HUGE)
    os.utime(path, (1, 1))
    return path


@pytest.fixture
def busy(world):
    """bee has open work, closed work, a question, a task and a neighbour in the mesh."""
    world.add("ant"), world.ask(), world.ask("another")
    world.say("bee", "[a-2] done: filed"), world.say("bee", '/ask {"text": "Which?"}')
    world.coop("bee", "task", "open", "sort them")
    world.coop("bee", "mesh", "create", "pair", "bee", "ant")
    world.qm.fleet()
    return world


def everything_in(world):
    written = [path for part in ("mail", "homes", "conversations") for path in world.path.glob(f"coop/{part}/**/*.*")]
    return world.footprint(), {path: path.read_bytes() for path in written if path.suffix in (".md", ".eml")}


OWNERS = ["delegate bee -", "follow-up a-1 -", "redo a-2 -", "say -", "answer q-1 -", "answer a-1 -"]
OWNERS += ["room say bee -", "schedule add @daily bee -", "chat"]
AGENTS = ["say bee -", "reply a-1 done -", "ask -", "remember -", "remember it -", "remember --team -", "diary -"]
AGENTS += ["retire -", "mail send ant hello -", "task open it --plan -", "task close 1 -", "task block 1 -"]
AGENTS += ["mesh send ant -", "mesh record-turn --stdin"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "nick", "lines"), [(app, None, OWNERS), (coop_main, "bee", AGENTS)], ids=["qm", "coop"]
)
def test_every_command_refuses_endless_stdin_and_writes_nothing(busy, capsys, program, nick, lines):
    before, codes = everything_in(busy), {}
    for line in lines:
        given = {"argv": ["it", *line.split(), "--json"], "stdin": io.TextIOWrapper(io.BufferedReader(Endless()))}
        with patch.dict(os.environ, busy.env(nick)), patch.multiple("sys", **given), suppress(SystemExit):
            program()
        codes[line] = json.loads(capsys.readouterr().out).get("code")
    assert codes == dict.fromkeys(lines, "too_long")
    assert everything_in(busy) == before


def test_stdin_at_the_limit_is_taken_whole_beside_its_bom_and_line_break(world):
    world.coop("bee", "say", "bee", "-", input="\ufeff" + "x" * LIMIT + "\r\n")
    assert world.coop("bee", "say", "bee", "-", "--json", input="x" * (LIMIT + 1), status=1)["code"] == "too_long"
    assert [len(text) for text in world.texts()] == [LIMIT]


@pytest.mark.slow
def test_a_real_pipe_that_never_ends_is_refused(live):
    live.add("bee")
    for command, nick in (("qm delegate bee -", None), ("coop say bee -", "bee")):
        assert "over 10 MB" in live.run("sh", "-c", f"yes | {command}", nick=nick, status=1).stderr


def test_an_argument_over_the_limit_is_refused(busy):
    before, text = everything_in(busy), "x" * (LIMIT + 1)
    results = [busy.qm.delegate("bee", text), busy.qm.follow_up("a-1", text), busy.json("say", text, status=1)]
    results += [
        busy.coop("bee", *words, text, "--json", status=1) for words in (["say", "bee"], ["mesh", "send", "ant"])
    ]
    assert {result["code"] for result in results} == {"too_long"}
    assert everything_in(busy) == before


@pytest.mark.slow
def test_a_huge_or_endless_attachment_is_refused(world, tmp_path):
    world.qm.fleet()
    before = world.footprint()
    for path in (sparse(tmp_path / "huge"), "/dev/zero"):  # In this order, so that a reader with no bound stops here.
        with holding_at_most(3 * LIMIT):
            assert world.json("delegate", "bee", "read it", "--file", str(path), status=1)["code"] == "too_long"
    assert world.footprint() == before
    assert not list(world.log().parent.glob("files/*"))


def test_a_huge_letter_bounces_unread(world):
    sparse(world.log().parent / "outbox/huge.md", b"---\nto: bee@bee\n---\n")
    with holding_at_most(LIMIT // 2):
        (letter,) = make_round(world.home.coop, load_roster(world.home.coop)).done
    assert (letter["outcome"], letter["reason"]) == ("bounced", "it is over 10 MB.")


@pytest.mark.parametrize("path", ["/api/delegate", "/signin"])
def test_an_endless_http_body_is_refused(desk, path):  # noqa: F811
    host, port = desk.url.removeprefix("http://").split(":")
    headers = desk.owner.headers | {"Host": f"{host}:{port}", "Transfer-Encoding": "chunked"}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    with closing(socket.create_connection((host, int(port)), timeout=60)) as connection:
        connection.sendall(f"POST {path} HTTP/1.1\r\n{head}\r\n".encode())
        for _ in range(20):  # Twice the limit. The last chunk never comes, so an answer can't have waited for it.
            if not select.select([connection], [], [], 0)[0]:
                connection.sendall(b"%x\r\n%b\r\n" % (100_000, b" " * 100_000))
        with http.client.HTTPResponse(connection) as answer:
            answer.begin()
            assert (answer.status, json.load(answer)["code"]) == (413, "too_long")


@pytest.mark.parametrize("over", [0, 1])
def test_a_role_and_a_scratchpad_hold_their_bytes_and_no_more(tmp_path, over):
    mesh = MeshWorld(tmp_path / "talk").create("pair", "ant", "bee")
    role, scratch = "é" * 2_048 + "x" * over, "é" * 4_096 + "x" * over
    sent = mesh.do("ant", "send", "bee", f"hi <role>{role}</role><scratch>{scratch}</scratch>")
    kept = (mesh.folder / ".scratch/ant.md").read_text()
    assert ("role" in sent["applied"], kept == scratch) == (not over, not over)
    assert len(kept.encode()) <= 8_192
    assert [path.read_text() for path in mesh.folder.glob(".scratch/**/BODY.md")] == [scratch] * over


@pytest.mark.slow
def test_a_huge_role_or_scratchpad_on_disk_is_not_read_whole(tmp_path):
    mesh = MeshWorld(tmp_path / "talk").create("pair", "ant", "bee")
    mesh.do("ant", "send", "bee", "hi <role>digs</role><scratch>notes</scratch>"), mesh.do("bee", "send", "ant", "hi")
    for folder in (".roles", ".scratch"):
        sparse(mesh.folder / folder / "ant.md", b"written by hand")
    with holding_at_most(10 * LIMIT):
        assert "written by hand" in mesh.text("ant", "brief", "bee")


@pytest.mark.parametrize(("length", "said"), [(200_000, "its CLI's JSON"), (64_000_001, "over 64 MB")])
def test_a_hook_refuses_an_event_past_its_limits(world, length, said):
    assert said in world.coop("bee", "hook", "prompt", input="[" * length, status=1)
