"""One room whose history a real Synapse, behind a gateway, keeps failing to give."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from support.failing_proxy import gateway, listed, matrix  # noqa: F401
from support.remote_world import linked, troubles, unhurried  # noqa: F401
from support.world import eventually

from coop_substrate.formats.errors import Refusal
from coop_substrate.remote import access, backoff
from coop_substrate.remote.matrix import timeline
from coop_substrate.remote.status import link_file
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.routing.rooms import RoutedRooms

pytestmark = pytest.mark.slow

REQUEST = "@bee [a-1] request: file the receipts"
STEPS = [f"[a-1] progress: step {number}" for number in range(timeline.EVENTS_A_SYNC + 3)]
BEHIND = {"bee": "remote_unreachable"}


@pytest.fixture
def home(live, matrix, gateway):  # noqa: F811
    """`bee` has a-1, and has said more than a sync gives. Its history fails, and that of `ant` does not."""
    live.matrix, live.gateway, live.room = matrix, gateway, matrix.room("bee", matrix.bee)
    live.ask(expect_minutes=0.0001)
    gateway.failing = [f"{live.room}/messages"]
    for text in STEPS:
        matrix.bee.say(live.room, text)
    return live


def catch_up(home):
    home.gateway.failing = home.gateway.hanging = []
    eventually(lambda: home.qm.fleet()["unreachable"] == [], seconds=90, pause=0.2)


@pytest.mark.parametrize("under_up", [False, True])
def test_only_that_room_waits_and_it_catches_up_in_order(home, under_up):
    assert troubles(home.qm.fleet()) == BEHIND
    up = under_up and linked(home, "matrix", home.up("--no-web"))
    home.matrix.bee.say(home.room, "[a-1] done: filed")  # A sync gives this one, with no sign of the gap.
    home.matrix.ant.say(home.matrix.sound, f"[{home.ask(agent='ant')}] done")
    home.until("a-2", "closed")
    if up:
        up.kill()
        up.wait()
        linked(home, "matrix", home.up("--no-web"))
    assert troubles(home.qm.fleet()) == BEHIND
    row = home.row()
    assert (row["state"], row["observed"], row["chases"]) == ("posted", False, 0)
    assert home.log().read_text().count("\n") == 1
    assert not home.json("room", "tail", "bee")["complete"]
    refused = home.qm.delegate("bee", "more")
    assert all(words in refused["reason"] for words in ("history", "500", "Nothing was sent"))
    assert {room["name"]: room["code"] for room in listed(home)["rooms"]} == {"ant": None} | BEHIND
    catch_up(home)
    assert home.texts() == [REQUEST, *STEPS, "[a-1] done: filed"]
    assert home.row()["outcome"] == "done"


def test_posts_and_word_of_a_close_wait_for_the_gap_to_be_filled(home):
    def hints():
        events = home.matrix.owner.call("GET", f"/rooms/{home.room}/messages", dir="b")["chunk"]
        return [event["content"]["id"] for event in events if event["type"] == "quartermaster.closed"]

    assert troubles(home.qm.fleet()) == BEHIND
    assert home.qm.tick()["chased"] == []
    for text in ("one", "two"):
        queued = home.json("room", "say", "bee", text, status=1)
        assert queued["queued"]
        assert "history" in queued["reason"]
    home.rooms.send_close_hint("bee", "a-1")
    assert listed(home)["waiting"] == 2
    assert home.matrix.owner.texts(home.room) == [REQUEST, *STEPS]
    assert not hints()
    catch_up(home)
    assert home.texts() == [REQUEST, *STEPS, "one", "two"]
    assert eventually(hints) == ["a-1"]


def test_a_post_that_waits_for_the_gap_does_not_rush_those_of_other_rooms(home, monkeypatch):
    monkeypatch.setattr(access, "HURRIED_POST_SECONDS", 60)
    assert troubles(home.qm.fleet()) == BEHIND
    rooms = RoutedRooms(home.home.coop, home.rooms.roster, hurried=True)
    with pytest.raises(Refusal, match="The post is kept"):
        rooms.post("bee", "quartermaster", "one", new_nonce())
    assert rooms.post("ant", "quartermaster", "two", new_nonce()) == 1


@pytest.mark.parametrize(
    ("answer", "others"),
    [
        ((403, {"errcode": "M_FORBIDDEN"}), {}),
        ((200, {"end": "nowhere"}), {}),
        ((429, {"errcode": "M_LIMIT_EXCEEDED"}), {"ant": "rate_limited", "matrix:*": "rate_limited"}),
    ],
)
def test_a_refusal_or_nonsense_is_the_rooms_and_a_rate_limit_is_everybodys(home, answer, others):
    home.gateway.failure = answer
    found = troubles(home.qm.fleet())
    assert found.pop("bee")
    assert found == others
    catch_up(home)
    assert home.texts() == [REQUEST, *STEPS]


def test_later_commands_leave_the_history_alone_for_a_while(home, monkeypatch):
    monkeypatch.setattr(backoff, "backoff_seconds", lambda *_: 250)
    assert [troubles(home.qm.fleet()) for _ in range(3)] == [BEHIND] * 3
    assert len(home.gateway.spoiled) == 1


def test_history_that_hangs_is_put_off(home, monkeypatch):
    monkeypatch.setattr(backoff, "LONGEST_BACKOFF_SECONDS", 250)
    home.gateway.hanging, home.gateway.failing = home.gateway.failing, []
    home.gateway.impatient(monkeypatch)
    assert [troubles(home.qm.fleet()) for _ in range(3)] == [BEHIND] * 3
    assert len(eventually(lambda: home.gateway.spoiled)) == 1


def test_what_was_said_before_the_overseer_was_removed_still_arrives(home):
    assert troubles(home.qm.fleet()) == BEHIND
    home.matrix.owner.call("POST", f"/rooms/{home.room}/kick", {"user_id": home.matrix.overseer.id})
    eventually(lambda: troubles(home.qm.fleet()) == {"bee": "room_unreadable"})
    home.gateway.failing = []
    assert home.row()["last_word"] == STEPS[-1].partition(": ")[2]
    assert home.log().read_text().count("\n") == 1 + len(STEPS)


def test_a_new_room_is_passed_over_until_its_history_shows_who_invited_us(live, matrix, gateway):  # noqa: F811
    gateway.failing = ["/messages"]
    room = matrix.room("bee", matrix.bee)
    matrix.overseer.join(unasked := matrix.bee.make_room("trap", matrix.overseer))
    matrix.owner.say(room, "early")
    live.ask(agent="ant")
    ignored = listed(live)["ignored"]
    assert {room["id"] for room in ignored} == {room, unasked}
    assert all("500" in room["reason"] for room in ignored)
    gateway.failing = []
    assert [(room["id"], "did not invite" in room["reason"]) for room in listed(live)["ignored"]] == [(unasked, True)]
    assert live.texts() == ["early"]


def test_with_the_spool_lost_it_keeps_its_folder_and_is_not_taken_for_whole(live, matrix, gateway):  # noqa: F811
    matrix.room("bee", matrix.bee)  # An older one of its name, which must not come back.
    room = matrix.room("bee", matrix.bee)
    live.ask()
    matrix.bee.say(room, "[a-1] done")
    gateway.failing = [f"{room}/messages"]
    shutil.rmtree(live.path / "coop/run/.remote")
    assert troubles(live.qm.fleet()) == BEHIND
    gateway.failing = []
    assert live.row()["evidence"].startswith("bee:2@")
    assert live.texts() == [REQUEST, "[a-1] done"]


def test_a_spool_from_before_gaps_were_kept_goes_on_from_where_it_was(home):
    with closing(sqlite3.connect(link_file(home.home.coop, "matrix", "db"))) as db, db:
        db.execute("UPDATE places SET facts = json_remove(facts, '$.behind')")
        notes = {key for (key,) in db.execute("SELECT key FROM notes")}
    assert notes <= {"position", "inviters", "invitations", "downloads"}
    assert troubles(home.qm.fleet()) == BEHIND
    catch_up(home)
    assert home.texts() == [REQUEST, *STEPS]
