"""Rooms that the overseer creates, and what the owner is told of rooms that don't work, against a real Synapse."""

import os
import shlex

import pytest
from support.remote_world import OnMatrix, linked, tick, unhurried  # noqa: F401
from support.synapse_server import PYTHON, Synapse
from support.world import eventually, needs

from coop_substrate.remote.matrix.content import CREATED_FOR
from coop_substrate.remote.status import link_file

pytestmark = pytest.mark.slow


@pytest.fixture
def matrix(live, synapse, unhurried):  # noqa: F811
    return OnMatrix(live, synapse)


@pytest.fixture
def server_with(tmp_path, unhurried):  # noqa: F811
    needs(PYTHON.exists(), "Synapse, which `make test-all` installs")
    return lambda **settings: Synapse(tmp_path / "synapse", **settings)


def create(live, *names):
    return {room["name"]: room for room in live.json("remote", "create-rooms", *names)["rooms"]}


def offers(live):
    """Return the commands that status, the inbox and the doctor offer for rooms."""
    findings = live.json("status"), live.json("inbox"), live.json("doctor", status=None)
    return [
        [problem["command"] for problem in findings[0]["room_problems"]],
        [item["command"] for item in findings[1]["items"] if item["id"].startswith("room:")],
        [
            (finding["fix"] or "").replace(f" --home {live.path}", "")
            for finding in findings[2]["findings"]
            if finding["check"] == "room"
        ],
    ]


def test_the_desk_and_each_far_agents_room_are_created_and_work(live, matrix):
    live.add("ant")
    rooms = create(live)
    assert {name: room["invited"] for name, room in rooms.items()} == {
        "desk": [matrix.owner.id],
        "bee": [matrix.owner.id, matrix.bee.id],
    }
    desk, room = rooms["desk"]["id"], rooms["bee"]["id"]
    matrix.owner.join(desk)
    matrix.owner.say(desk, "@bee file the receipts")
    tick(live)
    matrix.bee.join(room)
    assert matrix.bee.texts(room) == ["@bee [a-1] request: file the receipts"]
    assert "a-1" in matrix.owner.texts(desk)[-1]
    assert offers(live) == [[], [], []]


def test_a_created_room_is_private_and_the_owner_rules_it(live, matrix):
    room = create(live, "bee")["bee"]["id"]
    matrix.owner.join(room)
    state = {event["type"]: event["content"] for event in matrix.owner.call("GET", f"/rooms/{room}/state")}
    assert state["m.room.join_rules"]["join_rule"] == "invite"
    assert state["m.room.power_levels"]["users"][matrix.owner.id] == 100
    assert matrix.bee.id not in state["m.room.power_levels"]["users"]


def test_running_it_again_creates_nothing_even_with_a_new_spool(live, matrix):
    first = create(live)
    os.unlink(link_file(live.home.coop, "matrix", "db"))
    assert create(live) == {name: room | {"created": False, "invited": []} for name, room in first.items()}


def test_a_room_that_the_account_made_for_another_reason_is_passed_over(live, matrix):
    matrix.overseer.make_room("desk", matrix.owner)
    assert live.json("remote", "list")["remotes"][0]["rooms"] == []


def test_rooms_are_created_while_qm_up_is_the_link(live, matrix):
    linked(live, "matrix", live.up("--no-web"))
    room = create(live)["bee"]["id"]
    live.ask()
    assert matrix.overseer.texts(room) == ["@bee [a-1] request: file the receipts"]


@pytest.mark.parametrize("title", ["desk", ""], ids=["named", "a direct chat"])
def test_an_encrypted_desk_is_reported_with_a_command_that_mends_it(live, matrix, title):
    matrix.room("bee", matrix.bee)
    matrix.room(title, encrypted=True)
    assert offers(live) == [["qm remote create-rooms desk"]] * 3
    for command in ("status", "inbox", "doctor"):
        assert "encrypted" in live.cli(command, status=None).stdout
    desk = live.json(*shlex.split(offers(live)[0][0])[1:])["rooms"][0]["id"]
    assert offers(live) == [[], [], []]
    matrix.owner.join(desk)
    matrix.owner.say(desk, "what's open?")
    tick(live)
    assert "Nothing has been delegated" in matrix.owner.texts(desk)[-1]


@pytest.mark.parametrize("fault", ["encrypted", "removed"])
def test_an_agents_room_that_stops_working_is_reported_and_its_work_moves_to_the_new_one(live, matrix, fault):
    old = matrix.room("bee", matrix.bee)
    live.ask()
    if fault == "encrypted":
        matrix.owner.call("PUT", f"/rooms/{old}/state/m.room.encryption", {"algorithm": "m.megolm.v1.aes-sha2"})
    else:
        matrix.owner.call("POST", f"/rooms/{old}/kick", {"user_id": matrix.overseer.id})
    assert offers(live) == [["qm remote create-rooms bee"]] * 3
    assert "qm remote create-rooms bee" in live.qm.delegate("bee", "more")["reason"]
    new = create(live, "bee")["bee"]["id"]
    tick(live)
    matrix.bee.join(new)
    assert "@bee [a-1] request: file the receipts" in matrix.bee.texts(new)
    assert offers(live) == [[], [], []]


def test_an_owner_who_is_not_in_the_desk_is_told_and_invited_again(live, matrix):
    desk = create(live)["desk"]["id"]
    matrix.owner.call("POST", f"/rooms/{desk}/leave", {})
    assert offers(live) == [["qm remote create-rooms desk"]] * 3
    assert create(live, "desk")["desk"] == {"name": "desk", "id": desk, "created": False, "invited": [matrix.owner.id]}
    assert offers(live) == [[], [], []]


def test_a_later_encrypted_desk_is_reported_until_the_owner_leaves_it(live, matrix):
    create(live)
    later = matrix.room("desk", encrypted=True)
    (item,) = live.json("inbox")["items"]
    assert "use the earlier room desk" in item["text"]
    matrix.owner.call("POST", f"/rooms/{later}/leave", {})
    assert live.json("inbox")["items"] == []


def test_a_far_agent_with_no_room_on_matrix_is_not_asked(live, matrix):
    before = live.footprint()
    refused = live.qm.delegate("bee", "file the receipts")
    assert refused["code"] == "not_a_participant"
    assert "qm remote create-rooms bee" in refused["reason"]
    assert live.footprint() == before
    assert offers(live) == [["qm remote create-rooms bee"]] * 3


def test_a_far_agent_is_asked_in_the_room_that_has_it_whatever_its_name(live, matrix):
    room = matrix.room("Sam & the filer", matrix.bee)
    matrix.far_host("bee", matrix.bee, "echo filed").run()
    live.ask()
    assert matrix.bee.texts(room)[0] == "@bee [a-1] request: file the receipts"
    assert eventually(lambda: live.row()["outcome"], pause=0.2) == "done"
    assert offers(live) == [[], [], []]
    assert list(create(live)) == ["desk", "Sam-the-filer"]


def test_a_name_that_is_no_room_creates_nothing(live, matrix):
    assert "bee" in live.json("remote", "create-rooms", "desk", "bea", status=1)["reason"]
    assert matrix.overseer.rooms() == []


def test_a_server_that_encrypts_every_room_is_named_and_nothing_is_replaced(live, server_with):
    with server_with(encryption_enabled_by_default_for_room_type="invite") as server:
        matrix = OnMatrix(live, server)
        assert live.json("remote", "create-rooms", status=1)["code"] == "room_encrypted"
        assert matrix.overseer.rooms() == []
        as_if_stopped = {"name": "bee", "preset": "private_chat", "creation_content": {CREATED_FOR: matrix.owner.id}}
        matrix.overseer.call("POST", "/createRoom", as_if_stopped)
        assert live.json("remote", "list")["remotes"][0]["rooms"] == []


def test_six_rooms_are_created_within_the_limits_that_synapse_ships_with(live, server_with):
    with server_with(rc_message={}, rc_room_creation={}, rc_invites={}) as server:
        matrix = OnMatrix(live, server)
        for nick in ("ant", "fly", "gnat", "wasp"):
            matrix.agent(nick)
        assert len(create(live)) == 6
        assert len(matrix.owner.call("GET", "/sync")["rooms"]["invite"]) == 6


@pytest.mark.parametrize("version", ["10", "12"])
def test_a_rate_limit_is_waited_out_in_either_kind_of_room_version(live, server_with, version):
    with server_with(default_room_version=version, rc_room_creation={"per_second": 0.5, "burst_count": 2}) as server:
        matrix = OnMatrix(live, server)
        matrix.agent("ant"), matrix.agent("fly")
        assert list(create(live)) == ["desk", "bee", "ant", "fly"]
        assert offers(live) == [[], [], []]
