"""Every state file of the substrate: as it was released, with an unknown key, newer, and damaged."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import pytest
from support.mesh_world import in_coop, no_mesh_of_the_users  # noqa: F401

from coop_substrate.formats.errors import Refusal
from coop_substrate.membership import succession
from coop_substrate.mesh import api as mesh_api
from coop_substrate.mesh import delays, relay
from coop_substrate.mesh.brakes import last_counted_turn
from coop_substrate.remote import spool
from coop_substrate.remote.accounts import load_accounts
from coop_substrate.remote.outbox import RemoteOutbox
from coop_substrate.remote.status import LinkStatus, Marker
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.roster.members import load_roster
from coop_substrate.runner.brakes import Brakes
from coop_substrate.runner.nick_lock import live_terminal
from coop_substrate.runner.terminal.attach import attachment
from coop_substrate.runner.terminal_session import TerminalSession
from coop_substrate.system.process_table import process_start_time
from coop_substrate.system.state_db import open_state


class Stored(NamedTuple):
    path: str
    fields: dict
    read: Any
    value: Any
    if_damaged: Any  # A refusal's code, or what is read from a file that mends itself.
    released: str = ""  # Its text in the release, if that was not just the fields.


def first_post(root):
    outbox = RemoteOutbox(root, "bee")
    return outbox.parcel(outbox.entries()[0]).text


FILES = {
    "terminal": Stored(
        "run/bee/terminal.json",
        {"session": "s1", "pid": os.getpid(), "born": process_start_time(os.getpid())},
        lambda root: (terminal := live_terminal(root, "bee")) and terminal.session,
        "s1",
        None,
    ),
    "activity": Stored(
        "run/bee/activity",
        {"activity": "busy"},
        lambda root: TerminalSession(root, "bee", "s1").activity(),
        "busy",
        "idle",
        released="busy",
    ),
    "link status": Stored(
        "run/.remote/matrix.json", {"failures": 3}, lambda root: LinkStatus.load(root, "matrix").failures, 3, 0
    ),
    "attachment": Stored(
        "run/bee/attachment.json",
        {"cli": "codex", "dir": "/project", "added": [], "originals": {}},
        lambda root: attachment(root, "bee")["dir"],
        "/project",
        "state_damaged",
    ),
    "retirement": Stored(
        "run/bee/retiring",
        {"heir": "bee-2"},
        lambda root: succession.pending_heir(root, "bee"),
        "bee-2",
        "state_damaged",
        released="bee-2\n",
    ),
    "marker": Stored(
        "rooms/bee/.remote",
        {"service": "matrix", "id": "!room", "speaker": "bee"},
        lambda root: Marker.of(RoomFolder(root, "bee")).id,
        "!room",
        "room_unreadable",
    ),
    "outbox entry": Stored(
        f"homes/bee/.outgoing/{1:020}+bee+0123456789abcdef.post", {"text": "hello"}, first_post, "hello", "bad_file"
    ),
}
SELF_MENDING = ["terminal", "activity", "link status"]


def put(world, path, text):
    (file := Path(world.home.coop.path, path)).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def refusal_of(call, *arguments):
    with pytest.raises(Refusal) as raised:
        call(*arguments)
    return raised.value


@pytest.mark.parametrize("stored", FILES.values(), ids=FILES)
def test_a_file_is_read_as_the_release_wrote_it(world, stored):
    put(world, stored.path, stored.released or json.dumps(stored.fields))
    assert stored.read(world.home.coop) == stored.value


@pytest.mark.parametrize("stored", FILES.values(), ids=FILES)
def test_an_unknown_key_is_passed_over(world, stored):
    put(world, stored.path, json.dumps({"version": 1, "later": True, **stored.fields}))
    assert stored.read(world.home.coop) == stored.value


@pytest.mark.parametrize("stored", FILES.values(), ids=FILES)
def test_a_newer_file_is_refused_by_name(world, stored):
    file = put(world, stored.path, json.dumps({"version": 99, **stored.fields}))
    refusal = refusal_of(stored.read, world.home.coop)
    assert refusal.code == "state_newer"
    assert str(file) in refusal.reason


@pytest.mark.parametrize("name", [name for name in FILES if name not in SELF_MENDING])
def test_a_damaged_file_is_refused_by_name(world, name):
    file = put(world, FILES[name].path, '{"version": 1, "cut')
    refusal = refusal_of(FILES[name].read, world.home.coop)
    assert refusal.code == FILES[name].if_damaged
    assert str(file) in refusal.reason


@pytest.mark.parametrize("name", SELF_MENDING)
def test_a_torn_file_that_its_next_write_mends_counts_as_missing(world, name):
    put(world, FILES[name].path, '{"version": 1, "cut')
    assert FILES[name].read(world.home.coop) == FILES[name].if_damaged


@pytest.mark.parametrize(("name", "load"), [("coop.toml", load_roster), ("remote.toml", load_accounts)])
class TestSettings:
    def prepend(self, world, name, lines):
        file = Path(world.home.coop.path, name)
        put(world, name, lines + (file.read_text() if file.exists() else ""))

    def test_version_1_changes_nothing(self, world, name, load):
        before = load(world.home.coop)
        self.prepend(world, name, "version = 1\n")
        assert load(world.home.coop) == before

    def test_a_newer_version_is_refused_before_its_new_keys(self, world, name, load):
        self.prepend(world, name, "later = true\nversion = 2\n")
        assert refusal_of(load, world.home.coop).code == "state_newer"

    def test_a_version_must_be_a_number(self, world, name, load):
        self.prepend(world, name, 'version = "two"\n')
        assert refusal_of(load, world.home.coop).code == "bad_config"


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(statement, values)


def enter(opening):
    with opening:
        pass


def test_a_newer_brakes_database_is_refused(world):
    enter(Brakes.open(world.home.coop))
    sql(world.home.coop.run_path(".brakes.db"), "PRAGMA user_version = 99")
    assert refusal_of(enter, Brakes.open(world.home.coop)).code == "state_newer"


@pytest.fixture
def released_spool(tmp_path):
    with open_state(path := str(tmp_path / "spool.db"), spool.MIGRATIONS[:1]) as db:
        db.execute("INSERT INTO places VALUES ('r1', ?)", (json.dumps({"id": "r1", "title": "bee", "later": 1}),))
    return path


def test_a_spool_passes_over_an_unknown_fact(released_spool):
    with spool.Spool.open(released_spool) as opened:
        assert opened.places["r1"].title == "bee"


def test_a_spools_note_of_a_half_sent_post_moves_to_its_room(released_spool):
    sql(released_spool, "INSERT INTO notes VALUES ('parts', ?)", '["r1 bee 0123", 2]')
    with spool.Spool.open(released_spool) as opened:
        assert opened.note("parts r1") == ["r1 bee 0123", 2]
        assert opened.note("parts") is None


def test_a_rooms_own_note_of_a_half_sent_post_is_kept(released_spool):
    sql(released_spool, "INSERT INTO notes VALUES ('parts', '[\"old\", 2]'), ('parts r1', '[\"new\", 1]')")
    with spool.Spool.open(released_spool) as opened:
        assert opened.note("parts r1") == ["new", 1]


@pytest.mark.parametrize(
    ("statement", "code"),
    [("PRAGMA user_version = 99", "state_newer"), ("UPDATE places SET facts = '{'", "state_damaged")],
)
def test_a_spool_that_cannot_be_used_is_refused_by_name(released_spool, statement, code):
    sql(released_spool, statement)
    refusal = refusal_of(enter, spool.Spool.open(released_spool))
    assert refusal.code == code
    assert released_spool in refusal.reason


@pytest.fixture
def pair(world):
    world.add("ant")
    made = in_coop(world, "pair", "ant", "bee")
    made.do("ant", "send", "bee", "hello")
    return made


def test_a_delay_is_read_as_the_release_wrote_it_past_an_unknown_key(pair):
    edge = pair.mesh.edge("ant", "bee")
    stored = {"answering": delays.turn_key(edge), "why": "tired", "since": 1, "later": True}
    pair.path("ant-bee", "held.json").write_text(json.dumps(stored))
    assert delays.read(edge).why == "tired"


@pytest.mark.parametrize(("text", "code"), [('{"version": 99}', "state_newer"), ("{", "state_damaged")])
def test_the_views_name_an_edge_whose_delay_cannot_be_read(pair, text, code):
    pair.path("ant-bee", "held.json").write_text(text)
    assert [problem["code"] for problem in mesh_api.edges(pair.coop)["unreadable"]] == [code]


@pytest.mark.parametrize("peer", ["cat", "version"])
def test_queued_dispatches_are_read_as_the_release_wrote_them(pair, monkeypatch, peer):
    monkeypatch.setattr(relay, "awaited", lambda *_: [peer])
    pair.path("ant-bee", "queued.json").write_text(json.dumps({peer: "any news?"}))
    assert relay.undelivered(pair.mesh, pair.mesh.edge("ant", "bee"), "bee") == {peer: "any news?"}


def test_a_newer_note_of_a_used_answer_is_refused(pair):
    pair.path("ant-bee", "used.json").write_text('{"version": 99}')
    assert refusal_of(relay.park_if_used, pair.mesh.edge("ant", "bee"), "bee").code == "state_newer"


def test_a_newer_note_of_a_counted_reply_is_refused(pair):
    pair.path("ant-bee", "replied.json").write_text('{"version": 99}')
    assert refusal_of(last_counted_turn, pair.mesh, pair.mesh.edge("ant", "bee")).code == "state_newer"


def test_a_newer_recording_is_refused(world):
    put(world, "run/bee/mesh-recording.json", '{"version": 99}')
    refusal = refusal_of(mesh_api.record_hook_event, world.home.coop, "bee", "prompt", {"session_id": "s1"})
    assert refusal.code == "state_newer"
