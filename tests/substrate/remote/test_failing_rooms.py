"""One room that a real Synapse, behind a gateway, keeps failing in."""

import pytest
from support.failing_proxy import gateway, listed, matrix  # noqa: F401
from support.remote_world import OnMatrix, linked, troubles, unhurried  # noqa: F401
from support.world import eventually

from coop_substrate.remote import backoff
from coop_substrate.remote.status import LinkStatus

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("under_up", [False, True])
def test_a_failing_room_holds_up_only_its_own_posts_and_keeps_their_order(live, matrix, gateway, under_up):  # noqa: F811
    room, words = matrix.room("bee", matrix.bee), [f"word {number}" for number in range(12)]
    if under_up:
        linked(live, "matrix", live.up("--no-web"))
    gateway.failing = [f"{room}/send/"]
    for text in words:  # More than go out in a round.
        assert live.json("room", "say", "bee", text, status=1)["queued"]
    live.ask(agent="ant")
    matrix.ant.say(matrix.sound, "[a-1] done")
    live.until("a-1", "closed")
    assert troubles(live.qm.fleet()) == {"bee": "remote_unreachable"}
    refused = live.qm.delegate("bee", "more")
    assert "500" in refused["reason"]
    assert "Nothing was sent" in refused["reason"]
    assert {room["name"]: room["code"] for room in listed(live)["rooms"]} == {"ant": None, "bee": "remote_unreachable"}
    gateway.failing = []
    eventually(lambda: not listed(live)["waiting"], seconds=90, pause=0.2)
    assert matrix.owner.texts(room) == [f"<sam> {text}" for text in words]
    assert live.qm.fleet()["unreachable"] == []


def test_a_failing_room_is_left_alone_for_a_while_by_later_commands(live, matrix, gateway, monkeypatch):  # noqa: F811
    monkeypatch.setattr(backoff, "backoff_seconds", lambda *_: 250)
    gateway.failing = [f"{matrix.room('bee', matrix.bee)}/send/"]
    assert live.qm.delegate("bee", "work")["code"] == "unknown_outcome"
    live.ask(agent="ant")
    assert listed(live)["waiting"] == len(gateway.spoiled) == 1


def test_a_post_that_was_stored_though_its_call_failed_frees_its_room(live, matrix, gateway, monkeypatch):  # noqa: F811
    monkeypatch.setattr(backoff, "backoff_seconds", lambda *_: 250)
    gateway.failing_late = [f"{matrix.sound}/send/"]
    live.qm.delegate("ant", "first")
    gateway.failing_late = []
    eventually(lambda: not listed(live)["waiting"])
    assert live.ask("second", agent="ant") == "a-2"
    assert len(matrix.owner.texts(matrix.sound)) == 2


def test_a_room_that_cannot_be_joined_holds_up_no_post_and_no_other_invitation(live, matrix, gateway):  # noqa: F811
    first, second = sorted(matrix.owner.make_room(name, matrix.overseer) for name in ("one", "two"))
    gateway.failing = [f"{first}/join"]
    live.ask(agent="ant")
    assert set(matrix.overseer.rooms()) == {matrix.sound, second}
    assert live.qm.fleet()["unreachable"] == []
    (waiting,) = listed(live)["ignored"]
    assert waiting["id"] == first
    assert "500" in waiting["reason"]
    gateway.failing = []
    assert {room["name"] for room in listed(live)["rooms"]} == {"ant", "one", "two"}


def test_a_withdrawn_invitation_is_not_tried_for_ever(live, matrix, gateway):  # noqa: F811
    room = matrix.owner.make_room("one", matrix.overseer)
    gateway.failing = [f"{room}/join"]
    eventually(lambda: listed(live)["ignored"])
    matrix.owner.call("POST", f"/rooms/{room}/kick", {"user_id": matrix.overseer.id})
    eventually(lambda: not listed(live)["ignored"])
    assert LinkStatus.load(live.home.coop, "matrix").setbacks == {}


def test_a_join_that_hangs_is_put_off(live, matrix, gateway, monkeypatch):  # noqa: F811
    monkeypatch.setattr(backoff, "LONGEST_BACKOFF_SECONDS", 250)
    gateway.hanging = [f"{matrix.owner.make_room('one', matrix.overseer)}/join"]
    gateway.impatient(monkeypatch)
    eventually(lambda: listed(live) and gateway.spoiled)
    live.ask(agent="ant")
    assert len(gateway.spoiled) == 1


def test_no_post_overtakes_the_introductions_and_none_waits_for_a_receipt(live, matrix, gateway):  # noqa: F811
    gateway.failing = ["/send/quartermaster.members/", "/receipt/"]
    room = matrix.room("bee", matrix.bee)
    assert live.qm.delegate("bee", "work")["code"] == "remote_unreachable"
    assert live.json("room", "say", "bee", "hello", status=1)["queued"]
    assert matrix.owner.texts(room) == []
    gateway.failing = ["/receipt/"]
    live.ask()
    matrix.far_host("bee", matrix.bee, "echo filed").run()
    live.until("a-1", "closed")
    eventually(lambda: "/receipt/" in gateway.spoiled[-1])
